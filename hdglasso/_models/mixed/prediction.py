"""From the linear predictors of a mixed graph's terms to their fitted means, and to how well those predict."""

import math
from typing import NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import working_team
from hdglasso._models.mixed.layout import Layout
from hdglasso._models.nodewise.terms import Terms
from hdglasso._paths.predictability import share_explained

INTERCEPT_RESIDUAL = 1e-8


class Prediction(NamedTuple):
    means: np.ndarray  # by term and row
    losses: np.ndarray  # by variable: minus the log-likelihood of a row on average, at a dispersion of 1


def predict(eta: np.ndarray, y: np.ndarray, layout: Layout, terms: Terms, *, by_subject: bool) -> Prediction:
    """`eta` and `y` have a row for each term. With `by_subject`, each stratum gets the intercepts that fit it best."""
    size, n = y.shape
    unused = np.zeros((size, n), np.float32), y, np.zeros((size, size))  # no term is a predictor
    columns = _ext.MixedColumns(y, *unused, terms.weights, terms.weights, None, terms.starts)
    state = _ext.MixedState(np.zeros((size, size)), np.array(eta, order="C"), np.empty((size, n)), np.empty(size))
    with working_team(1, layout.p) as team:
        fits = _ext.mixed_fits(
            columns=columns,
            responses=layout.responses,
            is_predictor=np.zeros((layout.p, size), np.uint8),
            is_candidate=None,
            precisions=np.zeros((layout.p, size)),
            variable_start=np.append(layout.firsts, size).astype(np.intc),
            state=state,
            is_fresh=False,
            goal=INTERCEPT_RESIDUAL * n if by_subject else math.inf,
            team=team,
        )
    return Prediction(state.means, fits.losses / n)


def _misses(means: np.ndarray, y: np.ndarray, layout: Layout, weights: np.ndarray) -> np.ndarray:
    """By variable: the sum of its squared errors, or the number of rows that are not in their likeliest level."""
    misses = np.empty(layout.p)
    for j, (family, first, width) in enumerate(layout.responses.tolist()):
        own = slice(first, first + width)
        if family == _ext.Family.MULTINOMIAL:
            by_row = means[own].argmax(axis=0) != y[own].argmax(axis=0)
        elif family == _ext.Family.BINOMIAL:
            by_row = (means[first] > 0.5) != y[first]
        else:
            by_row = (y[first] - means[first]) ** 2
        misses[j] = np.sum(weights * by_row)
    return misses


def predictability_of(
    means: np.ndarray, baseline: np.ndarray, y: np.ndarray, layout: Layout, weights: np.ndarray
) -> np.ndarray:
    """By variable, the share of the baseline's misses that these fitted means avoid."""
    return share_explained(_misses(means, y, layout, weights), _misses(baseline, y, layout, weights))
