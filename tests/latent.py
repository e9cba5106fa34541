"""The likelihood of a latent correlation, by plain quadrature. It shares no code with the kernels."""

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logsumexp, ndtri

NODES, WEIGHTS = np.polynomial.legendre.leggauss(40)


def thresholds(column):
    """With both infinite ends, and each entry's level."""
    codes = pd.factorize(column, sort=True)[0]
    return np.append(-np.inf, ndtri(np.bincount(codes[codes >= 0]).cumsum() / (codes >= 0).sum())), codes


def log_chance_between(low, high, z, rho):
    """That a normal variable lies between the two, given its partner z."""
    low, high = ((cut - rho * z) / np.sqrt(1 - rho**2) for cut in (low, high))
    low, high = np.where(low > 0, -high, low), np.where(low > 0, -low, high)
    return log_ndtr(high) + np.log1p(-np.exp(log_ndtr(low) - log_ndtr(high)))


def log_masses(row_cuts, column_cuts, rho):
    """Of each cell. The panels narrow towards a row's ends, where a remote cell has all its mass."""
    near_ends = np.concatenate([[0], np.geomspace(1e-5, 0.02, 6), np.linspace(0.04, 0.5, 20)])
    shares, masses = np.append(near_ends, 1 - near_ends[-2::-1]), []
    for low, high in zip(*(np.clip(cuts, -9, 9) for cuts in (row_cuts[:-1], row_cuts[1:]))):
        ends = low + (high - low) * shares
        halves = np.diff(ends)[:, None] / 2
        z, weights = (ends[:-1, None] + halves * (1 + NODES)).ravel(), (halves * WEIGHTS).ravel()
        terms = log_chance_between(column_cuts[:-1, None], column_cuts[1:, None], z, rho) - z**2 / 2
        masses.append(logsumexp(terms, axis=1, b=weights / np.sqrt(2 * np.pi)))
    return np.array(masses)


def log_likelihood(ordinal, other, other_is_ordinal):
    """As a function of the correlation."""
    (cuts, codes), both = thresholds(ordinal), ~np.isnan(ordinal + other)
    if not other_is_ordinal:
        z = ((other - np.nanmean(other)) / np.nanstd(other))[both]
        return lambda rho: log_chance_between(cuts[codes[both]], cuts[codes[both] + 1], z, rho).sum()
    other_cuts, other_codes = thresholds(other)
    table = np.zeros((len(cuts) - 1, len(other_cuts) - 1))
    np.add.at(table, (codes[both], other_codes[both]), 1)
    if table.shape == (2, 2) and (table == 0).sum() == 1:
        table += np.where(np.eye(2) == (table.trace() == table.diagonal().max()), 0.5, -0.5)
    rows, columns = np.nonzero(table)
    directions = np.sign(np.subtract.outer(rows, rows) * np.subtract.outer(columns, columns))
    if table.shape != (2, 2) and directions.min() + directions.max():
        masses = np.exp(log_masses(other_cuts, cuts, 0.9 * (directions.min() + directions.max()))) * (table.T == 0)
        table.T[np.unravel_index(np.argmax(masses > masses.max() * (1 - 1e-9)), masses.shape)] = 0.5
    return lambda rho: (table * log_masses(cuts, other_cuts, rho)).sum()


def expected_tau_b(row_cuts, column_cuts, rho):
    masses = np.exp(log_masses(row_cuts, column_cuts, rho))
    down, across = (np.sign(np.subtract.outer(np.arange(size), np.arange(size))) for size in masses.shape)
    untied = (1 - (masses.sum(axis=0) ** 2).sum()) * (1 - (masses.sum(axis=1) ** 2).sum())
    return np.einsum("ab,cd,ac,bd", masses, masses, down, across) / np.sqrt(untied)
