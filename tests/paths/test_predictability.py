"""How much of each variable its neighbours explain, and reverse-keyed items."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from tests.audit import dense
from tests.problems import chain_data, factor_data

DATA = pd.DataFrame(factor_data(300, 8) * np.arange(1, 9) + 5, columns=list("abcdefgh"))
FITS = {
    "glasso": lambda data: hg.glasso_path(data, lambdas=0.1)[0],
    "in units": lambda data: hg.glasso_path(data, lambdas=0.5, standardize=False)[0],
    "and": lambda data: hg.neighborhood_path(data, lambdas=0.1, rule="and")[0],
    "tiger": lambda data: hg.tiger_path(data, lambdas=0.1)[0],
    "found": hg.find_graph,
    "continued": lambda data: hg.select(hg.glasso_path(data, n_lambdas=3, lambda_min_ratio=0.8), "ebic").best,
    "refitted": lambda data: hg.select(hg.glasso_path(data), "bic", refit=True).best,
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def by_hand(fit, rows):
    standard = (np.asarray(rows) - fit.means) / fit.scales
    errors = standard - standard @ (dense(fit.coef) * dense(fit.adjacency))
    return 1 - (errors**2).mean(axis=0) / standard.var(axis=0)


@pytest.mark.parametrize("name", FITS)
def test_it_is_r_squared_of_the_graph_drawn(name):
    fit = FITS[name](DATA[:200])
    assert_allclose(fit.nodes()["predictability"], by_hand(fit, DATA[:200]), atol=1e-12)
    assert_allclose(fit.predictability(DATA.iloc[200:, ::-1]), by_hand(fit, DATA[200:]), atol=1e-12)


def test_a_covariance_matrix_a_batch_and_groups_have_it_too():
    for function in (hg.glasso_path, hg.neighborhood_path):
        expected = function(DATA, lambdas=0.1)[0].predictability()
        assert_allclose(function(cov=DATA.corr(), lambdas=0.1)[0].predictability(), expected, atol=1e-5)
    assert_allclose(hg.neighborhood_path(cov=DATA.cov(), lambdas=0.1)[0].predictability(), expected, atol=1e-5)
    of_batch = hg.glasso_batch([DATA.corr()], [0.1])[0][0]
    assert_allclose(of_batch.predictability(), FITS["glasso"](DATA).predictability(), atol=1e-4)
    group = hg.joint_glasso_path(DATA, [0, 1] * 150, lambdas=0.1)[0][1]
    assert_allclose(group.predictability(), by_hand(group, DATA[1::2]), atol=1e-12)


@pytest.mark.parametrize("p", [300, 4200])
def test_a_large_sparse_fit_does_not_hold_on_to_s(p):
    data = chain_data(100, p)
    path = hg.glasso_path(data, lambdas=0.5)
    fit = path[0]
    s = weakref.ref(path.sample.rows if path.sample.matrix is None else path.sample.matrix)
    del path
    gc.collect()
    standard = (data - fit.means) / fit.scales
    assert s() is None
    assert_allclose(fit.predictability(), 1 - ((standard - standard @ fit.coef) ** 2).mean(axis=0), atol=1e-12)


def test_an_ising_graph_has_the_share_of_errors_avoided():
    answers = (DATA.quantile(0.6) < DATA).replace({True: "yes", False: "no"})
    fit = hg.select(hg.ising_path(answers)).best
    x = (answers == "yes").to_numpy()
    right = ((x @ dense(fit.coef) + fit.intercepts > 0) == x).mean(axis=0)
    assert_allclose(fit.predictability(), (right - 0.6) / 0.4)
    assert_allclose(fit.predictability(answers), fit.predictability())


def test_where_there_is_none():
    for fit in (hg.threshold_path(DATA)[3], hg.latent_glasso_path(DATA, rank=1)[3], hg.var_path(DATA)[3]):
        assert "predictability" not in fit.nodes()
        for rows in (None, DATA):
            with pytest.raises(ValueError, match="has no predictability"):
                fit.predictability(rows)
    for options in ({"transform": "spearman"}, {"covariates": "a"}):
        with pytest.raises(ValueError, match="with no transform, covariates"):
            hg.find_graph(DATA, **options).predictability(DATA)


ITEMS = (DATA - DATA.mean()).div(DATA.std()).round().clip(-2, 2) + 3
KEYED = ITEMS.assign(b=6 - ITEMS["b"], g=6 - ITEMS["g"])


@pytest.mark.parametrize(
    "fit",
    [
        hg.find_graph,
        lambda data, **more: hg.find_graph(data, transform="polychoric", **more),
        lambda data, **more: hg.find_graph(cov=data.cov(), n_samples=300, **more),
        lambda data, **more: hg.neighborhood_path(data, **more)[-1],
        lambda data, **more: hg.tiger_path(data, lambdas=0.1, **more)[-1],
        lambda data, **more: hg.threshold_path(data, **more)[-1],
        lambda data, **more: hg.mixed_path(data, **more)[-1],
        lambda data, **more: hg.latent_glasso_path(data, rank_penalty=1, **more)[-1],
        lambda data, **more: hg.joint_glasso_path(data, [0, 1] * 150, **more)[-1],
        lambda data, **more: hg.var_path(data, **more)[-1].contemporaneous,
        lambda data, **more: hg.bootstrap(hg.glasso_path(data, **more), "ebic", n_resamples=5, seed=0).estimate,
    ],
)
def test_declaring_reversed_items_equals_keying_them(fit):
    declared = fit(ITEMS, reverse=["g", "b"])
    pd.testing.assert_frame_equal(declared.edges(), fit(KEYED).edges(), atol=1e-9)
    assert declared.variables().query("reversed").index.tolist() == ["b", "g"]


def test_new_rows_are_reversed_as_the_fit_was():
    declared, keyed = hg.find_graph(ITEMS, reverse=["g", "b"]), hg.find_graph(KEYED)
    assert declared.score(ITEMS[:50]) == pytest.approx(keyed.score(KEYED[:50]))
    assert_allclose(declared.predictability(ITEMS[:50]), keyed.predictability(KEYED[:50]))
    answers = (ITEMS > 3).replace({True: "yes", False: "no"})
    fit = hg.ising_path(answers, reverse="b")[-1]
    assert fit.variables().loc["b", "levels"] == ("yes", "no")
    assert_allclose(fit.weights[[1]].toarray(), -hg.ising_path(answers)[-1].weights[[1]].toarray(), atol=1e-4)
    assert_allclose(fit.predictability(answers), fit.predictability())


def test_what_cannot_be_reversed():
    with pytest.raises(ValueError, match="reverse names 'z'"):
        hg.find_graph(ITEMS, reverse=["a", "z"])
    with pytest.raises(ValueError, match="column 'a' holds counts"):
        hg.find_graph(ITEMS, transform="clr", reverse="a")
    with pytest.raises(ValueError, match="column 'a' holds levels without an order"):
        hg.mixed_path(ITEMS, kinds={"a": "categorical"}, reverse="a")
