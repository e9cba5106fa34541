"""Runs folds, subsamples and resamples through joblib: on threads, processes or a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from hdglasso._arguments import check_integer
from hdglasso._progress import Progress
from hdglasso._resources import available_memory, count_threads, serial_blas

T = TypeVar("T")


class _Job:
    """The work and all its tasks, so that a task travels as a bare number."""

    def __init__(self, work: Callable[[Any], Any], tasks: Sequence[Any]) -> None:
        self.work, self.tasks = work, tasks

    def shared_data(self) -> "_Job":
        return self


def _run(job: Any, number: int) -> Any:
    if not isinstance(job, _Job):  # joblib runs tasks in the caller when a cluster is down to one thread
        job = job.result()
    with serial_blas:
        return job.work(job.tasks[number])


def _send_once(job: _Job, backend: Any) -> Any:
    """On Dask the job becomes a task's result. Unlike scattered data, that outlives the worker holding it."""
    if not hasattr(backend, "client"):
        return job
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return backend.client.submit(job.shared_data, pure=False)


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
    """The results in the order of the tasks, each as soon as it is ready."""
    backend, job = get_active_backend(prefer="threads")[0], _Job(work, tasks)
    job = job if n_jobs == 1 else _send_once(job, backend)
    parallel = Parallel(
        n_jobs, prefer="threads", return_as="generator" if backend.supports_return_generator else "list"
    )
    with Progress(len(tasks), title, progress) as bar:
        for result in parallel(delayed(_run)(job, number) for number in range(len(tasks))):
            bar.advance()
            yield result


def task_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """One for each task, so that a task's draws do not depend on where or when it runs."""
    return rng.integers(2**63, size=count).tolist()
