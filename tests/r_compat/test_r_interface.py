import pickle

import numpy as np
import pytest
from hdglasso.r_compat._random import stream
from numpy.testing import assert_allclose, assert_array_equal

from hdglasso import r_compat as r
from tests.audit import correlation, dense
from tests.problems import ar_matrix


def test_the_random_stream_is_rs():
    for seed, draw, expected in [
        (1, lambda: stream.get().uniforms(2), [0.2655086631, 0.3721238996]),
        (1, lambda: stream.get().normals(2), [-0.6264538107, 0.1836433242]),
        (1, lambda: stream.get().sample(100, 5) + 1, [68, 39, 1, 34, 87]),
        (7, lambda: stream.get().sample(70_000, 3) + 1, [4572, 51906, 63706]),
        (7, lambda: stream.get().sample(5, 5) + 1, [2, 3, 4, 5, 1]),
    ]:
        r.set_seed(seed)
        assert_allclose(draw(), expected, atol=1e-10)


def test_fields_read_by_either_name(x0):
    fit = r.glasso(ar_matrix(3, 0.5), 0.1)
    assert fit.keys() == ["w", "wi", "loglik", "errflag", "approx", "del", "niter"]
    assert fit["del"] == fit.del_ <= 1e-5
    chosen = pickle.loads(pickle.dumps(r.huge_select(r.huge(x0, method="glasso"))))
    assert chosen["opt.lambda"] == chosen.opt_lambda == chosen["lambda"][chosen.opt_index]
    assert (chosen.path[chosen.opt_index] != chosen.refit).nnz == 0
    assert_array_equal(chosen.opt_icov, chosen.icov[chosen.opt_index])
    assert chosen.cov is None and "cov" not in chosen
    with pytest.raises(AttributeError, match="no field"):
        _ = chosen.opt_lamda


def test_glassopath_is_laid_out_as_in_r(capsys):
    fit = r.glassopath(2 * ar_matrix(4, 0.5))
    assert fit.w.shape == fit.wi.shape == (4, 4, 10)
    assert_allclose(fit.rholist, np.linspace(0.2, 2, 10))
    assert len(capsys.readouterr().out.splitlines()) == 10
    assert r.glassopath(np.eye(2), [0.3, 0.1], trace=0).rholist.tolist() == [0.1, 0.3]
    assert capsys.readouterr().out == ""


def test_printing_says_what_r_says(x0):
    fit = r.huge(x0, [0.9, 0.4], method="glasso", scr=True)
    assert str(fit).splitlines() == [
        "Model: graphical lasso (glasso)",
        "lossy screening: on",
        "Input: The Data Matrix",
        "Path length: 2",
        "Graph dimension: 20",
        f"Sparsity level: 0 -----> {fit.sparsity[1]:.7g}",
    ]
    assert "selection criterion: ebic" in str(r.huge_select(fit))
    assert "Graph type = hub" in str(r.huge_generator(20, 10, "hub"))


def test_ebic_from_a_covariance_and_its_sample_size(x0):
    fit = r.huge(correlation(x0), method="glasso")
    assert_allclose(
        r.huge_select(fit, n=100).ebic_score, r.huge_select(r.huge(x0, method="glasso")).ebic_score, rtol=1e-6
    )
    with pytest.raises(ValueError, match="sample size as n"):
        r.huge_select(fit)
    with pytest.raises(ValueError, match='needs method="glasso"'):
        r.huge_select(r.huge(x0), "ebic")


def test_the_generators_omega_has_exact_zeros():
    sim = r.huge_generator(30, 50, "hub")
    assert_array_equal(sim.omega != 0, dense(sim.theta) + np.eye(50))
    assert np.flatnonzero(sim.theta.sum(axis=0) > 1).tolist() == [0, 16, 33]
    assert_allclose(sim.sigmahat, correlation(sim.data))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rho": -1}, "rho must be finite"),
        ({"rho": [0.1, 0.2]}, "length 2"),
        ({"rho": np.full((3, 3), np.nan)}, "rho has a negative or missing"),
        ({"rho": 0.1, "zero": [[1, 3]]}, "0-based"),
        ({"rho": 0.1, "start": "warm"}, "needs both"),
    ],
)
def test_glasso_names_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        r.glasso(np.eye(3), **arguments)


def test_without_r_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("R_HOME", raising=False)
    with pytest.raises(r.RUnavailableError, match=r"install\.packages"):
        r.compare_with_r("glasso", np.eye(2), 0.1)
    for path in (None, tmp_path):
        with pytest.raises(FileNotFoundError, match=r'install\.packages\("huge"\)'):
            r.stockdata(path)
