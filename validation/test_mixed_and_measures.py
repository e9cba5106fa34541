"""Mixed regressions beside glmnet's, and the measures of the nodes beside igraph and the values recorded for bfi."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso._graph.communities import from_the_largest
from tests import audit
from tests.mixed import clinical_tree, markov_field

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GLMNET = """
fit <- glmnet::glmnet(x, y, family = family, lambda = lambda * c(4, 2, 1), thresh = 1e-15, maxit = 1e7)
drop(predict(fit, x, s = lambda, type = "response"))
"""
REVERSED = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]


@pytest.mark.parametrize("make", [markov_field, clinical_tree])
def test_each_regression_is_glmnets(session, make):
    """By the fitted means, since the coefficients of a full set of indicators need not be unique."""
    table, kinds, _ = make(500, 9)
    lam = 0.02
    fit = hg.mixed_path(table, kinds=kinds, lambdas=lam, tol=1e-9)[0]
    raw, kind_of_terms, owners = audit._mixed_terms(table, fit)
    x = (raw - fit.means[owners]) / fit.scales[owners]
    ours = audit._mixed_means(x @ audit.dense(fit.coef) + fit.intercepts, kind_of_terms, owners)
    for j, kind in enumerate(fit.variables()["kind"]):
        own = owners == j
        family = {"continuous": "gaussian", "count": "poisson", "binary": "binomial"}.get(kind, "multinomial")
        y = np.squeeze((x if kind == "continuous" else raw)[:, own])
        theirs = session.run(
            GLMNET, x=raw[:, ~own], y=y, family=family, **{"lambda": lam * y.std() ** (kind == "count")}
        )
        assert_allclose(np.squeeze(ours[:, own]), theirs, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def items(session):
    values, names = session.run("data(bfi, package = 'psych'); list(na.omit(bfi[1:25]), names(bfi)[1:25])")
    return pd.DataFrame(values, columns=names)


def as_qgraph(items, ratio=0.01, **options):
    path = hg.glasso_path(items, penalize_diagonal=False, n_lambdas=100, lambda_min_ratio=ratio, **options)
    return hg.select(path[:], "ebic")


def test_the_bridges_and_the_predictability_of_bfi(items):
    """networktools 1.6.0 gave the bridges, on qgraph's network."""
    best = as_qgraph(items).best
    assert best.n_edges == 158
    nodes = best.nodes(communities=[item[0] for item in items])
    bridges = nodes.loc[["A1", "E3", "N4"], ["bridge_strength", "bridge_expected_influence"]]
    assert_allclose(bridges, [[0.2999, 0.1984], [0.6359, 0.6359], [0.5767, 0.3199]], atol=2e-4)
    found = [*nodes.loc[["A1", "N1", "O5"], "predictability"], nodes["predictability"].mean()]
    assert_allclose(found, [0.1749, 0.5809, 0.2155, 0.3503], atol=1e-4)


def test_keying_gives_an_item_its_influence(items):
    def influence(table, **options):
        return as_qgraph(table, transform="polychoric", **options).best.nodes()["expected_influence"]

    keyed = influence(items, reverse=REVERSED)
    assert influence(items)["E1"] == pytest.approx(-0.02, abs=0.01) and keyed["E1"] > 0.5
    assert_allclose(keyed, influence(items.assign(**{name: 7 - items[name] for name in REVERSED})), atol=1e-4)


def test_walktrap_finds_the_five_traits_as_igraph_does(session, items):
    chosen = as_qgraph(items, 0.1, transform="polychoric")
    assert chosen.best.n_edges == 115
    for fit, method in ((chosen, "walktrap"), (hg.find_graph(items), "louvain")):
        resampled = hg.bootstrap(fit, n_resamples=100, seed=0)
        table = resampled.communities(method)
        assert_array_equal(table["community"], np.arange(5).repeat(5))
        assert resampled.dimensions(method).idxmax() == 5 and table["stability"].median() > 0.9
    walktrap = """
    graph <- igraph::graph_from_adjacency_matrix(abs(w), "undirected", weighted = TRUE)
    as.numeric(igraph::membership(igraph::cluster_walktrap(graph)))
    """
    for fit in (chosen.best, hg.find_graph(items), *hg.glasso_path(items)[1:]):
        theirs = session.run(walktrap, w=audit.dense(fit.weights))
        assert_array_equal(fit.nodes(communities="walktrap")["community"], from_the_largest(theirs))
