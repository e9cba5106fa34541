"""The joint graphical lasso: a graph for each group of rows, with a penalty that draws them together."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER, TOL, check_choice, check_number, check_stopping
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.options import Option
from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.grouped import Grouped, GroupedRows
from hdglasso._data.groups import check_grouped_input
from hdglasso._data.input import Input
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.stated import Stated
from hdglasso._graph.graph import Graph, union_of
from hdglasso._models.joint.borrowing import search_groups
from hdglasso._models.joint.estimate import JointEstimate
from hdglasso._models.joint.sample import GroupedSample, grouped_sample
from hdglasso._models.joint.solver import COUPLINGS, JointProblem, solve_joint
from hdglasso._models.joint.weights import GROUP_WEIGHTS, check_group_weights, default_weighting
from hdglasso._models.model import Model
from hdglasso._models.stepwise import fit_found
from hdglasso._paths.deviance import describe_scoring, gaussian_deviance, gaussian_losses, gaussian_scoring
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.kinds import PrecisionEstimate
from hdglasso._paths.method import Deviance, Likelihood, Predictive, Run, Tested
from hdglasso._paths.path import GraphPath
from hdglasso._paths.problem import Problem

DANAHER = Citation(
    "Danaher et al., 2014",
    "Danaher, Wang and Witten (2014). The joint graphical lasso for inverse covariance estimation across multiple "
    "classes. Journal of the Royal Statistical Society B 76.",
)


@saved_as(
    "joint",
    coupling="text",
    similarity="number",
    group_weights="vector",
    weighting="text or null",
    tol="number",
    max_iter="integer",
    sparsity="number",
)
@dataclass(frozen=True, kw_only=True)
class JointMethod(Tested, Likelihood, Predictive):
    name = "joint"
    weight_name = "mean partial correlation"
    resumes = True
    by_group = True
    second_penalties = ("similarity",)
    tables: ClassVar[dict[str, str]] = {
        "shared_edges": "Edges that every group has, with the same sign",
        "differing_edges": "The other edges, by the difference of their weights. This is no test.",
    }
    part_noun = JointEstimate.part_noun

    coupling: str
    similarity: float
    group_weights: np.ndarray
    weighting: str | None = None  # the rule that gave the weights, if one did
    tol: float = TOL
    max_iter: int = MAX_ITER
    sparsity: float = 1.0  # the lasso's penalty over lambda

    def describe(self, given: Input, estimate: JointEstimate, cite: Bibliography) -> str:
        column = given.column if isinstance(given, GroupedRows) else None
        groups = f"{len(estimate.groups)} groups" if column is None else f"the groups of {column}"
        weights = self.weighting or self.group_weights.round(3).tolist()
        return (
            f"the joint graphical lasso over {groups} {cite(DANAHER)}, with the {self.coupling} coupling at "
            f"{estimate.similarity:g} times λ, and group weights set to {weights!r}"
        )

    def with_penalty(self, name: str, value: Any) -> "JointMethod":
        return replace(self, similarity=check_number(name, value))

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> GroupedSample:
        if not isinstance(given, Grouped):
            given.require_rows()  # only rows that were withheld have lost their groups
        assert isinstance(given, Grouped)
        return grouped_sample(given, team, strict)

    def _problem(self, sample: GroupedSample) -> JointProblem:
        return JointProblem(
            s=sample.stack,
            names=sample.names,
            weights=self.group_weights,
            pair_weights=sample.finite_rarity,
            coupling=self.coupling,
            sparsity=self.sparsity,
            similarity=self.similarity,
            is_semidefinite=all(part.rows is not None for part in sample.parts),
            tol=self.tol,
            max_iter=self.max_iter,
        )

    def top_lambda(self, sample: GroupedSample, team: _ext.Team) -> float:
        return self._problem(sample).source().top_lambda(team)

    def solve(self, sample: GroupedSample, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        after = None
        if run.after is not None:
            after = run.after.lam, [part.matrix for part in run.after.parts.values()]
        run.progress.slows_down = True
        for lam, solution in zip(lambdas.tolist(), solve_joint(self._problem(sample), lambdas, run.team, after)):
            common: dict[str, Any] = {
                "lam": lam,
                "residual": solution.residual,
                "tol": self.tol,
                "n_iter": solution.sweeps,
            }
            parts: dict[Hashable, Estimate] = {
                name: PrecisionEstimate(matrix=precision, variable_info=part.variables, **common)
                for name, part, precision in zip(sample.names, sample.parts, solution.precisions)
            }
            run.progress.advance()
            yield JointEstimate(
                parts=parts,
                coupling=self.coupling,
                similarity=self.similarity,
                out_of_iterations=solution.sweeps >= self.max_iter,
                variable_info=sample.variables,
                **common,
            )

    def describe_tests(self, cite: Bibliography) -> str:
        return (
            "stepwise tests of each group's partial correlations, with p-values weighted by the other groups' graphs, "
            "and a maximum-likelihood fit in each group"
        )

    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[Estimate, dict[str, Any]]:
        sample = problem.sample
        if not isinstance(sample, GroupedSample):
            problem.input.require_rows()  # only rows that were withheld have lost their groups
        assert isinstance(sample, GroupedSample)
        parts: dict[Hashable, Estimate] = {}
        with working_team(problem.n_threads, sample.p) as team:
            for name, part, found in zip(sample.names, sample.parts, search_groups(sample, fdr, team)):
                parts[name] = fit_found(part, found, team, tol=self.tol, max_iter=self.max_iter)
        codes, z = union_of([part.statistics for part in parts.values() if part.statistics is not None])
        strongest = z[np.abs(z).argmax(axis=0), np.arange(len(codes))]
        estimate = JointEstimate(
            parts=parts,
            coupling=self.coupling,
            similarity=0.0,
            statistics=Graph.of_codes(sample.p, codes, strongest),
            lam=0.0,
            residual=max(part.residual for part in parts.values()),
            tol=self.tol,
            n_iter=max(part.n_iter for part in parts.values()),
            out_of_iterations=any(part.out_of_iterations for part in parts.values()),
            variable_info=sample.variables,
        )
        return estimate, {}

    def deviance(self, given: Input, sample: GroupedSample) -> Deviance:
        by_group = dict(zip(sample.names, map(gaussian_deviance, sample.inputs, sample.parts)))

        def total(estimates: Sequence[Estimate]) -> np.ndarray:
            terms = [deviance([each.parts[name] for each in estimates]) for name, deviance in by_group.items()]
            return np.sum(terms, axis=0)

        return total

    def describe_deviance(self, given: Input, sample: SampleCovariance) -> list[str]:
        if not isinstance(sample, GroupedSample):  # it was saved without its rows
            return []
        return [
            f"For {name}: {sentence}"
            for name, own, part in zip(sample.names, sample.inputs, sample.parts)
            for sentence in describe_scoring(part, gaussian_scoring(own, part))
        ]

    def fitted_matrices(self, sample: SampleCovariance) -> dict[Hashable, SampleCovariance]:
        return dict(zip(sample.names, sample.parts)) if isinstance(sample, GroupedSample) else {}

    def n_unselected(self, estimate: Any, sample: GroupedSample) -> float:
        """A pair is picked once for all groups, and its further values count here.

        Tied ones count once. The group penalty leaves them only a share of their freedom, as Yuan and Lin found.
        """
        union = estimate.graph
        values = np.array([Graph.of_symmetric(part.matrix).weights_at(union.codes) for part in estimate.parts.values()])
        if self.coupling == "group":
            curvatures = [part.variances[union.sources] * part.variances[union.targets] for part in sample.parts]
            pulls = np.linalg.norm(self.group_weights[:, None] * curvatures * values, axis=0)
            freedom = pulls / (pulls + self.similarity * estimate.lam)
            return (np.count_nonzero(values, axis=0) - 1) @ freedom
        if self.coupling == "fused":  # any two groups may be tied, and sorting makes those neighbours
            values = np.sort(values, axis=0)
        is_new_value = (np.diff(values, axis=0, prepend=0) != 0) & (values != 0)
        return float(np.count_nonzero(is_new_value) - union.n_edges)

    def rows_per_parameter(self, sample: GroupedSample) -> float:
        """Only fusion lets one value rest on the rows of several groups."""
        is_fused = self.coupling != "group" and self.similarity > 0
        return sample.n_samples if is_fused else sample.n_samples / len(sample.parts)

    def held_out_losses(self, path: Any, test: Rows) -> Sequence[float]:
        assert isinstance(test, GroupedRows)
        losses = np.zeros(len(path))
        for name, train, held_out in zip(path.sample.names, path.sample.inputs, test.by_group()):
            if held_out.n_samples:
                share = held_out.n_samples / test.n_samples
                losses += gaussian_losses([fit[name] for fit in path], train, held_out) * share
        return list(losses)


def joint_glasso_path(
    data: Any = None,
    groups: Any = None,
    *,
    coupling: str = "group",
    similarity: float = 0.5,
    group_weights: Any = None,
    cov: Any = None,
    n_samples: Any = None,
    lambdas: Any = None,
    n_lambdas: int = 10,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    missing: str = "error",
    transform: str | None = None,
    layer: str | None = None,
    covariates: Any = None,
    subjects: Any = None,
    variation: str = "within",
    sample_weight: Any = None,
    blocks: Any = None,
    adjust_depth: bool = True,
    reverse: Any = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GraphPath:
    """Fit a graph to each of several groups, so that they borrow strength from each other.

    Minimises the sum over groups of ``weight * (-log det T + tr(S T)) + lambda * sum(abs(T))``, with the diagonal
    unpenalised, plus ``similarity * lambda`` times the coupling.

    By default `select` chooses each group's graph by tests that borrow from the other groups, and fits it with no
    penalty. The coupling, the similarity and the group weights then play no part.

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
    group_weights : {"equal", "sqrt", "size"}, sequence or mapping, optional
        Of the likelihoods: all 1; the root of each group's size over the mean, which keeps its penalty in step with its
        noise; its share of the rows; or as given. The default is "sqrt" where the sizes differ, and else "equal".
    cov : list or dict of matrices, optional
        Each group's S, in place of `data`.
    n_samples : int or sequence of int, optional
        The sample size behind each of `cov`.
    covariates, subjects, variation, sample_weight, blocks, adjust_depth
        As in `glasso_path`. Each group gets its own slopes, and each subject a mean in each group.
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
    grid = check_grid(lambdas, n_lambdas, lambda_min_ratio)
    preparation = Preparation(standardize, missing, transform)
    coupling = check_choice("coupling", coupling, COUPLINGS)
    similarity = check_number("similarity", similarity)
    tol, max_iter = check_stopping(tol, max_iter)
    is_sequence = coupling == "sequence"
    stated = Stated(covariates, subjects, variation, sample_weight, blocks, adjust_depth, reverse=reverse)
    given = check_grouped_input(
        data, groups, cov, n_samples, preparation, n_threads, layer, is_sequence=is_sequence, stated=stated
    )
    if group_weights is None:
        group_weights = default_weighting(given)
    method = JointMethod(
        coupling=coupling,
        similarity=similarity,
        group_weights=check_group_weights(group_weights, given),
        weighting=group_weights if isinstance(group_weights, str) else None,
        tol=tol,
        max_iter=max_iter,
    )
    return fit_path(given, method, grid, n_threads, progress)


JOINT = Model(
    JointMethod,
    joint_glasso_path,
    options=(
        Option("coupling", "what draws the groups together (default: group)", choices=list(COUPLINGS)),
        Option("group_weights", "of the likelihoods (default: sqrt, if the sizes differ)", choices=GROUP_WEIGHTS),
        Option("similarity", "the coupling's penalty over lambda (default: 0.5)", check_number, metavar="X"),
    ),
    needs_order_of_groups=lambda keywords: keywords.get("coupling") == "sequence",
)
