"""How many threads and how much memory a computation gets."""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from hdglasso import _ext
from hdglasso._base import system
from hdglasso._base.arguments import check_integer
from hdglasso._base.blas import SLACK, blas
from hdglasso._base.errors import lack_of_memory

T = TypeVar("T")

FEWEST_VARIABLES_FOR_THREADS = 128  # work on no more is over too soon to repay starting threads
SMALLEST_IN_BACKGROUND = 1000  # rows; a smaller factorisation is short enough for Ctrl-C to wait for
SECONDS_PER_WAIT = 0.1  # on Windows, Ctrl-C does not end a wait, so it can be this late
LARGEST_UNCHECKED = 2**26  # bytes; asking the system would cost small fits more than their work
SHARE_FOR_THREADS = 0.25  # of a limited address space; the rest is left for the matrices
FACTORIZER = "hdglasso factorisation"  # the name of such threads

serial_blas = blas.guard
# For a front end whose functions have no n_threads.
default_threads: ContextVar[int | None] = ContextVar("default_threads", default=None)


def _threads_that_fit(wanted: int) -> int:
    """How many of the `wanted` threads fit into the address space that is left.

    Each takes some for its stack, its heap and BLAS, and fails in ways that cannot be caught if there is none.
    """
    if wanted == 1:
        return wanted
    free = system.free_address_space()
    if free is None:
        return wanted
    each = system.address_space_of_a_thread() + blas.bytes_per_thread
    return min(wanted, 1 + int(SHARE_FOR_THREADS * free / each))


def prepare_threads(wanted: int) -> int:
    """Make BLAS ready for as many of the `wanted` threads as there is room for, and return that number."""
    threads = _threads_that_fit(wanted)
    if threads > 1 and system.free_address_space() is not None:
        with serial_blas:
            blas.make_room(threads - 1)
    return threads


def count_threads(n_threads: int | None) -> int:
    """How many threads to use, given the user's `n_threads`.

    None and -1 give every core that this process may use, within OMP_NUM_THREADS, which joblib's workers set.
    """
    if n_threads is None:
        n_threads = default_threads.get()
    if n_threads is not None and n_threads != -1:
        return _threads_that_fit(check_integer("n_threads", n_threads))
    cores = system.usable_cores()
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # the rest is for nested levels
    if limit.isdigit():
        cores = max(1, min(cores, int(limit)))
    return _threads_that_fit(cores)


def working_team(n_threads: int | None, size: int, *, small: bool | None = None) -> _ext.Team:
    """Threads for work on `size` variables, for a `with` block. Small work gets a single one."""
    if small is None:
        small = size <= FEWEST_VARIABLES_FOR_THREADS
    if not small:
        return _ext.Team(prepare_threads(count_threads(n_threads)), serial_blas)
    if n_threads is not None:
        count_threads(n_threads)  # a wrong value is refused, whatever the size of the work
    return _ext.Team(1, serial_blas)


def settle(outcome: Future[T], function: Callable[..., T], *args: Any) -> None:
    """Give the future the function's result, or its error."""
    try:
        outcome.set_result(function(*args))
    except BaseException as error:
        outcome.set_exception(error)


def _in_background(function: Callable[..., T], *args: Any) -> Future[T]:
    outcome: Future[T] = Future()
    work = partial(settle, outcome, blas.run_for_holder, function, *args)
    threading.Thread(target=work, name=FACTORIZER, daemon=True).start()
    return outcome


@atexit.register
def _finish_abandoned() -> None:
    """Wait for any factorisation that Ctrl-C left running, since a normal exit would free BLAS's buffers under it.

    An exit by Ctrl-C itself frees nothing, and need not wait.
    """
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for thread in threading.enumerate():
            if thread.name == FACTORIZER:
                thread.join()


def awaited(outcome: Future[T]) -> T:
    while not wait([outcome], SECONDS_PER_WAIT).done:
        pass
    return outcome.result()


def interruptible(function: Callable[..., T], matrix: Any, *args: Any) -> T:
    """Call a factorisation so that Ctrl-C need not wait for it, if there is room for a thread."""
    with serial_blas:
        if matrix.shape[0] < SMALLEST_IN_BACKGROUND or _threads_that_fit(2) == 1:
            return function(matrix, *args)
        return awaited(_in_background(function, matrix, *args))


def factorize_together(calls: Sequence[tuple[Callable[..., T], Any]], threads: int) -> list[T]:
    """Call each factorisation on its matrix, on up to `threads` threads at once, so that Ctrl-C need not wait."""
    wanted = min(threads, len(calls))
    threads = _threads_that_fit(wanted + 1) - 1  # this thread counts too, though it only waits
    if threads < 2 or calls[0][1].shape[0] < 2 * FEWEST_VARIABLES_FOR_THREADS:
        return [interruptible(*call) for call in calls]
    results: list[T] = []
    with serial_blas:
        for first in range(0, len(calls), threads):
            running = [_in_background(*call) for call in calls[first : first + threads]]
            results += map(awaited, running)
    return results


def factorize_each(function: Callable[..., T], matrices: Any, threads: int) -> list[T]:
    """Call one factorisation on each matrix, as `factorize_together` does."""
    return factorize_together([(function, matrix) for matrix in matrices], threads)


def available_memory() -> int:
    """The bytes that can be allocated now, within both the free memory and any limit on address space."""
    free = system.free_memory()
    unmapped = system.free_address_space()
    if unmapped is None:
        return free
    return min(free, max(0, unmapped - SLACK))


def require_memory(size: float, purpose: str) -> None:
    """Raise a MemoryLimitError that names the `purpose`, unless `size` more bytes are available."""
    # Under a limit on address space, even a small allocation can use up the slack.
    worth_checking = size > LARGEST_UNCHECKED or (size > SLACK / 4 and system.free_address_space() is not None)
    if not worth_checking:
        return
    available = available_memory()
    if size > available:
        raise lack_of_memory(purpose, size, available)
