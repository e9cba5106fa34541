"""Bridges, communities and their stability, and the caller's own statistics, in every analysis."""

import igraph
import networkx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso._graph.communities import communities, from_the_largest
from hdglasso._graph.dimensions import replication_of
from hdglasso._graph.graph import Graph
from tests.audit import dense

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def traits(n, sizes, seed=0, correlation=0.3):
    rng = np.random.default_rng(seed)
    scores = correlation**0.5 * rng.normal(size=(n, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(n, len(sizes)))
    items = scores.repeat(sizes, axis=1) * rng.uniform(0.7, 1.2, sum(sizes)) + rng.normal(size=(n, sum(sizes)))
    return pd.DataFrame(items, columns=[f"{'ABCDE'[k]}{j}" for k, size in enumerate(sizes) for j in range(size)])


DATA = traits(500, [5, 4, 3]).assign(A0=lambda table: -table["A0"])
SCALES = [label[0] for label in DATA]
PATH = hg.glasso_path(DATA, n_lambdas=20)
CHOSEN = hg.select(PATH, "ebic")
BEST = CHOSEN.best
ACROSS = dense(BEST.weights) * np.not_equal.outer(SCALES, SCALES)
MEMBERS = {scale: [label for label in DATA if label[0] == scale] for scale in "ABC"}


@pytest.mark.parametrize(
    "given", [SCALES, dict(zip(DATA, SCALES)), MEMBERS, pd.Series(SCALES, DATA.columns)[::-1], "scale"]
)
def test_bridges_sum_the_edges_that_leave_a_community(given):
    nodes = BEST.with_attributes({"scale": dict(zip(DATA, SCALES))}).nodes(communities=given)
    assert nodes["community"].tolist() == SCALES
    assert_allclose(nodes["bridge_strength"], np.abs(ACROSS).sum(axis=0))
    assert_allclose(nodes["bridge_expected_influence"], ACROSS.sum(axis=0))


def test_found_communities_and_nodes_in_none():
    assert "bridge_strength" not in BEST.nodes()
    for method in ("louvain", "walktrap"):
        assert_allclose(BEST.nodes(communities=method)["bridge_strength"], np.abs(ACROSS).sum(axis=0))
    bridges = BEST.nodes(communities={"A": MEMBERS["A"], "B": MEMBERS["B"]})["bridge_strength"]
    assert_allclose(bridges[:9], np.abs(ACROSS[:9, :9]).sum(axis=0))
    assert bridges[9:].isna().all()
    with pytest.raises(ValueError, match="neither a method nor an attribute"):
        BEST.nodes(communities="spinglass")
    with pytest.raises(ValueError, match="communities has 2 entries for 12 variables"):
        BEST.nodes(communities=[0, 1])


def graph_of_blocks(seed, p):
    rng = np.random.default_rng(seed)
    blocks = rng.integers(rng.integers(1, 6), size=p)
    chances = np.where(blocks[:, None] == blocks, rng.uniform(0.1, 0.9), rng.uniform(0, 0.15))
    return Graph.of_dense((rng.random((p, p)) < chances) * rng.normal(size=(p, p)))


@given(st.integers(0, 10**6), st.integers(1, 120))
def test_louvain_is_that_of_networkx(seed, p):
    graph = graph_of_blocks(seed, p)
    theirs = np.zeros(p, int)
    found = networkx.community.louvain_communities(networkx.from_scipy_sparse_array(abs(graph.to_scipy())), seed=0)
    for number, members in enumerate(found):
        theirs[list(members)] = number
    assert_array_equal(communities(graph), from_the_largest(theirs))


@given(st.integers(0, 10**6), st.integers(2, 60))
def test_walktrap_is_igraphs(seed, p):
    graph = graph_of_blocks(seed, p)
    if not graph.n_edges:
        assert_array_equal(communities(graph, "walktrap"), np.arange(p))
        return
    theirs = igraph.Graph(p, list(zip(graph.sources.tolist(), graph.targets.tolist())))
    found = theirs.community_walktrap(np.abs(graph.weights).tolist()).as_clustering().membership
    assert_array_equal(communities(graph, "walktrap"), from_the_largest(np.array(found)))


def cliques(*groups):
    matrix = np.zeros((8, 8))
    for group in groups:
        matrix[np.ix_(group, group)] = 1
    return Graph.of_dense(matrix)


def test_communities_are_matched_whatever_their_order():
    first = cliques([0, 1, 2, 3], [4, 5, 6])
    others = [cliques([0, 1, 2], [3, 4, 5, 6, 7]), cliques(range(7)), cliques([0, 1, 2], [4, 5]), cliques(), first]
    found = replication_of([first, *others], "walktrap", None)
    assert found.communities.tolist() == [0, 0, 0, 0, 1, 1, 1, 2]
    assert found.n_dimensions.tolist() == [2, 1, 2, 0, 2]
    kept = ["".join(str(int(each)) for each in row) for row in found.is_kept]
    assert kept == ["11101110", "11110001", "11101101", "00000001", "11111111"]


@pytest.mark.parametrize("criterion", ["fdr", "ebic"])
@pytest.mark.parametrize("sizes", [[10], [20], [5, 5], [20, 5, 3], [5, 4, 3]])
def test_the_bootstrap_finds_the_number_of_traits(criterion, sizes):
    resampled = hg.bootstrap(hg.glasso_path(traits(600, sizes)), criterion, n_resamples=40, seed=0)
    table = resampled.communities()
    assert table["community"].tolist() == np.arange(len(sizes)).repeat(sizes).tolist()
    assert (table["stability"] >= table["consistency"]).all() and table["stability"].min() > 0.8
    assert resampled.dimensions()[len(sizes)] > 0.8 and resampled.dimensions().sum() == pytest.approx(1)


@pytest.mark.parametrize("fit", [hg.ising_path, hg.mixed_path])
@pytest.mark.parametrize("sizes", [[14], [7, 6]])
def test_the_bootstrap_finds_the_number_of_traits_behind_symptoms(fit, sizes):
    resampled = hg.bootstrap(fit(traits(800, sizes) > 0.3), n_resamples=10, seed=0)
    assert resampled.dimensions().idxmax() == resampled.communities()["community"].nunique() == len(sizes)


def test_a_study_of_one_scale_has_one_community_and_no_bridges():
    tables = hg.run_study(hg.find_graph(traits(500, [20])), bootstrap=10, seed=0).tables
    assert set(tables["nodes"]["community"]) == set(tables["communities"]["community"]) == {0}
    assert "bridge_strength" not in tables["nodes"]


def test_communities_that_cannot_be_meant():
    with pytest.raises(ValueError, match="communities has no entry for column 'A0'"):
        BEST.nodes(communities=pd.Series(SCALES, ["a0", *DATA.columns[1:]]))
    with pytest.raises(TypeError, match="communities must have an entry for each variable"):
        BEST.nodes(communities=5)
    with pytest.raises(ValueError, match="neither a method nor an attribute"):
        hg.case_dropping(CHOSEN, statistics=["strength"], communities="nonsense")
    assert BEST.nodes(communities=pd.Series(SCALES))["community"].tolist() == SCALES


@pytest.mark.parametrize("flags", [{"A0": True, "A1": False}, pd.Series({"A0": True, "A1": False})])
def test_reverse_takes_no_flags(flags):
    with pytest.raises(TypeError, match="must list the labels"):
        hg.find_graph(DATA, reverse=flags)


def test_a_statistic_that_is_sometimes_undefined():
    with pytest.warns(UserWarning, match=r"'statistic' is NaN in \d+ of 11 graphs"):
        hg.bootstrap(CHOSEN, n_resamples=10, statistics=lambda fit: [1, np.nan][fit.n_edges % 2], seed=0)


def test_an_item_between_two_traits_is_unstable():
    data = traits(300, [5, 5])
    data["both"] = (data.mean(axis=1) + np.random.default_rng(1).normal(0, 0.8, 300)).to_numpy()
    stability = hg.bootstrap(hg.glasso_path(data), "ebic", n_resamples=60, seed=0).communities("walktrap")["stability"]
    assert stability.idxmin() == "both" and stability["both"] < 0.9


def by_nodes(name):
    return lambda fit: fit.nodes(communities=SCALES)[name]


@pytest.mark.parametrize("name", ["bridge_strength", "bridge_expected_influence", "predictability"])
def test_every_analysis_has_the_measure_of_each_of_its_graphs(name):
    """The caller's function is called on whole estimates, while the built-in measures come from stacks and tables."""
    both = [{"communities": SCALES, "seed": 0, "statistics": each} for each in ([name], {"own": by_nodes(name)})]
    built_in, own = (hg.bootstrap(CHOSEN, n_resamples=20, **each) for each in both)
    assert_allclose(built_in.draws(name), own.draws("own"), atol=1e-4)
    assert_allclose(built_in.nodes(name)[name], by_nodes(name)(BEST))
    assert len(built_in.differences(name)) == 66
    built_in, own = (hg.case_dropping(CHOSEN, n_resamples=20, **each) for each in both)
    assert_allclose(built_in.correlations[name], own.correlations["own"], atol=1e-3)
    built_in, own = (hg.compare_networks(CHOSEN, [0, 1] * 250, n_permutations=10, **each) for each in both)
    assert_allclose(built_in.nodes(name).sort_index(), own.statistic("own").sort_index(), atol=1e-4)


def test_communities_may_be_given_afterwards():
    resampled = hg.bootstrap(CHOSEN, n_resamples=10, seed=0)
    assert_allclose(resampled.nodes("bridge_strength", communities=MEMBERS), resampled.nodes("bridge_strength"))
    assert (resampled.draws("bridge_strength", communities=[0] * 12) == 0).all(axis=None)
    assert "bridge_strength" in hg.case_dropping(CHOSEN, n_resamples=10, communities=SCALES).coefficients


def density(fit):
    return fit.density


def test_a_statistic_may_be_a_number_or_named_numbers(tmp_path):
    functions = [density, lambda fit: {"edges": fit.n_edges, "lambda": fit.lam}]
    hg.bootstrap(CHOSEN, n_resamples=10, statistics=functions, seed=0, n_jobs=2).save(tmp_path / "saved")
    resampled = hg.load(tmp_path / "saved")
    assert resampled.statistic("density").loc["density", "density"] == BEST.density
    assert_allclose(resampled.draws("statistic")["edges"], (resampled.draws() != 0).sum(axis=1))
    test = hg.compare_networks(CHOSEN, [0, 1] * 250, n_permutations=9, statistics=density, seed=0)
    assert test.statistic("density")["difference"].item() == np.ptp([fit.density for fit in test.estimates.values()])


@pytest.mark.parametrize(
    ("statistics", "error", "message"),
    [
        ({"strength": density}, ValueError, "another one called 'strength'"),
        ([3], TypeError, "names, or functions"),
        (lambda fit: "many", TypeError, "must give a number"),
        (lambda fit: fit.edges()["weight"], ValueError, "the same entries for every graph"),
    ],
)
def test_a_statistic_that_cannot_serve(statistics, error, message):
    with pytest.raises(error, match=message):
        hg.bootstrap(CHOSEN, n_resamples=10, statistics=statistics, seed=0)


def test_case_dropping_needs_several_numbers():
    with pytest.raises(ValueError, match="'density' must give at least 3"):
        hg.case_dropping(CHOSEN, statistics=density)
    with pytest.raises(ValueError, match="has no predictability"):
        hg.case_dropping(hg.threshold_path(DATA, lambdas=0.2), None, statistics="predictability")


def test_the_study_reports_them(tmp_path):
    counts = {"bootstrap": 10, "case_dropping": 10, "n_permutations": 5}
    path = hg.glasso_path(DATA, reverse="A0")
    study = hg.run_study(path, compare=[0, 1] * 250, node_groups=MEMBERS, communities="walktrap", seed=0, **counts)
    names = ["bridge_strength", "bridge_expected_influence", "predictability"]
    assert_allclose(study.tables["nodes"][names], study.best.nodes(communities=SCALES)[names])
    for table in ("bootstrap_nodes", "comparison_measures"):
        assert set(names) <= set(study.tables[table]["statistic"])
    assert set(names) <= set(study.case_dropping.coefficients.index)
    study.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in ("reverse-keyed: A0", "by walktrap", "Jones et al.", 'id="communities-table"', 'id="measures"'):
        assert words in page
