"""Binary rows, as the logistic regressions need them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.errors import option
from hdglasso._data.adjusting import Adjustment, is_explained, reject_explained, require_freedom
from hdglasso._data.centering import reject_constant_columns
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import labels_at, name_columns
from hdglasso._models.ising.solver import Scale
from hdglasso._models.ising.terms import Terms


@dataclass(frozen=True, eq=False, kw_only=True)
class BinarySample(SampleCovariance):
    """Also holds the data themselves."""

    outcomes: np.ndarray  # n x p zeros and ones, as `terms` has arranged them
    terms: Terms

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.outcomes, self.terms)


def _check(given: Rows) -> None:
    """Refuse a variable, or a design, that leaves nothing to fit."""
    design = given.design
    reject_constant_columns(given.rows, given.labels)
    if design.is_plain:
        return
    adjustment = Adjustment(given.rows, design)
    require_freedom(design, given.n_samples, adjustment.n_slopes)
    explained = np.flatnonzero(is_explained(given.rows, adjustment.residuals(given.rows, design)))
    if design.is_within and explained.size:
        how = "" if design.covariates is None else " once the covariates are allowed for"
        remedy = advice.get().drop_columns(labels_at(explained, given.labels))
        raise ValueError(
            f"data does not vary within subjects in {name_columns(explained, given.labels)}{how}; "
            f"{remedy}, or pass {option('variation', 'pooled')}"
        )
    reject_explained(explained, design, given.labels)


def binary_sample(given: Rows, *, strict: bool) -> BinarySample:
    if strict:
        _check(given)
    prepared = given.prepared()
    terms = Terms(given.design, given.n_samples)
    return BinarySample(
        outcomes=terms.arranged(given.rows),
        terms=terms,
        rows=prepared.centered(),
        variances=np.ones(given.p),
        variables=given.preparation.variables(given.labels, np.zeros(given.p), np.ones(given.p)),  # coef is for 0/1
        n_samples=round(prepared.size),
    )
