"""The fit of an Ising model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hdglasso._base.compressed import expand
from hdglasso._base.schema import saved_as
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.nodes import NO_PREDICTABILITY
from hdglasso._models.ising.sample import BinarySample
from hdglasso._paths.kinds import RegressionEstimate
from hdglasso._paths.predictability import share_explained


@saved_as(
    "ising estimate",
    intercepts="vector",
    covariate_coef="matrix or null",
    log_likelihoods="vector",
    node_lambdas="vector",
    prevalences="vector or null",
)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IsingEstimate(RegressionEstimate):
    """An `Estimate` whose ``coef`` are log odds ratios on the 0/1 scale.

    Attributes
    ----------
    intercepts : ndarray
        Each regression's intercept, which IsingFit calls its threshold. It is for the mean covariates, and NaN where
        each subject has their own.
    covariate_coef : ndarray or None
        The log odds ratios of the covariates, by variable and covariate. A factor has a column for each further level.
    log_likelihoods : ndarray
        Each regression's log-likelihood, summed over the samples, and scaled to what their design leaves them worth.
    node_lambdas : ndarray
        Each regression's penalty. They differ after selection node by node; ``lam`` is then their median.
    """

    intercepts: np.ndarray
    covariate_coef: np.ndarray | None
    log_likelihoods: np.ndarray
    node_lambdas: np.ndarray
    prevalences: np.ndarray | None  # each variable's mean; None in a file of hdglasso 0.1

    def spin_parameters(self) -> tuple[np.ndarray, sparse.csc_array]:
        """The fields h and couplings J of ``P(z) ~ exp(h @ z + z @ J @ z / 2)``, for z in {-1, +1}."""
        return self.intercepts / 2 + self.weights.sum(axis=0) / 4, self.weights / 4

    def _log_odds_as_drawn(self, outcomes: np.ndarray) -> np.ndarray:
        """A predictor that is no neighbour counts at its mean. An intercept that is unknown counts as 0."""
        if self.prevalences is None:
            raise ValueError(NO_PREDICTABILITY)
        at_means = np.nan_to_num(self.intercepts) + self.prevalences @ expand(self.coefficients)
        return at_means + (outcomes - self.prevalences) @ expand(self.drawn_coefficients())

    def note_sample(self, sample: SampleCovariance) -> None:
        if isinstance(sample, BinarySample):
            self.keep_evidence(sample)

    def predictability_in_sample(self, evidence: BinarySample) -> np.ndarray:
        misses = evidence.misses(self._log_odds_as_drawn(evidence.outcomes), self.covariate_coef)
        return share_explained(misses, evidence.misses_without_edges)

    def predictability_in_rows(self, rows: np.ndarray) -> np.ndarray:
        self.require_no_design(self.covariate_coef is None and not np.isnan(self.intercepts).all())
        shares = rows.mean(axis=0)
        misses = ((self._log_odds_as_drawn(rows) > 0) != rows).mean(axis=0)
        return share_explained(misses, np.minimum(shares, 1 - shares))


def combined(estimates: Sequence[IsingEstimate], index: np.ndarray) -> IsingEstimate:
    """The estimate that takes the regression of variable j from ``estimates[index[j]]``."""
    chosen = [estimates[i] for i in index.tolist()]
    values = []
    predictors = []
    for j, estimate in enumerate(chosen):
        all_values, all_predictors, indptr = estimate.coefficients
        own = slice(indptr[j], indptr[j + 1])
        values.append(all_values[own])
        predictors.append(all_predictors[own])
    indptr = np.cumsum([0, *map(len, values)], dtype=np.int64)
    lambdas = np.array([estimate.node_lambdas[j] for j, estimate in enumerate(chosen)])
    covariate_coef = None
    slopes = [each.covariate_coef[j] for j, each in enumerate(chosen) if each.covariate_coef is not None]
    if slopes:
        covariate_coef = np.array(slopes)
    return replace(
        max(chosen, key=lambda estimate: estimate.residual),  # the certificate is that of the worst
        coefficients=(np.concatenate(values), np.concatenate(predictors), indptr),
        intercepts=np.array([estimate.intercepts[j] for j, estimate in enumerate(chosen)]),
        covariate_coef=covariate_coef,
        log_likelihoods=np.array([estimate.log_likelihoods[j] for j, estimate in enumerate(chosen)]),
        node_lambdas=lambdas,
        lam=float(np.median(lambdas)),
        explained=None,
    )
