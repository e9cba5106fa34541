"""
A questionnaire
===============

The 25 personality items of Revelle's SAPA project, answered by 2,800 people on a scale of 1 to 6. The colours are the
five traits, and the rings show how well each item's neighbours predict it. Needs R's psych for the data.
"""

import pandas as pd

import hdglasso as hg
from hdglasso.r_compat import RSession

with RSession() as r:
    values, names = r.run("data(bfi, package = 'psych'); list(bfi[1:25], names(bfi)[1:25])")
items = pd.DataFrame(values, columns=names)

reverse_keyed = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
graph = hg.find_graph(items, transform="polychoric", missing="pairwise", reverse=reverse_keyed)
print(f"{graph.n_edges} edges among {graph.n_variables} items")

traits = ["Agreeableness", "Conscientiousness", "Extraversion", "Neuroticism", "Openness"]
scales = {trait: [item for item in items if item[0] == trait[0]] for trait in traits}
graph.plot(groups=scales, rings=True, cut=0.1).savefig("questionnaire.png", dpi=100)
