"""Cross-validation. Held-out rows are centred, scaled and transformed by the training rows alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from hdglasso._base.arguments import Seed, check_integer
from hdglasso._base.citations import Bibliography
from hdglasso._base.options import Option
from hdglasso._paths.method import Predictive
from hdglasso._paths.path import GraphPath
from hdglasso._resample.engine import Resample, Resampler
from hdglasso._resample.folds import folds_within, make_folds
from hdglasso._resample.plans import Folds
from hdglasso._resample.stacks import Stack
from hdglasso._resample.subjects import number_subjects
from hdglasso._selection.criterion import Criterion, Effort
from hdglasso._selection.result import Selection
from hdglasso._selection.search import may_fall_further, search


def _losses_of_fold(path: GraphPath, resample: Resample) -> Sequence[float]:
    assert isinstance(path.estimator, Predictive)
    return path.estimator.held_out_losses(path, resample.held_out())


def _losses_of_stack(stack: Stack, lambdas: np.ndarray) -> dict[int, Sequence[float]]:
    """The Gaussian loss of complete rows depends only on their mean products. With gaps, those are NaN."""
    whole = stack.problem.input.require_rows()
    products = []
    for draw, (_, train) in zip(stack.draws, stack.drawn):
        assert draw.held_out is not None
        rows = whole.take(draw.held_out).as_seen_by(whole.take(draw.rows) if train is None else train)
        products.append(rows.T @ rows / len(rows))
    stack = stack.keeping(is_whole := np.isfinite(products).all(axis=(1, 2)))
    losses = (whole.p * math.log(2 * math.pi) - stack.survey(lambdas, np.array(products)[is_whole]).fits) / 2
    return {position: own for position, own in zip(stack.positions, losses) if np.isfinite(own).all()}


def held_out_losses(folds: Resampler, lambdas: np.ndarray) -> np.ndarray:
    """By lambda and fold; NaN where a fold has no fit."""
    order = np.argsort(-lambdas, kind="stable")
    by_fold = list(folds.along(lambdas[order], _losses_of_fold, _losses_of_stack))
    losses = np.full((len(lambdas), len(by_fold)), np.nan, order="F")
    for k, own in enumerate(by_fold):
        losses[order[: len(own)], k] = own
    return losses


@dataclass(frozen=True, kw_only=True)
class CrossValidation(Criterion):
    name = "cv"
    score_name = "held-out loss"
    needs = Predictive
    needs_in_words = "a model to predict with"
    resamples = True
    command_options = (
        Option(
            "folds", "the number of folds (default: 5)", partial(check_integer, least=2), metavar="N", passed_as="cv"
        ),
    )

    cv: Any = 5  # once settled, the folds themselves
    groups: Any = None

    def settled(self, path: GraphPath, seed: Seed) -> Self:
        given = path.input.require_rows()
        folds = make_folds(self.cv, given, self.groups, seed)
        return replace(self, cv=folds, groups=number_subjects(self.groups, given))

    def least_price(self, path: GraphPath) -> float:
        return 2  # with many rows it acts as AIC does

    def on_rows(self, rows: np.ndarray) -> Self:
        folds = folds_within(self.cv, rows)
        if not folds:
            raise ValueError("cv must give at least one fold, each with two training rows and one test row")
        return replace(self, cv=folds, groups=None)

    def choose(self, path: GraphPath, effort: Effort) -> Selection:
        folds = Resampler(path.problem, Folds(self.cv), self.name, effort.n_jobs, effort.progress)
        by_fold = search(
            path,
            lambda part: held_out_losses(folds, part.lambdas),
            effort.progress,
            is_open=lambda whole, losses: may_fall_further(whole, losses.mean(axis=1)),
        )
        found = replace(by_fold, scores=by_fold.scores.mean(axis=1))
        return found.lowest(self.name, {"fold_scores": by_fold.scores.T})

    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        return f"{len(self.cv)}-fold cross-validation" if isinstance(self.cv, list) else "cross-validation"
