"""Runs folds, subsamples and resamples through joblib: on threads, processes or a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from hdglasso._arguments import check_integer
from hdglasso._progress import Progress
from hdglasso._resources import available_memory, count_threads, serial_blas

T = TypeVar("T")

MOST_RESTARTS = 5


@dataclass(eq=False)
class _Shared:
    """What all tasks need. It owns up to its size, so that Dask sends it once and not with every task."""

    work: Callable[[Any], Any]

    def __sizeof__(self) -> int:
        return 2**20


def _run(shared: _Shared, task: Any) -> Any:
    with serial_blas:
        return shared.work(task)


def count_jobs(n_jobs: int | None, bytes_per_job: float = 0) -> int:
    """By default, what `joblib.parallel_config` says; failing that, as many as cores and memory allow."""
    backend, configured = get_active_backend(prefer="threads")
    if n_jobs is not None:
        if check_integer("n_jobs", n_jobs, -(2**16)) == 0:
            raise ValueError("n_jobs must not be 0")
        return int(n_jobs)
    if not getattr(backend, "supports_sharedmem", False):
        return configured or -1
    if configured not in (None, 1):
        return effective_n_jobs(configured)
    return max(1, min(count_threads(None), int(available_memory() / (bytes_per_job + 1))))


def run_tasks(
    work: Callable[[Any], T], tasks: Sequence[Any], n_jobs: int, title: str, progress: bool | None
) -> Iterator[T]:
    """The results in the order of the tasks, each as soon as it is ready.

    A Dask worker that is lost takes its copy of the data along, which cancels the tasks that wait for
    it. Those are then sent again.
    """
    streams = get_active_backend(prefer="threads")[0].supports_return_generator
    done = restarts = 0
    with Progress(len(tasks), title, progress) as bar:
        while done < len(tasks):
            shared = _Shared(work)
            parallel = Parallel(n_jobs, prefer="threads", return_as="generator" if streams else "list")
            try:
                for result in parallel(delayed(_run)(shared, task) for task in tasks[done:]):
                    done += 1
                    bar.advance()
                    yield result
            except CancelledError:
                restarts += 1
                if restarts > MOST_RESTARTS:
                    raise


def task_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """One for each task, so that a task's draws do not depend on where or when it runs."""
    return rng.integers(2**63, size=count).tolist()
