"""Threads and memory: how much there is, and how the kernels get them."""

import os
import resource
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import joblib
import psutil
from threadpoolctl import ThreadpoolController

from hdglasso import _ext
from hdglasso._arguments import check_integer
from hdglasso._errors import MemoryLimitError

T = TypeVar("T")

FEWEST_VARIABLES_FOR_THREADS = 128
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class _SerialBlas:
    """Holds BLAS at one thread while any fit runs: its own threads would change bits and fight ours."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas")
        self._limit = ExitStack()
        self._users = 0
        self._lock = threading.Lock()
        os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit.enter_context(self._libraries.limit(limits=1))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.close()


serial_blas = _SerialBlas()


def count_threads(n_threads: int | None) -> int:
    """The default is every core this process may use, within OMP_NUM_THREADS, which joblib's workers set."""
    if n_threads is not None and n_threads != -1:
        return check_integer("n_threads", n_threads)
    cores = joblib.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


@contextmanager
def working_team(n_threads: int | None, size: int, *, small: bool | None = None) -> Iterator[_ext.Team]:
    """Threads with scratch vectors of the given size. Small work gets a single one."""
    if small is None:
        small = size <= FEWEST_VARIABLES_FOR_THREADS
    threads = 1 if small and n_threads is None else count_threads(n_threads)
    with serial_blas, _ext.Team(1 if small else threads, size) as team:
        yield team


def interruptible(function: Callable[..., T], matrix: Any, *args: Any) -> T:
    """Call a factorisation so that Ctrl-C need not wait for it."""
    if matrix.shape[0] < 1000:
        return function(matrix, *args)
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(matrix, *args))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome.result()


def total_memory() -> int:
    """Bytes that this process may ever use. Storage is chosen by it, so a busy machine changes no bit."""
    limits = [psutil.virtual_memory().total]
    for file in map(Path, CONTAINER_LIMITS):
        if file.exists() and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(limits if address_space == resource.RLIM_INFINITY else [*limits, address_space])


def available_memory() -> int:
    return min(psutil.virtual_memory().available, total_memory() - psutil.Process().memory_info().rss)


def require_memory(size: float, purpose: str) -> None:
    if size > 2**26 and size > (available := available_memory()):
        raise MemoryLimitError(
            f"{purpose} needs {size / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB is available"
        )
