"""The joint graphical lasso: a graph for each group of rows, with a penalty that draws them together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.archive import stored
from hdglasso._base.arguments import MAX_ITER, TOL, check_choice, check_number, check_stopping
from hdglasso._base.compressed import compress, entries_of
from hdglasso._base.errors import NoSolutionError, naming_group, option, warn
from hdglasso._base.progress import Progress
from hdglasso._base.resources import require_memory
from hdglasso._data.groups import check_grouped_input
from hdglasso._data.input import Input
from hdglasso._data.missing import Overlap
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import labels_at, name_columns
from hdglasso._data.units import Variables, require_workable
from hdglasso._models.glasso import gaussian_losses, with_variances
from hdglasso._paths.deviance import gaussian_deviance
from hdglasso._paths.estimate import Estimate, PrecisionEstimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.joint import JointEstimate, mean_graph
from hdglasso._paths.method import Deviance, Likelihood, Predictive
from hdglasso._paths.path import GraphPath
from hdglasso._solvers.joint import COUPLINGS, JointProblem, solve_joint

GROUP_WEIGHTS = ("equal", "sqrt", "size")
MOST_UNEQUAL = 8  # sizes that equal weights serve without a warning


def _overlap(parts: list[SampleCovariance]) -> Overlap | None:
    """A pair's penalty is raised as far as it is in any group."""
    if not (overlaps := [part.overlap for part in parts if part.overlap is not None]):
        return None
    rarities = [each.rarity for each in overlaps if each.rarity is not None]
    count = sum(part.n_samples or 0 for part in parts)
    return Overlap(count, all(each.is_light for each in overlaps), np.max(rarities, axis=0) if rarities else None)


class GroupedSample(SampleCovariance):
    """Each group's S. As a whole it is their mean."""

    def __init__(self, given: Input, team: _ext.Team, strict: bool) -> None:
        self.names, self.inputs, self.parts = given.group_names, given.by_group(), list[SampleCovariance]()
        require_memory(8.0 * (len(self.names) + 2) * given.p**2, f"{len(self.names)} covariance matrices")
        self.stack = np.empty((len(self.names), given.p, given.p))
        for name, own, matrix in zip(self.names, self.inputs, self.stack):
            with naming_group(name):
                if own.cov is None and own.n_samples < own.preparation.kind.fewest_rows:
                    raise NoSolutionError(f"a resample has only {own.n_samples} of the rows")
                self.parts.append(part := with_variances(own, team, strict))
                if (flat := np.flatnonzero(part.variances == 0)).size:
                    remedy = advice.get().drop_constant_columns(labels_at(flat, part.labels))
                    raise NoSolutionError(f"{name_columns(flat, part.labels)} has zero variance; {remedy}")
                require_workable(part.variances, "the variance", part.labels, power=4)
            matrix[:] = part.stored(team)
            part.matrix = matrix
        mean, n = self.stack.mean(axis=0), given.n_samples and sum(part.n_samples or 0 for part in self.parts)
        variables = Variables(given.labels, columns=self.parts[0].variables.columns)
        whole: dict[str, Any] = {"variables": variables, "overlap": _overlap(self.parts)}
        super().__init__(mean.diagonal().copy(), matrix=mean, n_samples=n, **whole)


@stored("joint")
@dataclass(frozen=True)
class JointMethod(Likelihood, Predictive):
    name, weight_name = "joint", "mean partial correlation"
    by_group, second_penalties = True, ("similarity",)

    coupling: str
    similarity: float
    group_weights: np.ndarray
    tol: float = TOL
    max_iter: int = MAX_ITER
    sparsity: float = 1.0  # the lasso's penalty over lambda

    def with_penalty(self, name: str, value: Any) -> "JointMethod":
        return replace(self, similarity=check_number(name, value))

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> GroupedSample:
        return GroupedSample(given, team, strict)

    def _problem(self, sample: Any) -> JointProblem:
        penalty = self.coupling, self.sparsity, self.similarity
        is_semidefinite = all(part.rows is not None for part in sample.parts)
        data = sample.stack, sample.names, self.group_weights, sample.rarity
        return JointProblem(*data, *penalty, is_semidefinite, self.tol, self.max_iter)

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        return self._problem(sample).source().top_lambda(team)

    def solve(self, sample: Any, lambdas: np.ndarray, team: _ext.Team, progress: Progress) -> Iterator[Estimate]:
        progress.slows_down, count = True, len(sample.parts)
        for lam, fit in zip(lambdas.tolist(), solve_joint(self._problem(sample), lambdas, team)):
            common, rows = (lam, fit.residual, self.tol, fit.sweeps), fit.precisions.tocsr()
            parts: list[Estimate] = [
                PrecisionEstimate(*common, part.variables, compress(rows[k::count]))
                for k, part in enumerate(sample.parts)
            ]
            own = list(sample.names), self.coupling, self.similarity, parts
            progress.advance()
            yield JointEstimate(
                *common, sample.variables, mean_graph(parts), *own, _out_of_iterations=fit.sweeps >= self.max_iter
            )

    def deviance(self, given: Input, sample: Any) -> Deviance:
        of_groups = dict(zip(sample.names, map(gaussian_deviance, sample.inputs, sample.parts)))
        return lambda fits: np.sum([own([fit[name] for fit in fits]) for name, own in of_groups.items()], axis=0)  # type: ignore[index]

    def n_unselected(self, estimate: Any, sample: Any) -> float:
        """A pair is picked once for all groups, and its further values count here.

        Tied ones count once. The group penalty leaves them only a share of their freedom, as Yuan and Lin found.
        """
        heads, tails = sparse.triu(estimate.adjacency, 1, format="coo").coords
        values = np.array([entries_of(part._own(), heads, tails) for part in estimate._parts])
        if self.coupling == "group":
            curvatures = [part.variances[heads] * part.variances[tails] for part in sample.parts]
            pulls = np.linalg.norm(self.group_weights[:, None] * curvatures * values, axis=0)
            return (np.count_nonzero(values, axis=0) - 1) @ (pulls / (pulls + self.similarity * estimate.lam))
        values = np.sort(values, axis=0) if self.coupling == "fused" else values
        return float(np.count_nonzero((np.diff(values, axis=0, prepend=0) != 0) & (values != 0)) - len(heads))

    def rows_per_parameter(self, sample: Any) -> float:
        """Only fusion lets one value rest on the rows of several groups."""
        return sample.n_samples / (len(sample.parts) if self.coupling == "group" or not self.similarity else 1)

    def held_out_losses(self, path: Any, test: Input) -> Sequence[float]:
        sample = path.problem.sample
        return sum(  # type: ignore[return-value]
            gaussian_losses([fit[name] for fit in path], train, own) * (own.n_samples / test.n_samples)
            for name, train, own in zip(sample.names, sample.inputs, test.by_group())
            if own.n_samples
        )


def _named_weights(rule: str, given: Input) -> np.ndarray:
    if given.n_samples is None:
        if rule != "equal":
            raise ValueError(f"{option('group_weights', rule)} needs {option('n_samples')}")
        return np.ones(len(given.group_names))
    sizes = np.array(given.group_sizes)
    if rule == "equal" and sizes.max() > MOST_UNEQUAL * sizes.min():
        warn(
            f"group {given.group_names[sizes.argmin()]!r} has {sizes.min():,} rows and another {sizes.max():,}, so a "
            f"lambda that suits the larger gives it many false edges; {option('group_weights', 'sqrt')} suits both"
        )
    return {"equal": np.ones(len(sizes)), "size": sizes / sizes.sum(), "sqrt": np.sqrt(sizes / sizes.mean())}[rule]


def check_group_weights(weights: Any, given: Input) -> np.ndarray:
    names = given.group_names
    if isinstance(weights, str):
        return _named_weights(check_choice("group_weights", weights, GROUP_WEIGHTS), given)
    if isinstance(weights, Mapping) or hasattr(weights, "iloc"):
        if absent := [name for name in names if name not in weights]:
            raise ValueError(f"group_weights has no entry for group {absent[0]!r}")
        weights = [weights[name] for name in names]
    if np.shape(weights) != (len(names),):
        raise ValueError(f"group_weights must be a rule's name, or a number for each of the {len(names)} groups")
    return np.array([check_number("group_weights", weight, above=True) for weight in weights])


def joint_glasso_path(
    data: Any = None,
    groups: Any = None,
    *,
    coupling: str = "group",
    similarity: float = 0.5,
    group_weights: Any = "equal",
    cov: Any = None,
    n_samples: Any = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    missing: str = "error",
    transform: str | None = None,
    layer: str | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit a graph to each of several groups, so that they borrow strength from each other.

    Minimises the sum over groups of ``weight * (-log det T + tr(S T)) + lambda * sum(abs(T))``, with the diagonal
    unpenalised, plus ``similarity * lambda`` times the coupling.

    Parameters
    ----------
    data : table of shape (n, p), or a list or dict of tables
        Each group is centred, scaled and transformed on its own, and needs five rows. Columns are matched by name.
    groups : array of shape (n,), str or list
        Each row's group, or the name of the column that holds it. With a list of tables, their names; 0, 1, ... by
        default. The order is that of the list, of a categorical's levels, or else sorted. A sequence of text names
        takes the order of the rows, if each group's stand together and are not sorted by name; else it is an error.
    coupling : {"group", "fused", "sequence"}
        "group" charges each pair the length of its values, which favours the same edges. "fused" charges their
        differences between every two groups, on the diagonal too, as R's JGL does; that favours the same values.
        "sequence" charges those between consecutive groups only.
    similarity : float
        The coupling's penalty over lambda. With 0, each group gets its own graphical lasso. `select` can choose it.
    group_weights : {"equal", "sqrt", "size"}, sequence or mapping
        Of the likelihoods: all 1; the root of each group's size over the mean, which keeps its penalty in step with its
        noise, and is best where sizes differ much; its share of the rows; or as given.
    cov : list or dict of matrices, optional
        Each group's S, in place of `data`.
    n_samples : int or sequence of int, optional
        The sample size behind each of `cov`.
    lambdas, n_lambdas, lambda_min_ratio, standardize, missing, transform, layer, tol, max_iter, n_threads, progress
        As in `glasso_path`.

    Returns
    -------
    GraphPath
        Of `JointEstimate`: ``path[i][group]`` is an `Estimate`.

    Raises
    ------
    NoSolutionError, MemoryLimitError
        As in `glasso_path`.

    References
    ----------
    Danaher, Wang and Witten (2014). The joint graphical lasso for inverse covariance estimation across multiple
    classes. Journal of the Royal Statistical Society B 76.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> fit = hg.joint_glasso_path(data, ["ill", "well"] * 250, lambdas=0.25)[0]
    >>> fit["ill"].n_edges, len(fit.shared_edges())
    (5, 5)
    """
    grid, preparation = check_grid(lambdas, n_lambdas, lambda_min_ratio), Preparation(standardize, missing, transform)
    penalty = check_choice("coupling", coupling, COUPLINGS), check_number("similarity", similarity)
    is_sequence = coupling == "sequence"
    given = check_grouped_input(data, groups, cov, n_samples, preparation, n_threads, layer, is_sequence=is_sequence)
    method = JointMethod(*penalty, check_group_weights(group_weights, given), *check_stopping(tol, max_iter))
    return fit_path(given, method, grid, n_threads, progress)
