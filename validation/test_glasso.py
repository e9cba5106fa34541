import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso import r_compat
from tests.audit import correlation, glasso_residual
from validation import datasets, parity


@pytest.mark.parametrize(("matrix", "variant"), parity.cases())
def test_tight_parity_along_a_path(session, matrix, variant):
    found = parity.compare_path(session, matrix, variant)
    assert found.agree, found


@pytest.mark.parametrize("arguments", [{}, {"approx": True}, {"penalize_diagonal": False}])
def test_glassopath_fields_and_default_grid(session, x0, arguments):
    s = np.cov(x0, rowvar=False)
    ours = r_compat.glassopath(s, **arguments)
    theirs = session.call("glasso", "glassopath", {"s": s} | {k.replace("_", "."): v for k, v in arguments.items()})
    assert ours.keys() == list(theirs)
    for name in ours:
        assert_allclose(ours[name], theirs[name], atol=2e-3)


def test_yahoos_neighbours():
    tickers = r_compat.stockdata().info[:, 0].tolist()
    fit = hg.glasso_path(datasets.stocks(), lambdas=0.46)[0]
    assert sorted(tickers[j] for j in fit.neighbors(tickers.index("YHOO"))) == ["AMZN", "EBAY", "NTAP"]
    assert fit.n_edges == 3362


def test_all_of_golub_is_certified(session):
    data = datasets.golub(session)
    fit = hg.glasso_path(data, lambdas=[0.85, 0.7], progress=False)[-1]
    assert glasso_residual(correlation(data), fit.precision, fit.lam) <= 1e-5


def test_stockdata_from_a_file_and_from_r(r):
    installed, from_file = r_compat.stockdata(), r_compat.stockdata(r("system.file(package = 'huge')"))
    assert_array_equal(installed.data, r("data(stockdata); stockdata$data"))
    assert_array_equal(installed.data, from_file.data)
    assert_array_equal(installed.info, from_file.info)
