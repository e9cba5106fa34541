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

SECONDS_BETWEEN_CHECKS = 1.0
SECONDS_WITHOUT_WORKERS = 60.0  # at least; a restart on a busy machine takes longer than joblib's 10
BATCHES_PER_THREAD = 16


class _Shared:
    """As a task's result, and unlike scattered data, the work outlives the worker that holds it."""

    def __init__(self, work: Callable[[int], Any]) -> None:
        self.work = work

    def shared_data(self) -> "_Shared":
        return self


def _run_batch(shared: _Shared, numbers: range) -> list[Any]:
    return [shared.work(number) for number in numbers]


async def _while_there_are_workers(awaited: Callable[[], Awaitable[Any]], backend: Any) -> Any:
    """Work may take any time, but a cluster may not stay empty."""
    asked = backend.wait_for_workers_timeout
    patience, last_seen = max(asked, SECONDS_WITHOUT_WORKERS) if asked else math.inf, time.monotonic()
    task = asyncio.ensure_future(awaited())
    try:
        while not (await asyncio.wait([task], timeout=SECONDS_BETWEEN_CHECKS))[0]:
            if await backend.client.nthreads(asynchronous=True):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > patience:
                raise TimeoutError(
                    f"the Dask cluster has had no worker for {patience:g} s; to wait longer, "
                    'pass wait_for_workers_timeout to joblib.parallel_config(backend="dask")'
                )
        return task.result()
    finally:
        task.cancel()


def _result(future: Any, backend: Any) -> Any:
    """The wait covers the transfer too: a finished task's worker may be lost before its result is fetched."""
    fetch = partial(backend.client.gather, [future], asynchronous=True)
    return backend.client.sync(_while_there_are_workers, fetch, backend)[0]


def run_on_dask(work: Callable[[int], Any], count: int, n_jobs: int, backend: Any) -> Iterator[Any]:
    """The results in order, with at most `n_jobs` tasks running at once; -1 is as many as the cluster takes."""
    client = backend.client
    threads = max(1, sum(client.nthreads().values()))
    most_running = n_jobs if n_jobs > 0 else max(1, threads + 1 + n_jobs) if n_jobs < -1 else count
    size = max(1, count // (BATCHES_PER_THREAD * max(threads, 2)))
    batches = (range(first, min(first + size, count)) for first in range(0, count, size))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = client.submit(_Shared(work).shared_data, pure=False)
    options, sent = backend.submit_kwargs | {"pure": False}, deque[Any]()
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
