"""Runs numbered tasks on the Dask cluster behind joblib's backend.

That backend ignores n_jobs, and waits for ever if Dask gives up on a task or the last worker is gone.
"""

import asyncio
import math
import time
import warnings
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

SECONDS_BETWEEN_CHECKS = 1.0  # shorter waits notice an empty cluster sooner, and ask the scheduler more often
SECONDS_WITHOUT_WORKERS = 60.0  # at least; a restart on a busy machine takes longer than joblib's 10
BATCHES_PER_THREAD = 16  # more balance the load better, and cost the scheduler more


class _Shared:
    """Sends the work to the cluster once, as a task's result. Unlike scattered data, that outlives a lost worker."""

    def __init__(self, work: Callable[[int], Any]) -> None:
        self.work = work

    def shared_data(self) -> "_Shared":
        return self


def _run_batch(shared: _Shared, numbers: range) -> list[Any]:
    return [shared.work(number) for number in numbers]


async def _while_there_are_workers(awaited: Callable[[], Awaitable[Any]], backend: Any) -> Any:
    """Await a result for any length of time, but raise a TimeoutError if the cluster stays without workers."""
    asked = backend.wait_for_workers_timeout
    patience = max(asked, SECONDS_WITHOUT_WORKERS) if asked else math.inf
    last_seen = time.monotonic()
    task = asyncio.ensure_future(awaited())
    try:
        while True:
            done, _ = await asyncio.wait([task], timeout=SECONDS_BETWEEN_CHECKS)
            if done:
                return task.result()
            if await backend.client.nthreads(asynchronous=True):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > patience:
                raise TimeoutError(
                    f"the Dask cluster has had no worker for {patience:g} s; to wait longer, "
                    'pass wait_for_workers_timeout to joblib.parallel_config(backend="dask")'
                )
    finally:
        task.cancel()


def _result(future: Any, backend: Any) -> Any:
    """Wait for a task and fetch its result. Both are watched, since its worker may be lost between the two."""
    fetch = partial(backend.client.gather, [future], asynchronous=True)
    return backend.client.sync(_while_there_are_workers, fetch, backend)[0]


def run_on_dask(work: Callable[[int], Any], count: int, n_jobs: int, backend: Any) -> Iterator[Any]:
    """The results in order, with at most `n_jobs` tasks running at once; -1 is as many as the cluster takes."""
    client = backend.client
    threads = max(1, sum(client.nthreads().values()))
    if n_jobs > 0:
        most_running = n_jobs
    elif n_jobs < -1:  # as in joblib, -2 leaves one thread free
        most_running = max(1, threads + 1 + n_jobs)
    else:
        most_running = count
    size = max(1, count // (BATCHES_PER_THREAD * max(threads, 2)))
    batches = (range(first, min(first + size, count)) for first in range(0, count, size))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_Shared(work).shared_data, pure=False)
    options = backend.submit_kwargs | {"pure": False}
    sent: deque[Any] = deque()
    try:
        with backend.retrieval_context():  # frees this thread's place, if it is itself a worker's
            for numbers in batches:
                if len(sent) == most_running:
                    yield from _result(sent.popleft(), backend)
                sent.append(client.submit(_run_batch, shared, numbers, **options))
            while sent:
                yield from _result(sent.popleft(), backend)
    finally:
        for future in (shared, *sent):
            future.release()
