"""The graphical VAR, as the rest of the package sees it."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import FDR, check_number
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.compressed import Compressed, compress, to_dense
from hdglasso._base.linalg import log_determinant
from hdglasso._base.resources import serial_blas, working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.rows import Rows
from hdglasso._models.var.between import between_graph
from hdglasso._models.var.centring import is_bias_notable
from hdglasso._models.var.contemporaneous import contemporaneous_graph
from hdglasso._models.var.effects import find_effects
from hdglasso._models.var.estimate import TemporalEstimate, VarEstimate, at_strongest_lag
from hdglasso._models.var.lagged import LaggedRows
from hdglasso._models.var.pairs import Moments
from hdglasso._models.var.sample import VarSample, var_sample
from hdglasso._models.var.solver import (
    FORBIDDING_PENALTY,
    VarSolution,
    VarSolver,
    contemporaneous_grid,
    top_contemporaneous,
    top_temporal,
)
from hdglasso._models.var.trend import without_clear_trend
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.kinds import PrecisionEstimate
from hdglasso._paths.method import Deviance, Likelihood, Predictive, Run, Tested
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem

TOP_MARGIN = 1.001  # where the top lambda comes from a fit, and so is not exact
EPSKAMP = Citation(
    "Epskamp, Waldorp et al., 2018",
    "Epskamp, Waldorp, Mõttus and Borsboom (2018). The Gaussian graphical model in cross-sectional and time-series "
    "data. Multivariate Behavioral Research 53.",
)
ROTHMAN = Citation(
    "Rothman et al., 2010",
    "Rothman, Levina and Zhu (2010). Sparse multivariate regression with covariance estimation. Journal of "
    "Computational and Graphical Statistics 19.",
)
BREITUNG = Citation(
    "Breitung et al., 2022",
    "Breitung, Kripfganz and Hayakawa (2022). Bias-corrected method of moments estimators for dynamic panel data "
    "models. Econometrics and Statistics 24.",
)


def _precision_of(estimate: VarEstimate) -> Compressed:
    return estimate.contemporaneous.require_precision("a likelihood")


def _for_tests(sample: VarSample) -> VarSample:
    return replace(sample, pairs=without_clear_trend(sample.pairs, sample.effective_n))


def _losses(estimates: Sequence[Any], moments: Moments) -> np.ndarray:
    """tr(T E'E / n) - log det T for each."""
    losses = np.empty(len(estimates))
    with serial_blas:
        for i, estimate in enumerate(estimates):
            precision = _precision_of(estimate)
            residuals = moments.of_residuals(estimate.temporal.slopes)
            losses[i] = np.vdot(to_dense(precision), residuals) - log_determinant(precision)
    return losses


@saved_as(
    "var",
    lags="list of integer",
    contemporaneous_lambda="number or null",
    n_contemporaneous="integer",
    price="number or null",
    focus="text",
    has_subjects="flag",
    has_between="flag",
    tol="number",
    max_iter="integer",
)
@dataclass(frozen=True, kw_only=True)
class VarMethod(Tested, Likelihood, Predictive):
    """Lambda is the temporal penalty. The other is fixed; or chosen for each lambda, given a `price`; or lambda too."""

    name = "var"
    weight_name = "standardised coefficient or partial correlation"
    part_noun = "graph"
    unpenalized_parts = ("between",)
    resumes = True
    is_biased_by_centring = True
    may_end_without_edges = True  # as with fewer pairs than lagged variables, where the tests still work
    second_penalties = ("contemporaneous_lambda",)
    tables: ClassVar[dict[str, str]] = {
        "temporal_edges": "Temporal edges: standardised coefficients, from the earlier source to the later target",
        "contemporaneous_edges": "Contemporaneous edges: partial correlations of the residuals",
        "between_edges": "Edges between subjects: partial correlations of their levels",
        "lagged_effects": "Every lagged effect, with its partial directed correlation",
    }

    lags: tuple[int, ...]
    contemporaneous_lambda: float | None = None
    n_contemporaneous: int  # how many to choose among
    price: float | None = None  # of a parameter, in units of the deviance
    focus: str
    has_subjects: bool
    has_between: bool  # decided once, so that every resample has the same graphs
    tol: float
    max_iter: int

    def _describe_model(self, cite: Bibliography) -> str:
        lags = f"lag {self.lags[0]}" if len(self.lags) == 1 else f"lags {', '.join(map(str, self.lags))}"
        return (
            f"a graphical vector autoregression {cite(EPSKAMP)} on {lags}, where no lag crossed a subject, a day or a "
            "missing case"
        )

    def describe(self, given: Input, estimate: VarEstimate, cite: Bibliography) -> str:
        how = "chosen along with λ" if self.price is not None else "set"
        between = ", and with tests for the edges between subjects" if self.has_between else ""
        return (
            f"{self._describe_model(cite)}, with lasso penalties {cite(ROTHMAN)} of λ on the lagged effects and of "
            f"{estimate.contemporaneous.lam:.3g}, {how}, on the contemporaneous edges{between}"
        )

    def describe_tests(self, cite: Bibliography) -> str:
        bias = f", corrected for the bias of centring {cite(BREITUNG)}," if self.has_subjects else ""
        means = " and of the subjects' levels, given the error of their means" if self.has_between else ""
        return (
            f"{self._describe_model(cite)}, with stepwise tests of the lagged effects{bias} and of the partial "
            f"correlations of the residuals{means}, after removing any clear linear trend"
        )

    def with_penalty(self, name: str, value: Any) -> "VarMethod":
        return replace(self, contemporaneous_lambda=check_number(name, value), price=None)

    def at_price(self, price: float) -> "VarMethod":
        if self.contemporaneous_lambda is not None or price == self.price:
            return self
        return replace(self, price=price)

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> VarSample:
        rows = given.require_rows()
        assert isinstance(rows, LaggedRows)
        return var_sample(rows, team, strict)

    def top_lambda(self, sample: VarSample, team: _ext.Team) -> float:
        """The smallest that leaves no temporal edge and, unless its penalty is fixed, no contemporaneous one."""
        moments = sample.pairs.moments
        if self.contemporaneous_lambda is None:
            return max(top_temporal(moments, np.diag(1 / sample.variances)), top_contemporaneous(moments))
        return TOP_MARGIN * top_temporal(moments, self._without_slopes(moments, team).precision)

    def _without_slopes(self, moments: Moments, team: _ext.Team) -> VarSolution:
        """The fit at the fixed contemporaneous penalty, above the top lambda."""
        solver = VarSolver(moments, 1, self.tol, self.max_iter, team)
        return solver.solve(FORBIDDING_PENALTY, np.array([self.contemporaneous_lambda]))

    def _start(self, moments: Moments, run: Run) -> tuple[np.ndarray, np.ndarray] | None:
        """The slopes and the precision matrix to go on from; None for no edges."""
        if run.after is not None:
            return run.after.temporal.slopes, to_dense(_precision_of(run.after))
        if self.contemporaneous_lambda is None:
            return None
        fit = self._without_slopes(moments, run.team)  # on the way there, slopes could enter even above the top
        return fit.slopes, fit.precision

    def _contemporaneous_lambdas(self, moments: Moments) -> np.ndarray | None:
        """None where each is the temporal penalty."""
        if self.contemporaneous_lambda is not None:
            return np.array([self.contemporaneous_lambda])
        if self.price is None:
            return None
        return contemporaneous_grid(moments, self.n_contemporaneous)

    def _between_on_path(self, sample: VarSample, run: Run) -> dict[Hashable, Estimate]:
        """No penalty changes that graph, so all the estimates share the one that the tests give."""
        if not self.has_between:
            return {}
        if run.after is not None:
            return {"between": run.after.between}
        sample = _for_tests(sample)
        slopes = find_effects(sample.pairs, self.lags, sample.effective_n, FDR).slopes
        return {"between": between_graph(sample, slopes, FDR, run.team, self.tol, self.max_iter)}

    def _estimate(
        self, sample: VarSample, lam: float, solution: VarSolution, between: dict[Hashable, Estimate]
    ) -> VarEstimate:
        common: dict[str, Any] = {
            "residual": solution.residual,
            "tol": self.tol,
            "n_iter": solution.rounds,
            "out_of_iterations": solution.rounds >= self.max_iter,
            "variable_info": sample.variables,
        }
        temporal = TemporalEstimate(slopes=solution.slopes, lags=self.lags, lam=lam, **common)
        precision = compress(solution.precision)
        contemporaneous = PrecisionEstimate(matrix=precision, lam=solution.contemporaneous_lambda, **common)
        parts: dict[Hashable, Estimate] = {"temporal": temporal, "contemporaneous": contemporaneous}
        is_biased = is_bias_notable(sample.pairs)
        return VarEstimate(parts=parts | between, focus=self.focus, has_biased_loops=is_biased, lam=lam, **common)

    def solve(self, sample: VarSample, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        moments = sample.pairs.moments
        others = self._contemporaneous_lambdas(moments)
        price = (self.price or 0) / sample.n_samples
        between = self._between_on_path(sample, run)
        start = self._start(moments, run)
        solver = VarSolver(moments, 1 if others is None else len(others), self.tol, self.max_iter, run.team, start)
        run.progress.slows_down = True
        for lam in lambdas.tolist():
            solution = solver.solve(lam, np.array([lam]) if others is None else others, price)
            run.progress.advance()
            yield self._estimate(sample, lam, solution, between)

    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[Estimate, dict[str, Any]]:
        sample = problem.sample
        assert isinstance(sample, VarSample)
        parts: dict[Hashable, Estimate] = {}
        with working_team(problem.n_threads, sample.p) as team:
            sample = _for_tests(sample)
            effects = find_effects(sample.pairs, self.lags, sample.effective_n, fdr)
            parts["temporal"] = TemporalEstimate(
                slopes=effects.slopes,
                lags=self.lags,
                statistics=at_strongest_lag(effects.z, effects.slopes),
                lam=0.0,
                tol=self.tol,
                variable_info=sample.variables,
            )
            arguments = (sample, effects.slopes, fdr, team, self.tol, self.max_iter)
            parts["contemporaneous"] = contemporaneous_graph(*arguments)
            if self.has_between:
                parts["between"] = between_graph(*arguments)
        worst = max(parts.values(), key=lambda part: part.residual)
        estimate = VarEstimate(
            parts=parts,
            focus=self.focus,
            statistics=parts[self.focus].statistics,
            lam=0.0,
            residual=worst.residual,
            tol=self.tol,
            out_of_iterations=worst.out_of_iterations,
            variable_info=sample.variables,
        )
        return estimate, {"effective_n": sample.effective_n}

    def deviance(self, given: Input, sample: VarSample) -> Deviance:
        return lambda estimates: sample.n_samples * _losses(estimates, sample.pairs.moments)

    def n_parameters(self, estimate: VarEstimate) -> int:
        return int(np.count_nonzero(estimate.temporal.slopes)) + estimate.contemporaneous.n_edges

    def log_candidates(self, p: int) -> float:
        return 2 * math.log((1 + len(self.lags)) * p)

    def held_out_losses(self, path: GraphPath, test: Rows) -> Sequence[float]:
        assert isinstance(test, LaggedRows) and isinstance(path.input, LaggedRows)
        held_out = Moments.of(test.pairs_as_seen_by(path.input).products, test.p)
        if not held_out.yy.any():  # a fold without pairs favours no lambda
            return [0.0] * len(path)
        return list((_losses(path, held_out) + test.p * math.log(2 * math.pi)) / 2)
