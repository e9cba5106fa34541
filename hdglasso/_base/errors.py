"""The exceptions and warnings that hdglasso raises."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hdglasso._paths.path import GraphPath


class NoSolutionError(ValueError):
    """The objective has no minimiser at some lambda.

    Attributes
    ----------
    path : GraphPath or None
        The estimates at the larger lambdas, which do have one.
    """

    path: GraphPath | None = None


class MemoryLimitError(MemoryError):
    """The work would not fit in the memory that this process may use.

    Attributes
    ----------
    path : GraphPath or None
        The estimates at the larger lambdas, which did fit.
    """

    path: GraphPath | None = None


class ConvergenceWarning(UserWarning):
    """A fit stopped with a residual above ``tol``."""


# The scikit-learn estimators put a subclass here, which that library's filters match too.
convergence_category: ContextVar[type[Warning]] = ContextVar("convergence_category", default=ConvergenceWarning)


def _as_keyword(name: str, value: str | None) -> str:
    return name if value is None else f'{name}="{value}"'


# The command line puts its own spelling here.
option_spelling: ContextVar[Callable[[str, str | None], str]] = ContextVar("option_spelling", default=_as_keyword)


# How a message names an unlabelled column. The R package puts its own names, or 1-based numbers, here.
column_spelling: ContextVar[Callable[[int], str]] = ContextVar("column_spelling", default=str)


def option(name: str, value: str | None = None) -> str:
    """An argument in a message, as this user would type it."""
    return option_spelling.get()(name, value)


def _in_binary_units(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 / 10 else f"{size / 2**20:,.1f} MiB"


def lack_of_memory(purpose: str, needed: float, available: float) -> MemoryLimitError:
    return MemoryLimitError(
        f"{purpose} needs {_in_binary_units(needed)} of memory, and {_in_binary_units(available)} is available"
    )


@contextmanager
def naming_group(name: Hashable) -> Iterator[None]:
    """For work on one group's rows, whose errors should say which."""
    try:
        yield
    except ValueError as error:
        raise type(error)(f"in group {name!r}, {error}") from None


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "hdglasso":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, convergence_category.get() if category is ConvergenceWarning else category, stacklevel=level)
