"""A real cluster of worker processes, on loopback."""

import os
import re
import signal
import time

import dask
import dask.array
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, KilledWorker, LocalCluster, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso._base import parallel
from hdglasso._resample.engine import Setup
from tests.problems import chain_data

LOOPBACK = {"threads_per_worker": 1, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
RESTART_SECONDS = 120
# LocalCluster retires a worker for good if it is absent this long after a loss. At the default of 15 s that befell
# workers that were slow to restart, or had just been killed again by the next test.
PATIENT = {"distributed.deploy.lost-worker-timeout": "1h"}


@pytest.fixture(scope="module")
def client():
    with dask.config.set(PATIENT), LocalCluster(n_workers=2, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def path():
    return hg.glasso_path(chain_data(200, 60), n_lambdas=12)


@pytest.mark.parametrize("criterion", ["cv", "stars", "ric"])
def test_selection_gives_the_serial_bits(client, path, criterion, capsys):
    with joblib.parallel_config(backend="dask"):
        remote = hg.select(path, criterion, seed=0, progress=True)
    assert "100%" in capsys.readouterr().err
    assert_array_equal(remote.scores, hg.select(path, criterion, seed=0, n_jobs=1).scores)


@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path])
def test_the_cluster_shares_one_large_fit(client, function):
    data = chain_data(100, 4200)
    with joblib.parallel_config(backend="dask"), get_task_stream(client) as tasks:
        remote = function(data, lambdas=0.55, n_jobs=-1)[0]
    assert len({task["worker"] for task in tasks.data}) == 2
    assert (remote.weights != function(data, lambdas=0.55)[0].weights).nnz == 0


def test_an_array_that_lies_on_the_cluster_gives_the_fit_of_its_rows(client):
    rows = chain_data(3000, 12) + 1e6
    remote, local = (
        hg.select(hg.glasso_path(each, lambdas=[0.9, 0.3, 0.01, 0], tol=1e-9), "cv", seed=0)
        for each in (client.persist(dask.array.from_array(rows, (700, 5))), rows)
    )
    assert_allclose(remote.scores, local.scores, rtol=1e-8)
    assert_allclose(remote.best.weights.toarray(), local.best.weights.toarray(), atol=1e-7)


def test_groups_and_factors_give_the_serial_bits(client):
    data = chain_data(200, 8)
    for path in (
        hg.joint_glasso_path(data, [0, 1] * 100, n_lambdas=4),
        hg.latent_glasso_path(data, rank=1, n_lambdas=4),
    ):
        with joblib.parallel_config(backend="dask"):
            remote = hg.bootstrap_edges(path, "ebic", n_resamples=4, seed=0)
        assert remote.equals(hg.bootstrap_edges(path, "ebic", n_resamples=4, seed=0, n_jobs=1))


def test_studies_give_the_serial_bits(client, capsys):
    answers = np.digitize(chain_data(120, 6), [-1, 0, 1])
    path = hg.glasso_path(answers, transform="polychoric")

    def tables(**how):
        return (
            hg.bootstrap(path, n_resamples=20, groups=np.arange(120) // 2, seed=0, **how).draws(),
            hg.case_dropping(path, n_resamples=20, seed=0, **how).correlations,
            hg.compare_networks(path, [0, 1] * 60, n_permutations=20, paired=True, seed=0, **how).permutations,
        )

    for backend in ("dask", "loky"):
        with joblib.parallel_config(backend=backend):
            remote = tables(n_jobs=2, progress=True)
        assert {"bootstrap", "case dropping", "permutations"} <= set(
            re.findall(r"([a-z ]+): 100%", capsys.readouterr().err)
        )
        assert all(map(pd.DataFrame.equals, remote, tables(n_jobs=1)))


@pytest.mark.parametrize(
    "call", [lambda path: hg.select(path[:2], "cv"), lambda path: hg.bootstrap(path, "ebic", n_resamples=40)]
)
def test_the_data_are_sent_once_to_single_threaded_fits(client, path, monkeypatch, call):
    sent = []

    def record(setup):
        sent.append(setup.n_threads)
        return vars(setup)

    monkeypatch.setattr(Setup, "__getstate__", record, raising=False)
    with joblib.parallel_config(backend="dask"):
        call(path)
    assert sent in ([1], [1, 1])  # Dask may pickle it once more, for a checksum


@pytest.mark.parametrize("victims", [1, 2])
def test_a_lost_worker_changes_no_bit(client, path, monkeypatch, victims):
    client.wait_for_workers(2, RESTART_SECONDS)
    processes, advance, done = client.run(os.getpid), parallel.Progress.advance, []

    def kill_midway(bar, amount=1):
        done.append(amount)
        if sum(done[:-1]) < 20 <= sum(done):
            holders = {
                worker for key, workers in client.who_has().items() if "shared_data" in str(key) for worker in workers
            }
            for worker in sorted(processes, key=lambda address: address not in holders)[:victims]:
                os.kill(processes[worker], signal.SIGKILL)
            time.sleep(0.2)
        advance(bar, amount)

    with monkeypatch.context() as patch, joblib.parallel_config(backend="dask"):
        patch.setattr(parallel.Progress, "advance", kill_midway)
        remote = hg.bootstrap_edges(path, "ebic", n_resamples=200, seed=0, progress=False)
    client.wait_for_workers(2, RESTART_SECONDS)
    assert set(client.run(os.getpid).values()) != set(processes.values())
    pd.testing.assert_frame_equal(
        remote, hg.bootstrap_edges(path, "ebic", n_resamples=200, seed=0, n_jobs=1), check_exact=True
    )


def place_and_time(_):
    start = time.time()
    time.sleep(0.05)
    return os.getpid(), start, time.time()


def test_one_job_runs_in_the_caller(client):
    with joblib.parallel_config(backend="dask", n_jobs=1):
        results = list(parallel.run_tasks(place_and_time, range(3), parallel.count_jobs(None), "", False))
    assert {process for process, _, _ in results} == {os.getpid()}


def test_n_jobs_bounds_the_tasks_that_run_at_once():
    options = LOOPBACK | {"n_workers": 1, "threads_per_worker": 6, "processes": False}
    with (
        LocalCluster(**options) as cluster,
        Client(cluster, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client, n_jobs=2),
    ):
        results = list(parallel.run_tasks(place_and_time, range(12), parallel.count_jobs(None), "", False))
    assert max(sum(start <= moment < end for _, start, end in results) for _, moment, _ in results) <= 2


def test_an_error_on_a_worker_reaches_the_caller(client):
    with joblib.parallel_config(backend="dask"), pytest.raises(ValueError, match="invalid literal"):
        list(parallel.run_tasks(int, ["1", "one"], -1, "", False))


def test_a_task_that_dask_gives_up_on_is_an_error():
    with (
        dask.config.set(PATIENT | {"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client),
        pytest.raises(KilledWorker),
    ):
        list(parallel.run_tasks(os._exit, [1], -1, "", False))


def test_only_a_cluster_with_no_worker_runs_out_of_time(monkeypatch):
    monkeypatch.setattr("hdglasso._base.dask.SECONDS_WITHOUT_WORKERS", 0)
    monkeypatch.setattr("hdglasso._base.dask.SECONDS_BETWEEN_CHECKS", 0.05)
    with (
        LocalCluster(n_workers=1, processes=False, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client, wait_for_workers_timeout=0.2),
    ):
        results = parallel.run_tasks(time.sleep, [1] * 20, -1, "", False)
        assert next(results) is None
        cluster.scale(0)
        with pytest.raises(TimeoutError, match="no worker"):
            list(results)
