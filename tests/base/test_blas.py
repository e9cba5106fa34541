"""BLAS runs on one thread inside a fit, and is as the caller left it afterwards."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import hdglasso as hg
from hdglasso._base import blas, parallel, resources
from tests.problems import chain_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LIBRARIES = ThreadpoolController().select(user_api="blas")
DATA = chain_data(200, 30)


def counts():
    return {library.num_threads for library in LIBRARIES.lib_controllers}


@pytest.fixture(autouse=True)
def three_threads():
    with LIBRARIES.limit(limits=3):
        yield


def stars():
    hg.select(hg.glasso_path(DATA), "stars", seed=0, n_jobs=2)


def test_selection_leaves_blas_as_it_was():
    before = counts()
    stars()
    assert counts() == before


def test_overlapping_calls_from_other_threads():
    """threadpoolctl itself would ignore these threads, because the fixture's has set a limit."""
    before, all_inside = counts(), threading.Barrier(3, timeout=60)

    def fit(_):
        with resources.serial_blas:
            all_inside.wait()
            stars()
            return counts()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit, range(3))) == [{1}] * 3
    assert counts() == before


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_blas_returns_before_abandoned_workers_do(error):
    before, started, finish = counts(), threading.Event(), threading.Event()

    def work(number):
        if number == 0:
            started.wait(60)
            raise error
        started.set()
        finish.wait(60)

    try:
        with pytest.raises(error):
            list(parallel.run_tasks(work, range(2), 2, "", False))
        assert counts() == before
    finally:
        finish.set()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
def test_ctrl_c_at_any_moment():
    script = """
import signal, numpy as np, hdglasso
from hdglasso._base.resources import serial_blas
from threadpoolctl import ThreadpoolController

libraries = ThreadpoolController().select(user_api="blas")
libraries.limit(limits=3)
rng = np.random.default_rng(0)
x, before = rng.standard_normal((150, 25)), libraries.info()
hdglasso.glasso_path(x, lambdas=0.1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in rng.uniform(1e-5, 1e-3, 1000):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            hdglasso.glasso_path(x, lambdas=0.1)
            with serial_blas:
                x @ x.T
    except KeyboardInterrupt:
        assert libraries.info() == before
print("unchanged")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert result.stdout == "unchanged\n", result.stderr


class MockBlas:
    """A library with four threads by default. It notes who limited it."""

    internal_api, dynlib = "mock", None

    def __init__(self, per_thread):
        self.state, self.limited = threading.local() if per_thread else SimpleNamespace(), set()

    def get_num_threads(self):
        return getattr(self.state, "count", 4)

    def set_num_threads(self, count):
        self.state.count = count
        if count == 1:
            self.limited.add(threading.current_thread())


def install(library, monkeypatch):
    libraries = blas.BlasLibraries([library])
    for module in (resources, parallel):
        monkeypatch.setattr(module, "blas", libraries)
        monkeypatch.setattr(module, "serial_blas", libraries.guard)
    return library


@pytest.mark.parametrize("per_thread", [True, False])
def test_workers_and_factorisations_run_on_one_thread(per_thread, monkeypatch):
    library = install(MockBlas(per_thread), monkeypatch)
    assert set(parallel.run_tasks(lambda _: library.get_num_threads(), range(8), 3, "", False)) == {1}
    assert resources.interruptible(lambda _: library.get_num_threads(), np.empty((1000, 1))) == 1
    assert library.get_num_threads() == 4


def test_each_helper_of_a_team_limits_its_own_blas(monkeypatch):
    library, before = install(MockBlas(per_thread=True), monkeypatch), set(threading.enumerate())
    with resources.working_team(3, 1000):
        helpers = set(threading.enumerate()) - before
    assert len(helpers) == 2 and helpers <= library.limited and library.get_num_threads() == 4


def test_mkl_follows_its_global_setting_again(monkeypatch):
    settings = [0]

    def swap(setting):
        settings.append(setting)
        return settings[-2]

    install(SimpleNamespace(internal_api="mkl", dynlib=SimpleNamespace(MKL_Set_Num_Threads_Local=swap)), monkeypatch)
    with resources.serial_blas:
        assert settings[-1] == 1
    assert settings[-1] == 0
