"""All that a fit needs of the lagged rows, and the checks that there is enough to fit."""

from dataclasses import dataclass

import numpy as np

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.errors import NoSolutionError, option
from hdglasso._data.adjusting import NEGLIGIBLE
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import labels_at, name_columns
from hdglasso._models.var.lagged import LaggedRows
from hdglasso._models.var.pairs import FEWEST_PAIRS, Pairs

LARGEST_BIAS = 1.0  # of the loops by the covariates, in standard errors


@dataclass(frozen=True, eq=False, kw_only=True)
class VarSample(SampleCovariance):
    """Its S is that of the pairs' current rows, and its sample size is theirs."""

    given: LaggedRows
    pairs: Pairs

    @property
    def effective_n(self) -> float:
        """The number of independent pairs that they are worth."""
        return self.pairs.size / (self.pairs.design.repetition * self.given.series.inflation)


def _describe_shortage(given: LaggedRows) -> str:
    pairs = given.pairs
    lags = ", ".join(map(str, given.lags))
    found = f"{len(pairs):,} of the {given.n_samples:,} complete rows have an earlier row at every lag ({lags})"
    if not len(pairs):
        found += f", as when {option('days')} gives each row a day of its own"
    if len(pairs) >= FEWEST_PAIRS:
        found += f", and the subjects' means, covariates and weights leave them worth {max(pairs.size, 0):.0f}"
    return (
        f"{found}; a VAR needs {FEWEST_PAIRS} pairs of rows. No lag crosses a subject, a day or a gap, "
        f"and {option('times')} must rise by 1 from one prompt to the next"
    )


def _reject_columns(columns: np.ndarray, problem: str, given: LaggedRows) -> None:
    if columns.size:
        remedy = advice.get().drop_columns(labels_at(columns, given.labels))
        raise ValueError(f"{problem} in {name_columns(columns, given.labels)}; {remedy}")


def _reject_unfit_columns(given: LaggedRows) -> None:
    pairs = given.pairs
    where = "over the pairs of rows" if given.design.subjects is None else "within subjects"
    if given.design.covariates is not None:
        where += ", once the covariates are allowed for,"
    _reject_columns(np.unique(np.flatnonzero(pairs.is_flat) % given.p), f"data does not vary {where}", given)
    if pairs.least_squares is not None:
        determined = np.flatnonzero(pairs.residuals(pairs.least_squares).std(axis=0) < NEGLIGIBLE)
        _reject_columns(determined, "the earlier rows determine data exactly, as they do a count of time,", given)


def _reject_covariates_of_runs(given: LaggedRows) -> None:
    if given.bias_by_covariates() * given.pairs.size**0.5 > LARGEST_BIAS:
        raise ValueError(
            "the covariates fit a mean to each of many short stretches, such as days or persons, which gives false "
            f"negative loops; pass those as {option('subjects')}, for which the default choice corrects"
        )


def var_sample(given: LaggedRows, team: _ext.Team, strict: bool) -> VarSample:
    pairs = given.pairs
    if pairs.size < FEWEST_PAIRS:
        error = ValueError if strict else NoSolutionError  # a resample without a fit is only left out
        raise error(_describe_shortage(given))
    if strict:
        _reject_covariates_of_runs(given)
        _reject_unfit_columns(given)
    current = pairs.moments.yy
    return VarSample(
        variances=current.diagonal().copy(),
        variables=given.sample(team, strict=False).variables,
        matrix=current,
        n_samples=round(pairs.size),
        given=given,
        pairs=pairs,
    )
