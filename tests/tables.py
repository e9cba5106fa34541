"""Random tables: clean ones of many kinds, and the same with something in them that is no data."""

import numpy as np
import pandas as pd


def _latent(rng, n, p):
    share = rng.uniform(0, 0.7)
    return np.sqrt(share) * rng.standard_normal((n, 1)) + np.sqrt(1 - share) * rng.standard_normal((n, p))


def _with_outliers(rng, z):
    return z * np.where(rng.random(z.shape) < 0.03, 30, 1)


def _sorted(values):
    return values[np.argsort(values[:, 0])]


def _shares(values):
    return values / values.sum(axis=1, keepdims=True)


def _abundances(rng, z):
    return np.exp(z + rng.normal(2, 2, z.shape[1]) + rng.normal(0, 0.7, (len(z), 1)))


KINDS = {
    "normal": lambda rng, z: z,
    "measured": lambda rng, z: (50 + 10 * z).round(2),
    "mixed units": lambda rng, z: ((4 + z) * 10 ** rng.uniform(0, 4.5, z.shape[1])).round(),
    "lognormal": lambda rng, z: np.exp(2 + z * rng.uniform(0.5, 2.5)).round(3),
    "heavy tails": lambda rng, z: z / np.sqrt(rng.chisquare(3, (len(z), 1))),
    "cauchy": lambda rng, z: (z / rng.standard_normal(z.shape)).round(2),
    "outliers": lambda rng, z: (50 + _with_outliers(rng, z)).round(1),
    "likert": lambda rng, z: np.clip((3 + 1.2 * z + rng.normal(0, 0.5, z.shape[1])).round(), 1, rng.choice([5, 7])),
    "binary": lambda rng, z: 1.0 * (z > rng.normal(0.5, 0.5, z.shape[1])),
    "poisson": lambda rng, z: rng.poisson(10 ** rng.uniform(-0.5, 2), z.shape),
    "counts": lambda rng, z: rng.poisson(_abundances(rng, z)),
    "zero-inflated": lambda rng, z: rng.poisson(_abundances(rng, z)) * (rng.random(z.shape) < 0.3),
    "compositional": lambda rng, z: _shares(_abundances(rng, z)).round(5),
    "sorted": lambda rng, z: _sorted((50 + 10 * z).round(rng.integers(2))),
    "sorted counts": lambda rng, z: _sorted(rng.poisson(_abundances(rng, z))),
    "random walks": lambda rng, z: (100 + z.cumsum(axis=0)).round(2),
}


def clean_table(kind, n, p, rng):
    values = KINDS[kind](rng, _latent(rng, n, p)).astype(float)
    return pd.DataFrame(values, index=[f"s{i}" for i in range(n)], columns=[f"v{j}" for j in range(p)])


def with_rows(table, rows, position):
    return pd.concat([table.iloc[:position], rows, table.iloc[position:]])


def with_summary_rows(table, statistics, position, digits):
    rows = table.agg(statistics).round(digits).set_axis([f"r{k}" for k in range(len(statistics))])
    return with_rows(table, rows, position)


IDENTIFIERS = {
    "counter": lambda rng, n: np.arange(n) + rng.choice([1, 101, 20001]),
    "shuffled": lambda rng, n: rng.permutation(n) + 1001,
    "with gaps": lambda rng, n: np.sort(rng.choice(2 * n, n, replace=False)) + 1001,
    "long": lambda rng, n: rng.integers(10**7, 10**8, n),
    "repeated": lambda rng, n: np.arange(n) // 4 + 1,
    "waves": lambda rng, n: np.arange(n) % (n // 2) + 1,
    "repeated and shuffled": lambda rng, n: rng.permutation(np.arange(n) // 2 + 1),
}
STRANGE_ROWS = {
    "ids": lambda rng, p: rng.choice(20_000, p, replace=False) + 10_000,
    "masses": lambda rng, p: np.sort(rng.uniform(150, 900, p)).round(1),
}


def as_csv(table, **options):
    return table.to_csv(float_format="%.15g", **options)
