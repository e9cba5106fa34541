"""A whole rule for choosing a graph: a criterion with its options, any second penalty to search, and a refit."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import Seed, check_choice
from hdglasso._base.errors import NoSolutionError, option
from hdglasso._data.rows import Rows
from hdglasso._paths.method import Gaussian, Method
from hdglasso._paths.path import GraphPath
from hdglasso._selection import CRITERIA
from hdglasso._selection.criterion import Criterion, Effort
from hdglasso._selection.information import Ebic
from hdglasso._selection.result import Selection
from hdglasso._selection.second import check_search, choose_both

DEFAULT = "default"  # in place of a criterion's name: the model's own


def criterion_called(name: str, method: type[Method], keywords: Collection[str] = ()) -> type[Criterion]:
    """The default gives way to EBIC if `select` has `keywords` that set an option of that, or a second penalty."""
    if isinstance(name, str) and name == DEFAULT:
        name = method.default_criterion
        searches = any(key in method.second_penalties for key in keywords)
        sets_ebic = any(key in option_names(Ebic) and key not in option_names(CRITERIA[name]) for key in keywords)
        if sets_ebic or (searches and not CRITERIA[name].compares_paths):
            name = Ebic.name
    return CRITERIA[check_choice("criterion", name, CRITERIA)]


def option_names(criterion: type[Criterion]) -> list[str]:
    return [each.name for each in fields(criterion)]


def check_applies(
    criterion: type[Criterion], method: type[Method], *, has_rows: bool, has_size: bool, refit: bool
) -> None:
    """Whether it can work on such a path, which need not have been fitted yet."""
    name = criterion.name
    if not issubclass(method, criterion.needs):
        others = [option("criterion", other.name) for other in CRITERIA.values() if issubclass(method, other.needs)]
        advice = f"use {' or '.join(others)}" if has_rows else "fit the graphical lasso"
        raise ValueError(
            f"{name} needs {criterion.needs_in_words}, so it does not apply to the {method.name} method; {advice}"
        )
    if criterion.resamples and not has_rows:
        raise ValueError(f"{name} needs the samples, and not only their covariance matrix")
    if not has_size:
        raise ValueError(f"{name} needs the sample size: pass {option('n_samples')} along with the covariance")
    if refit and not issubclass(method, Gaussian):
        raise ValueError(
            f"{option('refit')} fits a single Gaussian graph, so it does not apply to the {method.name} method"
        )


def check_applies_to_path(criterion: type[Criterion], path: GraphPath, refit: bool = False) -> None:
    has_rows = isinstance(path.input, Rows)
    check_applies(criterion, type(path.estimator), has_rows=has_rows, has_size=path.n_samples is not None, refit=refit)
    s_is_enough = not criterion.resamples and path.sample.matrix is not None and isinstance(path.estimator, Gaussian)
    if has_rows and not s_is_enough:
        path.input.require_rows()


@dataclass(frozen=True)
class Rule:
    criterion: Criterion
    searched: dict[str, list[Any]] = field(default_factory=dict)  # the values of at most one second penalty
    refit: bool = False

    @staticmethod
    def for_path(path: GraphPath, name: str, options: Mapping[str, Any], refit: bool, seed: Seed) -> Rule:
        """The checked and settled rule that these arguments of `select` ask for."""
        method = path.estimator
        searched = {key: np.ravel(options[key]).tolist() for key in method.second_penalties if key in options}
        kind = criterion_called(name, type(method), options)
        check_applies_to_path(kind, path, refit)
        check_search(kind, list(searched))
        for key, values in searched.items():
            if not values:
                raise ValueError(f"{key} must hold at least one value")
            for value in values:
                method.with_penalty(key, value)  # which checks it
        own = {key: value for key, value in options.items() if key not in searched}
        known = option_names(kind)
        if unknown := own.keys() - set(known):
            raise TypeError(f"{kind.name} has no option {min(unknown)!r}; its options are {', '.join(known)}")
        return Rule(kind(**own).settled(path, seed), searched, refit)

    @staticmethod
    def of_selection(selection: Selection) -> Rule:
        """The rule that made it."""
        if selection.options is None:
            raise ValueError(
                "this selection's file does not record its options; pass its .path, with the criterion and options"
            )
        options = dict(selection.options)
        searched = {key: options.pop(key) for key in selection.path.estimator.second_penalties if key in options}
        return Rule(CRITERIA[selection.criterion](**options), searched, selection.refit)

    def on_rows(self, rows: np.ndarray) -> Rule:
        """The same rule, for a resample that consists of these rows."""
        return Rule(self.criterion.on_rows(rows), self.searched, self.refit)

    def choose(self, path: GraphPath, effort: Effort) -> Selection:
        """The penalised fit that it chooses, with no warning about the choice."""
        if self.searched:
            ((name, values),) = self.searched.items()
            selection = choose_both(path, self.criterion, name, values, effort)
        else:
            selection = self.criterion.choose(path, effort)
        return replace(selection, options=vars(self.criterion) | self.searched)

    def refitted(self, selection: Selection) -> Selection:
        """With the unpenalised fit of the chosen graph as its best, if the rule asks for that."""
        if not self.refit or not self.criterion.uses_estimates:  # a tested graph has no penalty as it is
            return selection
        method = selection.path.estimator
        assert isinstance(method, Gaussian)
        best = selection.best
        try:
            mle = method.refit(selection.path, best)
        except NoSolutionError as error:
            raise NoSolutionError(
                f"the chosen graph, with {best.n_edges} edges, has no unpenalised fit, because S is singular or "
                f"indefinite on it; leave out {option('refit')}"
            ) from error
        return replace(selection, best=replace(mle, lam=best.lam, stability=best.stability), refit=True)
