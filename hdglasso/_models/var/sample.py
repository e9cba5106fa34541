"""All that a fit needs of the lagged rows, and the checks that there is enough to fit."""

from dataclasses import dataclass

import numpy as np

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.errors import NoSolutionError, option
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import labels_at, name_columns
from hdglasso._models.var.lagged import LaggedRows
from hdglasso._models.var.pairs import FEWEST_PAIRS, Pairs


@dataclass(frozen=True, eq=False, kw_only=True)
class VarSample(SampleCovariance):
    """Its S is that of the pairs' current rows, and its sample size is theirs."""

    given: LaggedRows
    pairs: Pairs


def _describe_shortage(given: LaggedRows) -> str:
    pairs = given.pairs
    lags = ", ".join(map(str, given.lags))
    found = f"only {len(pairs):,} of the {given.n_samples:,} complete rows have an earlier row at every lag ({lags})"
    if len(pairs) >= FEWEST_PAIRS:
        found += f", and the subjects' means, covariates and weights leave them worth {max(pairs.size, 0):.0f}"
    return (
        f"{found}; a VAR needs {FEWEST_PAIRS} pairs of rows. No lag crosses a subject, a day or a gap, "
        f"and {option('times')} must rise by 1 from one prompt to the next"
    )


def var_sample(given: LaggedRows, team: _ext.Team, strict: bool) -> VarSample:
    variables = given.sample(team, strict=strict).variables
    pairs = given.pairs
    if pairs.size < FEWEST_PAIRS:
        error = ValueError if strict else NoSolutionError  # a resample without a fit is only left out
        raise error(_describe_shortage(given))
    if strict and (flat := np.unique(np.flatnonzero(pairs.is_flat) % given.p)).size:
        remedy = advice.get().drop_columns(labels_at(flat, given.labels))
        raise ValueError(f"data does not vary over the pairs of rows in {name_columns(flat, given.labels)}; {remedy}")
    current = pairs.moments.yy
    return VarSample(
        variances=current.diagonal().copy(),
        variables=variables,
        matrix=current,
        n_samples=round(pairs.size),
        given=given,
        pairs=pairs,
    )
