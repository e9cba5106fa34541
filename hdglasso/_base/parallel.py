"""Runs folds, subsamples and resamples through joblib: on threads, processes or a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import LokyBackend, MultiprocessingBackend, ThreadingBackend, get_active_backend

from hdglasso._base.arguments import check_integer
from hdglasso._base.blas import blas
from hdglasso._base.progress import Progress
from hdglasso._base.resources import available_memory, awaited, count_threads, prepare_threads, serial_blas, settle
from hdglasso._base.system import usable_cores

T = TypeVar("T")

LEAST_N_JOBS = -(2**16)  # a negative number counts down from the number of cores
TASKS_AHEAD = 4  # for each thread; their results wait in memory


class _Job:
    """The work and all its tasks, so that a task travels as a bare number."""

    def __init__(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> None:
        self.work = work
        self.tasks = tasks

    def __call__(self, number: int) -> Any:
        with serial_blas:
            return self.work(self.tasks[number])


def _backend() -> Any:
    return get_active_backend(prefer="threads")[0]


def _uses_threads(backend: Any) -> bool:
    return getattr(backend, "supports_sharedmem", False)


def count_jobs(n_jobs: int | None, bytes_per_job: float = 0) -> int:
    """How many tasks to run at once, given the user's `n_jobs`.

    By default it is what `joblib.parallel_config` says or, failing that, as many as cores and memory allow.
    """
    if n_jobs is None:  # any hint would make joblib answer 1 in place of the configured number
        _, n_jobs = get_active_backend(prefer=None, require=None)
    if n_jobs is not None:
        n_jobs = check_integer("n_jobs", n_jobs, LEAST_N_JOBS)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0")
    backend = _backend()
    is_local = _uses_threads(backend) or isinstance(backend, LokyBackend | MultiprocessingBackend)
    if not is_local:
        return n_jobs or -1  # a cluster, on which this machine's limits do not bear
    if n_jobs is None:
        by_cores = count_threads(None)
        by_memory = int(available_memory() / (bytes_per_job + 1))
        return max(1, min(by_cores, by_memory))
    if n_jobs < 0:
        return max(1, usable_cores() + 1 + n_jobs)
    return n_jobs


def _serve(run: Callable[[int], T], queue: SimpleQueue[tuple[int, Future[T]] | None]) -> None:
    while task := queue.get():
        number, outcome = task
        if outcome.set_running_or_notify_cancel():
            settle(outcome, run, number)


def _on_threads(run: Callable[[int], T], count: int, n_jobs: int) -> Iterator[T]:
    """As joblib's own threads would, but without its sleeps of 10 ms. Unlike an executor's, these delay no exit."""
    queue: SimpleQueue[tuple[int, Future[T]] | None] = SimpleQueue()
    waiting: deque[Future[T]] = deque()
    threads = [Thread(target=_serve, args=(run, queue), daemon=True) for _ in range(min(n_jobs, count))]
    try:
        for number in range(count):
            waiting.append(Future())
            queue.put((number, waiting[-1]))
            if number < len(threads):
                threads[number].start()
            if len(waiting) > TASKS_AHEAD * n_jobs:
                yield awaited(waiting.popleft())
        while waiting:
            yield awaited(waiting.popleft())
    finally:
        for outcome in waiting:
            outcome.cancel()
        for _ in threads:
            queue.put(None)


def _results(job: _Job, n_jobs: int, backend: Any) -> Iterator[Any]:
    numbers = range(len(job.tasks))
    if n_jobs == 1:
        return map(job, numbers)
    is_dask = hasattr(backend, "client") and hasattr(backend, "wait_for_workers_timeout")
    if is_dask:
        from hdglasso._base.dask import run_on_dask

        return run_on_dask(job, len(numbers), n_jobs, backend)
    run = partial(blas.run_for_holder, job) if _uses_threads(backend) else job
    if type(backend) is ThreadingBackend:
        return _on_threads(run, len(numbers), n_jobs)
    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = Parallel(n_jobs, prefer="threads", return_as=return_as)
    return parallel(delayed(run)(number) for number in numbers)


def run_tasks(
    work: Callable[[Any], T],
    tasks: Sequence[Any],
    n_jobs: int,
    title: str,
    progress: bool | None,
    size_of: Callable[[Any], int] = lambda _: 1,
) -> Iterator[T]:
    """The results in the order of the tasks, each as soon as it is ready. BLAS is held until the iterator ends.

    The progress bar counts each task by its size.
    """
    backend = _backend()
    on_threads = n_jobs > 1 and _uses_threads(backend)
    guard = serial_blas if on_threads else nullcontext()
    with guard, Progress(sum(map(size_of, tasks)), title, progress) as bar:
        if on_threads:
            n_jobs = prepare_threads(n_jobs)
        for number, result in enumerate(_results(_Job(work, tasks), n_jobs, backend)):
            bar.advance(size_of(tasks[number]))
            yield result


def task_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """A seed for each task, so that a task's draws do not depend on where or when it runs."""
    return rng.integers(2**63, size=count).tolist()
