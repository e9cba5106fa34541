"""One call of glasso or huge: the problem that it poses, and each side's answer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from hdglasso.r_compat._glasso import glasso, split_penalty, zero_positions
from hdglasso.r_compat._huge import huge_input
from hdglasso.r_compat._r_session import RError, RSession
from hdglasso.r_compat._result import r_name

from hdglasso._base.errors import NoSolutionError
from hdglasso._base.resources import require_memory
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.penalties import as_square
from hdglasso._data.tables import as_data
from hdglasso._study.audit import audit_precision, audit_regressions

TIGER_ARGUMENTS = ("x", "lambda", "nlambda", "lambda.min.ratio", "sym", "verbose")
FORCING_PENALTY = 1e10  # R takes no infinite one


@dataclass(frozen=True)
class Answer:
    """Dense matrices for each lambda: the solution, its graph, and its inverse if that is given."""

    lambdas: np.ndarray = field(default_factory=lambda: np.empty(0))
    solutions: list[np.ndarray] = field(default_factory=list)
    graphs: list[np.ndarray] = field(default_factory=list)
    inverses: list[np.ndarray] | None = None
    loglik: np.ndarray | None = None
    candidates: np.ndarray | None = None
    failure: Exception | None = None


def _dense(matrices: Any) -> list[np.ndarray]:
    return [np.atleast_2d(matrix.toarray() if hasattr(matrix, "toarray") else matrix) for matrix in matrices]


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: dict[str, Any]  # only those that the caller gave

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def package(self) -> str:
        return "huge" if self.name.startswith("huge") else "glasso"

    def option(self, name: str) -> Any:
        parameter = inspect.signature(self.function).parameters.get(name)
        return self.arguments.get(name, None if parameter is None else parameter.default)

    def changed(self, **arguments: Any) -> "Call":
        return replace(self, arguments=self.arguments | arguments)

    @property
    def method(self) -> str:
        if self.package == "glasso":
            return "mb" if self.option("approx") else "glasso"
        return self.option("method") or self.name.removeprefix("huge_")

    @cached_property
    def input(self) -> Input:
        if self.package == "glasso":
            return CovarianceInput.of(self.arguments["s"], "s")
        return huge_input(self.arguments["x"], self.option("input_type"))

    @cached_property
    def s(self) -> np.ndarray:
        require_memory(8.0 * 100 * self.input.p**2, "comparing dense answers with R's")
        return self.input.matrix(rescaled=self.package == "huge" and self.method != "glasso")

    def penalty(self, lam: float, candidates: np.ndarray | None = None) -> np.ndarray:
        """Infinite where an entry is forced to zero."""
        penalty = np.full_like(self.s, lam)
        if self.name == "glasso":
            lam, weights = split_penalty(self.arguments["rho"], self.option("zero"), self.input)
            penalty = np.full_like(self.s, lam)
            if weights is not None:  # a forced zero stays one at lambda = 0
                np.multiply(lam, weights, out=penalty, where=np.isfinite(weights))
                penalty[np.isinf(weights)] = np.inf
        elif self.method == "glasso" and self.option("scr"):
            penalty[(np.abs(self.s) <= lam) & ~np.eye(len(penalty), dtype=bool)] = np.inf
        elif candidates is not None:
            penalty[:] = np.inf
            penalty[candidates, np.arange(len(penalty))] = lam
        if self.option("penalize_diagonal") is not None and not self.option("penalize_diagonal"):
            np.fill_diagonal(penalty, 0)
        return penalty

    def audit(self, penalty: np.ndarray, solution: np.ndarray) -> tuple[float, float]:
        """The objective and the residual. Thresholding has neither."""
        if self.method == "ct":
            return np.nan, np.nan
        if self.method == "glasso":
            return audit_precision(self.s, penalty, solution)
        return audit_regressions(self.s, penalty, solution, self.method == "tiger")

    def _answer(self, fit: Any) -> Answer:
        """From our result or from R's, both read by R's names."""
        p, given = self.input.p, set(fit)
        if self.package == "huge":
            graphs = [graph != 0 for graph in _dense(fit["path"])]
            solutions = _dense(fit[{"glasso": "icov", "ct": "path"}.get(self.method, "beta")])
            loglik = np.atleast_1d(fit["loglik"]) if self.method == "glasso" else None
            inverses = _dense(fit["cov"]) if self.method == "glasso" and "cov" in given else None
            candidates = np.reshape(fit["idx_mat"], (-1, p)).astype(int) if "idx_mat" in given else None
            return Answer(np.atleast_1d(fit["lambda"]), solutions, graphs, inverses, loglik, candidates)
        solutions, inverses = (list(np.reshape(fit[name], (p, p, -1)).transpose(2, 0, 1)) for name in ("wi", "w"))
        graphs = [(solution != 0) | (solution.T != 0) for solution in solutions]
        if self.name == "glassopath":
            return Answer(np.atleast_1d(fit["rholist"]), solutions, graphs, inverses)
        return Answer(
            np.array([np.max(self.arguments["rho"])], float), solutions, graphs, inverses, np.array([fit["loglik"]])
        )

    @property
    def _quiet(self) -> dict[str, Any]:
        return {"verbose": False} if self.package == "huge" else {"trace": 0}

    def run_here(self) -> Answer:
        try:
            return self._answer(self.function(**self.arguments | self._quiet))
        except NoSolutionError as error:
            return Answer(failure=error)

    def _r_argument(self, name: str, value: Any) -> Any:
        if name == "zero":
            return pairs + 1 if len(pairs := zero_positions(value, self.input)) else None
        if name in ("s", "x"):
            return as_data(value, name, fewest_rows=1)[0]
        if name in ("rho", "w_init", "wi_init") and np.ndim(value) == 2 and np.size(value) > 1:
            return as_square(value, name, self.input.p, self.input.labels)
        return np.asarray(value)

    def r_arguments(self) -> dict[str, Any]:
        return {
            r_name(name): self._r_argument(name, value)
            for name, value in (self.arguments | self._quiet).items()
            if value is not None and name != "input_type"
        }

    def fitted_alone_in_r(self, session: RSession, lam: float, candidates: np.ndarray | None, thr: float) -> Answer:
        """R's own glasso on the problem at one lambda, from a cold start."""
        rho = np.minimum(self.penalty(lam, candidates), FORCING_PENALTY * self.s.max())
        alone = Call(glasso, {"s": self.s, "rho": rho, "thr": thr, "approx": self.method == "mb"}).run_in_r(session)
        if self.method == "mb" and alone.failure is None:
            np.fill_diagonal(alone.solutions[0], 0)  # G6
        return alone

    def run_in_r(self, session: RSession) -> Answer:
        function, arguments = r_name(self.name), self.r_arguments()
        if self.method == "tiger":  # huge() drops the coefficients, which the audit needs
            function, arguments = (
                "huge.tiger",
                {name: arguments[name] for name in TIGER_ARGUMENTS if name in arguments},
            )
        try:
            return self._answer(session.call(self.package, function, arguments))
        except RError as error:
            return Answer(failure=error)
