"""The exceptions and warnings that hdglasso raises."""

from __future__ import annotations

import inspect
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hdglasso._path import GraphPath


class NoSolutionError(ValueError):
    """The objective has no minimiser at some lambda.

    Attributes
    ----------
    path : GraphPath or None
        The estimates at the larger lambdas, which do have one.
    """

    path: GraphPath | None = None


class MemoryLimitError(MemoryError):
    """The work would not fit in this machine's memory.

    Attributes
    ----------
    path : GraphPath or None
        The estimates at the larger lambdas, which did fit.
    """

    path: GraphPath | None = None


class ConvergenceWarning(UserWarning):
    """A fit stopped with a residual above ``tol``."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "hdglasso":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
