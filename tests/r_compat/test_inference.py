"""huge_inference with a precision matrix in any units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hdglasso._study.inference import _on_correlation_scale
from hdglasso.r_compat import glasso, huge, huge_inference
from tests.audit import correlation
from tests.problems import chain_data

DATA = chain_data(60, 6)
STANDARDIZED = DATA / DATA.std(axis=0)
PRECISIONS = {
    "inverse": np.linalg.inv(correlation(DATA)),
    "glasso": glasso(correlation(DATA), 0.1, thr=1e-10).wi,
    "free diagonal": glasso(correlation(DATA), 0.1, thr=1e-10, penalize_diagonal=False).wi,
}


@pytest.fixture(params=[("Gaussian", "score"), ("Nonparanormal", "score"), ("Nonparanormal", "wald")], ids="-".join)
def p_values(request):
    return lambda data, precision: huge_inference(data, precision, np.eye(6), 0.05, *request.param).p


@pytest.mark.parametrize("spreads", [1e-150, 0.01, 2, 1e150, [1, 2, 1, 0.5, 1, 3], np.logspace(-150, 150, 6)])
@pytest.mark.parametrize("kind", PRECISIONS)
def test_a_precision_in_the_datas_units(p_values, kind, spreads):
    spreads = np.broadcast_to(spreads, 6)
    found = p_values(STANDARDIZED * spreads, PRECISIONS[kind] / np.outer(spreads, spreads))
    assert_allclose(found, p_values(DATA, PRECISIONS[kind]), atol=1e-8, equal_nan=False)


@pytest.mark.parametrize("factor", [1e-300, 1e-150, 1e-3, 1e3, 1e150, 1e300])
@pytest.mark.parametrize("kind", PRECISIONS)
def test_a_precision_times_any_factor(p_values, kind, factor):
    found = p_values(DATA, factor * PRECISIONS[kind])
    assert_allclose(found, p_values(DATA, PRECISIONS[kind]), atol=1e-8, equal_nan=False)


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_an_indefinite_precision_in_extreme_units(p_values, factor):
    indefinite = np.eye(6) - 0.6 * (np.eye(6, k=1) + np.eye(6, k=-1))
    assert np.isfinite(p_values(DATA, factor * indefinite)).all()


@pytest.mark.parametrize("unit", [1e-100, 0.7, 1, 2])
@pytest.mark.parametrize(("n", "p", "rho"), [(100, 3, 0.5), (100, 20, 0.95), (30, 40, 0.8), (300, 10, 0.995)])
@pytest.mark.parametrize("method", ["glasso", "tiger"])
def test_a_precision_on_the_correlation_scale_is_used_as_it_is(method, n, p, rho, unit):
    data = unit * chain_data(n, p, rho)
    for precision in huge(data, [0.9, 0.5, 0.3], method=method, verbose=False).icov:
        assert_array_equal(_on_correlation_scale(precision, data), precision)
