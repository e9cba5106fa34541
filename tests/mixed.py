"""Tables of Gaussian, categorical and count variables whose graph is known."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln

import hdglasso as hg
from tests import audit
from tests.certified import assert_certified
from tests.problems import factor_data

LARGEST_COUNT = 25  # a Poisson field with positive edges has no distribution unless it is cut off
GIBBS_SWEEPS = 30


class Truth(NamedTuple):
    table: pd.DataFrame
    kinds: dict
    adjacency: np.ndarray


def _shapes(p):
    """Each variable's kind in turn: a number of levels, or a name."""
    return [("gaussian", 2, "count", "gaussian", 3, "count", "gaussian", 4, 2)[j % 9] for j in range(p)]


def _as_truth(columns, shapes, adjacency):
    table = pd.DataFrame({f"v{j}": column for j, column in enumerate(columns)})
    for name, shape in zip(table, shapes):
        if shape == 2:
            table[name] = table[name].astype(bool)
        elif isinstance(shape, int):
            table[name] = np.array(list("abcdefgh"))[table[name].astype(int)]
    return Truth(table, {name: "count" for name, shape in zip(table, shapes) if shape == "count"}, adjacency)


def _draw_level(log_odds, rng):
    return (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)


def _statistics(values, shape):
    """Its sufficient statistics, with a variance of about 1 in all."""
    if shape == "gaussian":
        return values[:, None]
    if shape == "count":
        return (values[:, None] - 3) / 3**0.5
    return (np.eye(shape)[values.astype(int)] - 1 / shape) * (shape / (shape - 1)) ** 0.5


def _block(shape, other, strength, rng):
    """Random interactions of two variables, which give them a partial correlation of about this strength."""
    block = rng.normal(size=[each if isinstance(each, int) else 1 for each in (shape, other)])
    for axis, size in enumerate(block.shape):
        if size > 1:
            block = block - block.mean(axis=axis, keepdims=True)
            strength = strength * (size - 1) ** 0.5
    return strength * block / np.linalg.norm(block)


def markov_field(n, p, seed=0, degree=2.5, strength=0.22, shapes=None, shift=0):
    """By Gibbs sampling from a pairwise mixed graphical model. No variable has over twice the mean degree.

    `shift` changes every variable's level and the random rows, but not the edges.
    """
    rng = np.random.default_rng(seed)
    shapes = shapes or _shapes(p)
    adjacency = np.zeros((p, p), bool)
    blocks = {}
    for j, k in rng.permutation(np.transpose(np.triu_indices(p, 1))).tolist():
        if len(blocks) < p * degree and adjacency[[j, k]].sum(axis=1).max() < max(2 * degree - 1, 1):
            adjacency[j, k] = adjacency[k, j] = True
            blocks[j, k] = _block(shapes[j], shapes[k], strength, rng)
            if shapes[j] == shapes[k] == "count":
                blocks[j, k] = -np.abs(blocks[j, k])
            blocks[k, j] = blocks[j, k].T
    if shift:
        rng = rng.spawn(1)[0]
    columns = [np.full(n, 3.0 if shape == "count" else 0.0) for shape in shapes]
    counts = np.arange(LARGEST_COUNT + 1.0)
    for _ in range(GIBBS_SWEEPS):
        for j, shape in enumerate(shapes):
            field = np.zeros((n, shape if isinstance(shape, int) else 1))
            field[:, 0] = shift
            for k in np.flatnonzero(adjacency[j]):
                field += _statistics(columns[k], shapes[k]) @ blocks[k, j]
            if shape == "gaussian":
                columns[j] = field[:, 0] + rng.normal(size=n)
            elif shape == "count":
                columns[j] = _draw_level((np.log(3) + field / 3**0.5) * counts - gammaln(counts + 1), rng)
            else:
                columns[j] = _draw_level(field @ _statistics(np.arange(shape), shape).T, rng)
    return _as_truth(columns, shapes, adjacency)


def clinical_tree(n, p, seed=0, strength=0.4, shifts=0):
    """A tree that breaks the model: counts are overdispersed and skewed, some scores log-normal, some levels rare.

    `shifts` are added to every variable's linear predictor, as a covariate or a subject would.
    """
    rng = np.random.default_rng(seed)
    shapes = _shapes(p)
    shifts = np.broadcast_to(shifts, (n, p))
    adjacency = np.zeros((p, p), bool)
    columns = []
    signals = []  # what each variable's children depend on
    for j, shape in enumerate(shapes):
        eta = shifts[:, j].copy()
        if j and strength:
            parent = rng.integers(j)
            adjacency[j, parent] = adjacency[parent, j] = True
            eta = eta + rng.choice([-1, 1]) * strength * signals[parent]
        if shape == "gaussian":
            signal = eta + rng.normal(size=n)
            columns.append(np.exp(signal) if j % 2 else signal)
        elif shape == "count":
            columns.append(rng.poisson(np.exp(eta + j % 2 * 2) * rng.gamma(1, size=n)))
            signal = np.log1p(columns[j])
        else:
            scores = rng.permutation(np.linspace(-1.2, 1.2, shape))
            columns.append(_draw_level(eta[:, None] * scores - 1.2 * np.arange(shape), rng))
            signal = scores[columns[j]]
        signals.append((signal - signal.mean()) / (signal.std() or 1))
    return _as_truth(columns, shapes, adjacency)


def recovery(fit, adjacency):
    """F1, the share of the edges that are false, and their number."""
    found = fit.adjacency.toarray() > 0
    true = (found & adjacency).sum()
    return 2 * true / max(found.sum() + adjacency.sum(), 1), 1 - true / found.sum() if found.any() else 0, fit.n_edges


def awkward_table(rng, n, p):
    """Rare and single levels, huge and sparse counts, odd units, and columns that nearly repeat each other."""
    latent = factor_data(n, p, 1, rng.choice([0.05, 0.5, 2]), rng)
    latent /= latent.std(axis=0)
    columns = {}
    kinds = {}
    for j, values in enumerate(latent.T):
        kind = rng.choice(["gaussian", "count", "binary", "levels"])
        if kind == "gaussian":
            column = values * 10 ** rng.uniform(-6, 6) + rng.choice([0, 3])
        elif kind == "count":
            column = rng.poisson(np.exp(rng.choice([0.3, 1.2]) * values + rng.choice([-2, 1, 8])))
            column[:2] = 0, 1
            kinds[f"v{j}"] = "count"
        else:
            n_levels = 2 if kind == "binary" else rng.integers(3, 7)
            column = np.digitize(values, np.quantile(values, np.sort(rng.random(n_levels - 1))))
            column[:2] = 0, 1
            column = column.astype(bool) if kind == "binary" else np.array(list("abcdefg"))[column]
        columns[f"v{j}"] = column
    return pd.DataFrame(columns), kinds


def check_mixed(seed, largest=40):
    """Every regression along a path is certified under any design, and so is the default graph's fit."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(40, 8 * largest))
    table, kinds = awkward_table(rng, n, int(rng.integers(2, min(largest, 60) // 2)))
    design = {}
    if rng.random() < 0.4:
        design["covariates"] = np.column_stack([rng.normal(1e4, 1e3, n), np.eye(3)[rng.integers(3, size=n)]])
    if rng.random() < 0.3:
        design["subjects"] = np.append([0, 0], rng.integers(rng.integers(2, 8), size=n - 2))
    if rng.random() < 0.4:
        design["sample_weight"] = rng.lognormal(0, rng.choice([0.3, 1]), n)
    grid = {"n_lambdas": rng.choice([2, 6]), "lambda_min_ratio": rng.choice([0.1, 1e-2, 1e-3])}
    path = hg.mixed_path(table, kinds=kinds, progress=False, n_threads=1 + seed % 2, **grid, **design)
    assert path[0].n_edges == 0
    for fit in path[-1:] if "subjects" in design else path:
        assert_certified(fit, audit.mixed_residual(table, fit, **design) - 1e-8)  # the audit's own rounding
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        best = hg.select(path, progress=False).best
    assert best.converged and np.isfinite(best.edges()[["weight", "z"]]).all(axis=None)
    assert (best.predictability() <= 1).all()
