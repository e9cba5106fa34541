"""
A diary
=======

Eighty simulated people rate five symptoms on 40 days. Poor sleep leads to tiredness on the next day, tiredness to
sadness, and sadness to rumination, which spoils sleep again. The graphical VAR finds that cycle.
"""

import numpy as np
import pandas as pd

import hdglasso as hg

N_PEOPLE, N_DAYS = 80, 40
items = ["sleep", "tired", "sad", "brood", "tense"]
effects = pd.DataFrame(0.3 * np.eye(5), items, items)  # from the row's symptom to the column's
effects.loc["sleep", "tired"] = effects.loc["brood", "sleep"] = -0.25
effects.loc["tired", "sad"] = effects.loc["sad", "brood"] = 0.25

rng = np.random.default_rng(3)
ratings = rng.normal(size=(N_PEOPLE, N_DAYS, 5))
ratings[:, :, 4] += 0.5 * ratings[:, :, 3]  # rumination and tension come together within a day
for day in range(1, N_DAYS):
    ratings[:, day] += ratings[:, day - 1] @ effects.to_numpy()
usual_levels = rng.normal(size=(N_PEOPLE, 1, 5))
usual_levels[:, :, 2] += usual_levels[:, :, 4]  # people who are usually tense are usually sad
diary = pd.DataFrame((ratings + usual_levels).reshape(-1, 5), columns=items)

fit = hg.select(hg.var_path(diary, subjects=np.arange(N_PEOPLE).repeat(N_DAYS))).best
print(fit.temporal.edges().round(2))
fit.plot().savefig("diary.png", dpi=100)
