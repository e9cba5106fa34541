"""A real cluster of worker processes, on loopback."""

import os
import signal
import time

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import hdglasso as hg
from hdglasso import _parallel, _selection
from tests.problems import chain_data


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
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


def test_the_data_are_sent_once_to_single_threaded_fits(client, path, monkeypatch):
    sent = []

    def record(refitter):
        sent.append(refitter.n_threads)
        return vars(refitter)

    monkeypatch.setattr(_selection.refit.Refitter, "__getstate__", record, raising=False)
    with joblib.parallel_config(backend="dask"):
        hg.bootstrap_edges(path, n_resamples=40, seed=0)
    assert sent in ([1], [1, 1])  # Dask may pickle it once more, for a checksum


@pytest.mark.parametrize("victims", [1, 2])
def test_a_lost_worker_changes_no_bit(client, path, monkeypatch, victims):
    client.wait_for_workers(2)
    processes, advance, done = client.run(os.getpid), _parallel.Progress.advance, []

    def kill_midway(bar, amount=1):
        done.append(amount)
        if sum(done) == 20:
            holders = {
                worker for key, workers in client.who_has().items() if "shared_data" in str(key) for worker in workers
            }
            for worker in sorted(processes, key=lambda address: address not in holders)[:victims]:
                os.kill(processes[worker], signal.SIGKILL)
            time.sleep(0.2)
        advance(bar, amount)

    with monkeypatch.context() as patch, joblib.parallel_config(backend="dask"):
        patch.setattr(_parallel.Progress, "advance", kill_midway)
        remote = hg.bootstrap_edges(path, n_resamples=200, seed=0, progress=False)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != set(processes.values())
    pd.testing.assert_frame_equal(remote, hg.bootstrap_edges(path, n_resamples=200, seed=0, n_jobs=1), check_exact=True)
