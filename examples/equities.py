"""
Predicting returns
==================

Predicts one sector's returns from the day before, in 35-day groups. Needs R's huge for the data.

The dictionary is learned on the first two thirds of the days. Each later period is then predicted from
the period before it: by its sparse code, or by a ridge regression on the last days.
"""

import numpy as np
from sklearn.linear_model import RidgeCV

from hdglasso.coding import conditional_sparse_coding, covariance_sparse_coding
from hdglasso.r_compat import stockdata

PERIOD, LEARNING_PERIODS = 35, 24

stocks = stockdata()
returns = np.diff(np.log(stocks.data[:, stocks.info[:, 1] == "Materials"]), axis=0)
past = returns[: PERIOD * LEARNING_PERIODS]
returns = np.clip(returns / np.abs(past).mean(axis=0), -3, 3)
x, y = returns[:-1], returns[1:]
starts = range(0, len(x) - PERIOD + 1, PERIOD)
inputs, responses = ([values[start : start + PERIOD] for start in starts] for values in (x, y))

fit = conditional_sparse_coding(inputs[:LEARNING_PERIODS], responses[:LEARNING_PERIODS], n_atoms=10, tol=1e-4, seed=0)
codes = fit.encode(inputs[LEARNING_PERIODS - 1 : -1], responses[LEARNING_PERIODS - 1 : -1])
predictions = {"sparse coding": fit.predict(inputs[LEARNING_PERIODS:], codes)}
for days in (30, 50, 90):
    ridge = RidgeCV(np.logspace(0, 5), fit_intercept=False)
    predictions[f"{days} days back"] = [
        ridge.fit(x[start - days : start], y[start - days : start]).predict(x[start : start + PERIOD])
        for start in starts[LEARNING_PERIODS:]
    ]

actual = np.ravel(responses[LEARNING_PERIODS:])
print(f"{returns.shape[1]} stocks, {len(codes)} periods predicted\n{'':15}{'correlation':>12}{'R²':>9}")
for name, predicted in predictions.items():
    errors = actual - np.ravel(predicted)
    print(
        f"{name:15}{np.corrcoef(actual, np.ravel(predicted))[0, 1]:12.4f}{1 - errors @ errors / (actual @ actual):9.4f}"
    )

covariances = covariance_sparse_coding(responses, n_atoms=4, tol=1e-4, seed=0)
print(covariances)
covariances.plot().savefig("equities.png", dpi=100)
