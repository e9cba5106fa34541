import multiprocessing
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

import hdglasso as hg
from hdglasso._base import parallel
from hdglasso._base.parallel import count_jobs
from hdglasso.estimators import GraphicalLassoCV
from tests.interrupt import OWN_CONSOLE, press_ctrl_c
from tests.problems import chain_data, factor_data

DATA = factor_data(60, 400)


def bits(function=hg.glasso_path, data=DATA, **options):
    path = function(data, n_lambdas=4, lambda_min_ratio=0.4, **options)
    return [(fit.residual, fit.weights.data.tobytes(), fit.weights.indices.tobytes()) for fit in path]


@pytest.mark.parametrize(
    ("function", "data"),
    [
        (hg.glasso_path, DATA),
        (hg.glasso_path, chain_data(150, 1500)),
        (hg.glasso_path, chain_data(300, 4500, 0.8)),
        (hg.neighborhood_path, DATA),
        (hg.tiger_path, chain_data(100, 300)),
        (hg.ising_path, DATA[:, :150] > 0),
    ],
)
def test_the_thread_count_changes_no_bit(function, data):
    assert bits(function, data, n_threads=1) == bits(function, data, n_threads=2) == bits(function, data, n_threads=5)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
@pytest.mark.filterwarnings("ignore:This process.*multi-threaded")
def test_a_forked_child_can_use_threads():
    expected = bits(n_threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(bits, kwds={"n_threads": 2}).get(60) == expected


def test_under_joblib():
    assert joblib.Parallel(2)(joblib.delayed(bits)() for _ in range(2)) == [bits()] * 2


def test_concurrent_fits_change_no_bit():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: bits(), range(4))) == [bits()] * 4


@pytest.mark.parametrize("backend", [None, "threading", "loky", "multiprocessing"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_joblibs_configuration_sets_the_default_jobs(backend, n_jobs):
    with joblib.parallel_config(**({"backend": backend} if backend else {}), n_jobs=n_jobs):
        assert (count_jobs(None), count_jobs(5)) == (n_jobs, 5)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    "call", [lambda x: hg.select(hg.glasso_path(x), "cv", seed=0), lambda x: GraphicalLassoCV(alphas=[0.1]).fit(x)]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_folds_run_on_as_many_threads_as_joblib_is_told(call, n_jobs, monkeypatch):
    run, threads, together = parallel._Job.__call__, set(), threading.Barrier(n_jobs, timeout=60)

    def record(job, number):
        threads.add((job, threading.get_ident()))
        if number < n_jobs:
            together.wait()
        return run(job, number)

    monkeypatch.setattr(parallel._Job, "__call__", record)
    with joblib.parallel_config(n_jobs=n_jobs):
        call(chain_data(100, 8))
    assert set(Counter(job for job, _ in threads).values()) == {n_jobs}
    assert ({thread for _, thread in threads} == {threading.get_ident()}) == (n_jobs == 1)


@pytest.mark.parametrize(
    "call",
    [
        "glasso_path(x, lambdas=1e-3)",
        "neighborhood_path(x, lambdas=1e-4)",
        "ising_path(x > 0, lambdas=1e-4)",
        "joint_glasso_path(x, [0, 1] * 300, lambdas=1e-3)",
        "latent_glasso_path(x, rank_penalty=1, lambdas=1e-2)",
        "var_path(x[:, :500], lambdas=1e-2)",
        "graph_mle(s := x.T @ x, abs(s) > 40, tol=1e-12)",
    ],
)
def test_ctrl_c_stops_a_long_fit(call):
    script = f"""
import time, numpy as np, hdglasso
x = np.random.default_rng(0).standard_normal((600, 2500))
print(flush=True)
try:
    hdglasso.{call}
except KeyboardInterrupt:
    print(time.time(), flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True, **OWN_CONSOLE) as child:
        child.stdout.readline()
        time.sleep(1)
        sent = press_ctrl_c(child)
        try:  # the promise is one second; the fit itself would take minutes
            assert float(child.communicate(timeout=60)[0]) - sent < 1
        finally:
            child.kill()


def test_importing_loads_no_heavy_library():
    script = "import sys, hdglasso, hdglasso.r_compat; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "pandas", "matplotlib", "rpy2", "networkx"} & set(modules)


def test_the_command_gives_its_help_without_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "hdglasso", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "install-r" in finished.stdout and "argparse" in finished.stderr and "numpy" not in finished.stderr


def test_importing_leaves_the_gil_as_it_was():
    script = "import sys; on = getattr(sys, '_is_gil_enabled', bool); was = on(); import hdglasso; print(on() == was)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"


@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_the_progress_bar(capsys, frame, progress, shown):
    hg.glasso_path(frame, progress=progress)
    output = capsys.readouterr()
    assert output.out == "" and ("10/10" in output.err) == shown


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_check_against_noise_keeps_to_the_callers_jobs(monkeypatch):
    path = hg.glasso_path(chain_data(30, 60), lambdas=[0.3, 0.2])
    monkeypatch.setattr(parallel, "_on_threads", None)
    assert "noise_edges" in vars(hg.select(path, "stars", seed=0, n_jobs=1))
