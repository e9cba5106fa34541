"""Binary rows, as the logistic regressions need them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdglasso._base.resources import working_team
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._models.ising.regression import Regressions
from hdglasso._models.ising.solver import Scale
from hdglasso._models.nodewise.search import no_edges
from hdglasso._models.nodewise.terms import Terms, check_design


@dataclass(frozen=True, eq=False, kw_only=True)
class BinarySample(SampleCovariance):
    """Also holds the data themselves."""

    outcomes: np.ndarray  # n x p zeros and ones, as `terms` has arranged them
    terms: Terms

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.outcomes, self.terms)

    @cached_property
    def prevalences(self) -> np.ndarray:
        return self.terms.means(self.outcomes)

    def misses(self, eta: np.ndarray, covariate_coef: np.ndarray | None) -> np.ndarray:
        """The weighted rows that each variable's log odds get wrong, once the covariates and subjects are added."""
        terms = self.terms
        if covariate_coef is not None:
            eta = eta + np.einsum("ik,jk->ij", terms.covariates, covariate_coef)
        if terms.design.is_within:
            with working_team(1, self.p) as team:
                eta = terms.with_best_intercepts(eta, self.outcomes, team)
        return terms.means((eta > 0) != self.outcomes)

    @cached_property
    def misses_without_edges(self) -> np.ndarray:
        if not self.terms.design.adjusts:
            return np.minimum(self.prevalences, 1 - self.prevalences)
        with working_team(1, self.p) as team:
            fit = Regressions(self.outcomes, self.terms, team).on_neighbors(no_edges(self.p, self.terms).statistics)
        eta = np.broadcast_to(np.nan_to_num(fit.intercepts), self.outcomes.shape)
        return self.misses(eta, fit.covariate_coef) * self.terms.varies(self.outcomes)


def binary_sample(given: Rows, *, strict: bool) -> BinarySample:
    if strict:
        check_design(given, given.rows, np.arange(given.p))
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
