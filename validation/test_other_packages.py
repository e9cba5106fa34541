"""qgraph, ggm, glmnet, factanal and scikit-learn, on real data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import covariance

import hdglasso as hg
from hdglasso.covariance import latent_factor_covariance
from hdglasso.estimators import GraphicalLasso
from hdglasso.r_compat import EBICglasso, stockdata
from tests.audit import correlation, dense, glasso_residual
from validation import datasets

FREE_PAIRS = np.abs(np.subtract.outer(range(25), range(25))) > 1


@pytest.fixture(scope="module")
def bfi(session):
    return datasets.bfi(session)


def test_ebicglasso_on_bfi(bfi):
    result = EBICglasso(np.cov(bfi.T), len(bfi), returnAllResults=True)
    assert result.lambda_[result.ebic.argmin()] == pytest.approx(0.03658915, abs=1e-8)
    assert np.count_nonzero(result.optnet) == 2 * 158 and result.ebic.min() == pytest.approx(45683.71, abs=0.05)


def test_pairwise_deletion_on_bfi_gives_qgraphs_network(session):
    answers = session.run("data(bfi, package = 'psych'); bfi[, 1:25]")
    path = hg.glasso_path(answers, missing="pairwise", penalize_diagonal=False, n_lambdas=100, lambda_min_ratio=0.01)
    theirs = session.run("qgraph::EBICglasso(cor(x, use = 'pairwise'), n)", x=answers, n=path.n_samples)
    assert_allclose(dense(hg.select(path, "ebic").best.weights), theirs, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"gamma": 0, "nlambda": 30, "lambda.min.ratio": 0.02},
        {"penalize.diagonal": True},
        {"penalizeMatrix": FREE_PAIRS},
        {"threshold": True},
        {"refit": True},
        {"refit": True, "threshold": True},
        {"countDiagonal": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_ebicglasso_against_qgraph(session, bfi, options):
    s = np.cov(bfi.T)
    ours = EBICglasso(
        s,
        len(bfi),
        returnAllResults=True,
        verbose=False,
        thr=1e-8,
        **{k.replace(".", "_"): v for k, v in options.items()},
    )
    theirs = session.call(
        "qgraph",
        "EBICglasso",
        {"S": s, "n": len(bfi), "returnAllResults": True, "threshold": False, "thr": 1e-9} | options,
    )
    assert ours.keys() == list(theirs)
    assert_allclose(ours.lambda_, theirs["lambda"], rtol=1e-12)
    assert_allclose(ours.ebic[:-1], theirs["ebic"][:-1], atol=0.01)  # the last may count the false edge of G9
    assert_array_equal(ours.optnet != 0, theirs["optnet"] != 0)
    for here, there in [
        (ours.optnet, theirs["optnet"]),
        (ours.optwi, theirs["optwi"]),
        (ours.results.wi, theirs["results"]["wi"]),
    ]:
        assert_allclose(here, there, atol=1e-5)


@pytest.mark.parametrize("density", [0.1, 0.5])
def test_graph_mle_against_ggm(r, bfi, density):
    graph = np.triu(np.random.default_rng(0).random((25, 25)) < density, 1)
    code = "dimnames(a) <- dimnames(s) <- list(1:25, 1:25); ggm::fitConGraph(a, s, 2436, tol = 1e-11)$Shat"
    assert_allclose(
        hg.graph_mle(np.cov(bfi.T), graph).covariance(), r(code, a=1.0 * (graph | graph.T), s=np.cov(bfi.T)), atol=1e-7
    )


def test_latent_factors_against_factanal(r, bfi):
    theirs = r(
        "f <- factanal(x, 5, rotation = 'none', control = list(opt = list(factr = 1)));"
        "list(f$uniquenesses, unclass(f$loadings), f$criteria[[1]])",
        x=bfi,
    )
    ours = latent_factor_covariance(cov=correlation(bfi), n_factors=5)
    assert_allclose(ours.uniquenesses, theirs[0], atol=1e-5)
    assert_allclose(ours.loadings @ ours.loadings.T, theirs[1] @ theirs[1].T, atol=1e-5)
    ratio = np.linalg.solve(ours.covariance, correlation(bfi))
    assert np.trace(ratio) - np.linalg.slogdet(ratio)[1] - 25 == pytest.approx(0.6153092, abs=1e-7) == theirs[2]


@pytest.mark.parametrize("source", ["bfi", "stocks"])
def test_ising_coefficients_against_glmnet(r, bfi, source):
    x = 1.0 * (bfi > 3 if source == "bfi" else np.diff(stockdata().data[:, :60], axis=0) > 0)
    path = hg.ising_path(x, lambda_min_ratio=0.02, tol=1e-9)
    code = (
        "lapply(1:ncol(x), function(j) coef(glmnet::glmnet(x[, -j], x[, j], 'binomial', lambda = l, thresh = 1e-14)))"
    )
    for j, theirs in enumerate(r(code, x=x, l=path.lambdas)):
        ours = [[fit.intercepts[j], *np.delete(dense(fit.coef)[:, j], j)] for fit in path]
        assert_allclose(np.transpose(ours), theirs, atol=1e-4)


def test_ebic_on_glmnets_own_grids(r, bfi):
    """IsingFit's rule, written out over glmnet."""
    x = 1.0 * (bfi[:, :12] > 3)
    code = """sapply(1:ncol(x), function(j) {
      fit <- glmnet::glmnet(x[, -j], x[, j], "binomial", thresh = 1e-14)
      best <- which.min(deviance(fit) + fit$df * (log(nrow(x)) + 2 * 0.25 * log(ncol(x) - 1)))
      append(fit$beta[, best], 0, j - 1)
    })"""
    assert_allclose(
        dense(hg.select(hg.ising_path(x, tol=1e-9), "ebic", own_grids=True).best.coef), r(code, x=x), atol=1e-4
    )


def test_the_senates_graph_separates_the_parties(r):
    votes, party = r("data(s109, package = 'pscl'); list(t(s109$votes[-1, ]), s109$legis.data$party[-1])")
    graph = dense(hg.select(hg.ising_path(votes == 1, n_lambdas=20, lambda_min_ratio=0.05), "ebic").best.weights)
    republican = party == "R"
    assert (graph != 0)[republican == republican[:, None]].sum() > 0.95 * np.count_nonzero(graph) > 200


@pytest.mark.filterwarnings("ignore")
def test_the_stocks_that_scikit_learn_rejects():
    data = datasets.stocks()
    data = (data - data.mean(axis=0)) / data.std(axis=0)
    with pytest.raises(FloatingPointError):
        covariance.GraphicalLasso(0.1, max_iter=5).fit(data)
    assert glasso_residual(correlation(data), GraphicalLasso(0.1).fit(data).precision_, 0.1, False) <= 1e-5
