"""The fit of a mixed graph."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress_dense, to_dense
from hdglasso._base.resources import serial_blas
from hdglasso._base.schema import saved_as
from hdglasso._data.design import SIMPLE
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.units import standardized
from hdglasso._graph.graph import Graph
from hdglasso._models.mixed.layout import Layout
from hdglasso._models.mixed.prediction import predict, predictability_of
from hdglasso._models.mixed.sample import MixedSample
from hdglasso._models.nodewise.terms import Terms
from hdglasso._paths.estimate import Estimate

if TYPE_CHECKING:
    import pandas as pd

LEAST_MIXING = 1e-12  # the chance that two rows differ in a variable, which may be zero in a resample
BY_TERM = ("intercepts", "covariate_coef", "frequencies")


@saved_as(
    "mixed estimate",
    slopes="sparse matrix",
    intercepts="vector",
    covariate_coef="matrix or null",
    frequencies="vector",
    log_likelihoods="vector",
    node_lambdas="vector",
    rule="text",
)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedEstimate(Estimate):
    """An `Estimate` of Gaussian, categorical and count variables together.

    A weight is the mean of an edge's two coefficients, with numbers in standard deviations and levels as 0 or 1. Where
    a variable has more than two levels, a coefficient is the root mean square of the contrasts between the levels of
    two random rows that differ in it. Such an edge has no sign, and neither has one of two levels without an order:
    its weight is positive, and `edges` has False in ``signed``.

    Attributes
    ----------
    terms : list of tuple
        A variable's label, and the level that the term indicates or None. A variable of over two levels has one for
        each of those.
    coef : sparse array
        Entry [k, j] is the coefficient of term k in predicting term j. Gaussian variables, and counts as predictors,
        are standardised by ``means`` and ``scales``. The links are the identity, the log and the (multinomial) logit.
    intercepts : ndarray
        By term. They are for the mean covariates, and NaN where each subject has their own.
    covariate_coef : ndarray or None
        By term and covariate. A factor has a column for each further level.
    log_likelihoods : ndarray
        Each variable's, up to a constant, with the dispersion of a Gaussian one or a count profiled out.
    node_lambdas : ndarray
        Each regression's penalty. They differ after selection node by node; ``lam`` is then their median.
    """

    slopes: Compressed
    intercepts: np.ndarray
    covariate_coef: np.ndarray | None
    frequencies: np.ndarray  # of the levels that the terms indicate, and 0 for the other terms
    log_likelihoods: np.ndarray
    node_lambdas: np.ndarray
    rule: str

    @property
    def n_variables(self) -> int:
        return len(self.node_lambdas)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.variable_info.columns)

    def raw_coef(self) -> Compressed:
        return self.slopes

    def arrays_by_variable(self) -> list[Any]:
        return [self.log_likelihoods, self.layout.widths]

    def check_sizes(self) -> None:
        super().check_sizes()
        sizes = {len(each) for name in BY_TERM if (each := getattr(self, name)) is not None}
        if sizes | {len(self.slopes[2]) - 1} != {len(self.layout.owners)}:
            raise ValueError("a mixed estimate's terms do not fit its levels")

    @property
    def terms(self) -> list[tuple[Hashable, Any]]:
        terms: list[tuple[Hashable, Any]] = []
        for label, (kind, levels), width in zip(self.labels, self.variables().to_numpy()[:, :2], self.layout.widths):
            terms += [(label, level) for level in (levels[-width:] if kind in ("binary", "categorical") else [None])]
        return terms

    # The graph.

    @cached_property
    def block_sizes(self) -> np.ndarray:
        """By predictor and response: how many parameters the one has in the other's regression."""
        layout = self.layout
        freedoms = np.maximum(layout.widths - 1, 1)
        return np.minimum(layout.block_sums((to_dense(self.slopes) != 0).astype(int)), np.outer(freedoms, freedoms))

    def _is_edge(self) -> np.ndarray:
        is_used = self.block_sizes > 0
        return is_used | is_used.T if self.rule == "or" else is_used & is_used.T

    def _contrasts(self) -> np.ndarray:
        """The slopes, with those of a variable's several levels measured from their mean over the rows."""
        layout = self.layout
        shares = self.frequencies * layout.terms_of(_ext.Family.MULTINOMIAL)
        contrasts = to_dense(self.slopes)
        for _ in ("predictors", "responses"):
            contrasts = (contrasts - layout.sums(shares[:, None] * contrasts)[layout.owners]).T
        return contrasts

    def make_graph(self) -> Graph:
        layout = self.layout
        info = self.variable_info
        assert info.means is not None and info.scales is not None
        has_classes = layout.families == _ext.Family.MULTINOMIAL
        mixing = np.maximum(1 - layout.sums(self.frequencies**2), LEAST_MIXING)[layout.owners]
        # Twice the variance over the levels is the mean squared contrast between two rows.
        roots = np.where(has_classes[layout.owners], np.sqrt(2 * self.frequencies / mixing), 1)
        scaled = self._contrasts() * np.outer(roots, roots)
        by_end = np.where(
            has_classes[:, None] | has_classes, np.sqrt(layout.block_sums(scaled**2)), layout.block_sums(scaled)
        )
        by_end *= np.where(layout.families == _ext.Family.POISSON, info.means / info.scales, 1)  # from the log scale

        sources, targets = np.nonzero(np.triu(self._is_edge()))
        weights = (by_end[sources, targets] + by_end[targets, sources]) / 2
        graph = Graph(self.n_variables, sources, targets, weights)
        return graph.with_weights(np.where(self.traits.are_signed(graph), weights, np.abs(weights)))

    def edge_columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        graph = Graph.of_codes(self.n_variables, codes, np.ones(len(codes)))
        return {"signed": self.traits.are_signed(graph)} | super().edge_columns(codes)

    def coefficients(self) -> pd.DataFrame:
        """The coefficients of the graph's edges, which tell what an edge without a sign means.

        Returns
        -------
        DataFrame
            ``response``, ``response_level``, ``predictor``, ``predictor_level`` and ``coefficient``, on the scale of
            `coef`. Where a variable has over two levels, each is contrasted with their mean over the rows.
        """
        import pandas as pd

        owners = self.layout.owners
        responses, predictors = np.nonzero(self._is_edge()[np.ix_(owners, owners)])
        labels = pd.Index(self.labels, tupleize_cols=False)[owners]
        levels = np.array([level for _, level in self.terms], dtype=object)
        columns = {"response": labels[responses], "response_level": levels[responses]}
        columns |= {"predictor": labels[predictors], "predictor_level": levels[predictors]}
        return pd.DataFrame(columns | {"coefficient": self._contrasts()[predictors, responses]})

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"coefficients": self.coefficients()}

    def in_data_units(self) -> Estimate:
        """Not for a mixed graph, whose ``coef`` are by term."""
        raise ValueError("a mixed graph has no matrices in the units of the data; see its coefficients() and scales")

    # Prediction.

    def linear_predictors(
        self, rows: np.ndarray, covariates: np.ndarray | None, *, as_drawn: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For n x p values and codes: those and the responses, by term. The covariates are centred as in the fit.

        `as_drawn` leaves out the coefficients of the pairs that are no edges. An intercept that is unknown counts as 0.
        """
        layout = self.layout
        info = self.variable_info
        assert info.means is not None and info.scales is not None
        values = layout.expanded(rows)
        predictors = standardized(values.T, info.means[layout.owners], info.scales[layout.owners])
        slopes = to_dense(self.slopes)
        with serial_blas:
            at_means = np.nan_to_num(self.intercepts + self.frequencies @ slopes)
            if as_drawn:
                slopes *= self._is_edge()[np.ix_(layout.owners, layout.owners)]
            eta = (predictors - self.frequencies) @ slopes + at_means
            if self.covariate_coef is not None and covariates is not None:
                eta += covariates @ self.covariate_coef.T
        responses = np.where(layout.terms_of(_ext.Family.GAUSSIAN)[:, None], predictors.T, values)
        return eta.T, np.ascontiguousarray(responses)

    def note_sample(self, sample: SampleCovariance) -> None:
        if isinstance(sample, MixedSample):
            self.keep_evidence(sample)

    def predictability_in_sample(self, evidence: MixedSample) -> np.ndarray:
        matrix = evidence.design_matrix
        terms = matrix.terms
        eta, y = self.linear_predictors(evidence.outcomes, terms.covariates, as_drawn=True)
        means = predict(eta, y, self.layout, terms, by_subject=terms.design.is_within).means
        baseline = y - (matrix.y - evidence.null_means) * matrix.response_units[:, None]
        explained = predictability_of(means, baseline, y, self.layout, terms.weights)
        return np.where(np.isin(np.arange(self.n_variables), matrix.varying), explained, 0)

    def predictability_in_rows(self, rows: np.ndarray) -> np.ndarray:
        self.require_no_design(self.covariate_coef is None and not np.isnan(self.intercepts).all())
        terms = Terms(SIMPLE, len(rows))
        eta, y = self.linear_predictors(rows, None, as_drawn=True)
        means = predict(eta, y, self.layout, terms, by_subject=False).means
        return predictability_of(means, y.mean(axis=1, keepdims=True), y, self.layout, terms.weights)


def combined(estimates: Sequence[MixedEstimate], index: np.ndarray) -> MixedEstimate:
    """The estimate that takes the regression of variable j from ``estimates[index[j]]``."""
    chosen = [estimates[i] for i in index.tolist()]
    by_term = index[chosen[0].layout.owners]
    slopes = np.zeros((len(by_term), len(by_term)))
    for i in np.unique(index).tolist():
        slopes[:, by_term == i] = to_dense(estimates[i].slopes)[:, by_term == i]

    def gathered(name: str, places: np.ndarray) -> np.ndarray:
        return np.array([getattr(estimates[i], name)[k] for k, i in enumerate(places.tolist())])

    lambdas = gathered("node_lambdas", index)
    return replace(
        max(chosen, key=lambda estimate: estimate.residual),  # the certificate is that of the worst
        slopes=compress_dense(slopes),
        intercepts=gathered("intercepts", by_term),
        covariate_coef=None if chosen[0].covariate_coef is None else gathered("covariate_coef", by_term),
        log_likelihoods=gathered("log_likelihoods", index),
        node_lambdas=lambdas,
        lam=float(np.median(lambdas)),
        explained=None,
    )
