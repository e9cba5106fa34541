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


_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


@contextmanager
def noting_warnings(messages: list[str]) -> Iterator[None]:
    """Add hdglasso's own warnings to the list, while they are issued as ever."""
    earlier = _listeners.set((*_listeners.get(), messages))
    try:
        yield
    finally:
        _listeners.reset(earlier)


_is_silent: ContextVar[bool] = ContextVar("is_silent", default=False)


@contextmanager
def without_warnings() -> Iterator[None]:
    """For work on data that are not the user's, of which hdglasso's warnings would only confuse."""
    earlier = _is_silent.set(True)
    try:
        yield
    finally:
        _is_silent.reset(earlier)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside this package."""
    if _is_silent.get():
        return
    for messages in _listeners.get():
        messages.append(message)
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ("hdglasso", "contextlib"):
        frame = frame.f_back
        level += 1
    if category is ConvergenceWarning:
        category = convergence_category.get()
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def naming_group_in_warnings(name: Hashable) -> Iterator[None]:
    """For work on one group's rows, whose warnings should say which."""
    listeners = _listeners.set(())
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as said:
            yield
    finally:
        _listeners.reset(listeners)
    for each in said:
        warn(f"in group {name!r}, {each.message}", each.category)
