"""The rows of the wide table. A function takes the `Inputs`, and R code sees the variables of `R_INPUTS`."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import networkx
import numpy as np
import pandas as pd
from scipy import stats
from sklearn import covariance as sk_covariance
from sklearn import decomposition

import hdglasso as hg
from hdglasso import coding, covariance, estimators, plots, r_compat
from validation.benchmarks.wide.inputs import ATOMS, FACTORS, LAMBDA, RESAMPLES
from validation.benchmarks.wide.runners import Python, R

Work = Callable | R | Python


class Peer(NamedTuple):
    name: str
    work: Work


class Row(NamedTuple):
    interface: str
    feature: str  # starts with its public name
    work: Work
    peer: Peer


def in_r(code):
    return Peer(f"`{code.partition('(')[0]}`", R(code))


def _pyplot():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    return pyplot


def drawn(plot):
    """The work of making a figure and saving it as a PNG."""

    def work(d):
        pyplot = _pyplot()
        figure = plot(d)
        figure.savefig(io.BytesIO(), format="png")
        pyplot.close(figure)

    return work


def _networkx_figure(d):
    figure, ax = _pyplot().subplots(figsize=(8.6, 6.6))
    networkx.draw(d.network, ax=ax, with_labels=d.size.p < 100)
    return figure


def _empty_figure(_d):
    return _pyplot().subplots(layout="constrained")[0]


def _gram_and_inverse(d):
    return np.linalg.inv(d.x.T @ d.x)


def _repeated(work):
    return lambda d: [work(d) for _ in range(RESAMPLES)]


GRAM = Peer("one X'X", lambda d: d.x.T @ d.x)
INVERSE = Peer("X'X and its inverse", _gram_and_inverse)
SVD = Peer("one SVD", lambda d: np.linalg.svd(d.x, full_matrices=False))
PATH = Peer("our `glasso_path`", lambda d: hg.glasso_path(d.x))
ITEM_PATH = Peer("our `glasso_path`", lambda d: hg.glasso_path(d.items))
ITEM_GRAMS = Peer(f"{RESAMPLES} X'X", _repeated(lambda d: d.items.T @ d.items))
GRAMS = Peer(f"{RESAMPLES} X'X", _repeated(GRAM.work))
FIGURE = Peer("an empty figure", drawn(_empty_figure))
NETWORK = Peer("`networkx.draw`", drawn(_networkx_figure))
ITEM_SVD = Peer("one SVD", lambda d: np.linalg.svd(d.items, full_matrices=False))
DICTIONARY = Peer(
    "`MiniBatchDictionaryLearning`",
    lambda d: decomposition.MiniBatchDictionaryLearning(ATOMS, alpha=LAMBDA, max_iter=2, random_state=0).fit(d.items),
)
GLMNET = Peer(
    "`glmnet` for each",
    R('for (j in 1:ncol(items)) glmnet::glmnet(1 * (items[, -j] > 0), items[, j] > 0, "binomial", nlambda = 10)'),
)
NUMPY = Peer("importing NumPy", Python("-c 'import numpy'"))
READING = Peer("a process of `read_csv`", Python("-c 'import pandas, sys; pandas.read_csv(sys.argv[1])' {csv}"))

# The calls that R's packages and ours share, by our r_compat's name: the package, and the call in R and in Python.
SHARED_WITH_R = {
    "glasso": ("glasso", "glasso(s, rho)", lambda d: r_compat.glasso(d.s, LAMBDA)),
    "glassopath": ("glasso", "glassopath(s, rho * 1:3)", lambda d: r_compat.glassopath(d.s, LAMBDA * np.arange(1, 4))),
    "EBICglasso": (
        "qgraph",
        "EBICglasso(cor(items), n)",
        lambda d: r_compat.EBICglasso(np.corrcoef(d.items.T), d.size.n),
    ),
    "huge": ("huge", "huge(x)", lambda d: r_compat.huge(d.x)),
    "huge_mb": ("huge", "huge.mb(x)", lambda d: r_compat.huge_mb(d.x)),
    "huge_glasso": ("huge", "huge.glasso(x)", lambda d: r_compat.huge_glasso(d.x)),
    "huge_ct": ("huge", "huge.ct(x)", lambda d: r_compat.huge_ct(d.x)),
    "huge_tiger": ("huge", "huge.tiger(items)", lambda d: r_compat.huge_tiger(d.items)),
    "huge_npn": ("huge", "huge.npn(x)", lambda d: r_compat.huge_npn(d.x)),
    "huge_select": ("huge", "huge.select(fit)", lambda d: r_compat.huge_select(d.huge)),
    "huge_generator": ("huge", "huge.generator(n, p)", lambda d: r_compat.huge_generator(d.size.n, d.size.p)),
    "huge_roc": ("huge", "huge.roc(fit$path, graph)", lambda d: r_compat.huge_roc(d.huge.path, d.fit.adjacency)),
    "huge_inference": (
        "huge",
        "huge.inference(x, precision, graph)",
        lambda d: r_compat.huge_inference(d.x, d.fit.precision.toarray(), d.fit.adjacency.toarray()),
    ),
    "huge_plot": ("huge", "huge.plot(graph)", drawn(lambda d: r_compat.huge_plot(d.fit.adjacency))),
}
OF_R = {name: in_r(f"{package}::{call}") for name, (package, call, _) in SHARED_WITH_R.items()}
# R's own glassopath can hang.
OF_R["glassopath"] = Peer("three `glasso::glasso`", R("for (k in 1:3) glasso::glasso(s, rho * k)"))

MODELS = [
    ("find_graph", lambda d: hg.find_graph(d.x), INVERSE),
    ("find_graph, from S", lambda d: hg.find_graph(cov=d.s, n_samples=d.size.n), INVERSE),
    (
        "find_graph, with gaps",
        lambda d: hg.find_graph(d.gappy, missing="pairwise"),
        Peer("pandas' `corr`", lambda d: pd.DataFrame(d.gappy).corr()),
    ),
    ("find_graph, with a design", lambda d: hg.find_graph(d.x, covariates=d.factors, subjects=d.subjects), INVERSE),
    ("glasso_path", PATH.work, OF_R["huge_glasso"]),
    (
        "glasso_batch",
        lambda d: hg.glasso_batch(d.windows, LAMBDA),
        Peer(f"{RESAMPLES} inverses", lambda d: np.linalg.inv(d.windows)),
    ),
    (
        "graph_mle",
        lambda d: hg.graph_mle(d.s, d.fit.adjacency),
        in_r("glasso::glasso(s, 0, zero = which(precision == 0, TRUE))"),
    ),
    ("neighborhood_path", lambda d: hg.neighborhood_path(d.x), OF_R["huge_mb"]),
    ("tiger_path", lambda d: hg.tiger_path(d.items), OF_R["huge_tiger"]),
    ("threshold_path", lambda d: hg.threshold_path(d.x), OF_R["huge_ct"]),
    ("ising_path", lambda d: hg.ising_path(d.items > 0), GLMNET),
    ("mixed_path", lambda d: hg.mixed_path(d.mixed), GLMNET),
    ("joint_glasso_path", lambda d: hg.joint_glasso_path(d.x, d.halves), PATH),
    ("latent_glasso_path", lambda d: hg.latent_glasso_path(d.x, rank_penalty=1), PATH),
    ("latent_glasso_path, by rank", lambda d: hg.latent_glasso_path(d.x, rank=FACTORS), PATH),
    ("var_path", lambda d: hg.var_path(d.items), ITEM_PATH),
    ("edge_tests", lambda d: hg.edge_tests(d.x), OF_R["huge_inference"]),
]

DATA = [
    ("nonparanormal", lambda d: hg.nonparanormal(d.x), Peer("`rankdata`", lambda d: stats.rankdata(d.x, axis=0))),
    (
        "polychoric",
        lambda d: hg.polychoric(d.answers),
        Peer("pandas' Spearman", lambda d: pd.DataFrame(d.answers).corr("spearman")),
    ),
    ("glasso_path, Kendall", lambda d: hg.glasso_path(d.x, transform="kendall"), PATH),
    ("glasso_path, mclr", lambda d: hg.glasso_path(d.counts, transform="mclr"), PATH),
    ("log_ratios", lambda d: hg.log_ratios(d.counts), Peer("`np.log1p`", lambda d: np.log1p(d.counts))),
    (
        "filter_variables",
        lambda d: hg.filter_variables(d.counts, most_variable=10),
        Peer("`np.var`", lambda d: d.counts.var(axis=0)),
    ),
    ("simulate", lambda d: hg.simulate(d.size.n, d.size.p, seed=0), OF_R["huge_generator"]),
]

STUDIES = [
    ("select", lambda d: hg.select(d.path), INVERSE),
    ("select, EBIC", lambda d: hg.select(d.path, "ebic"), PATH),
    ("select, RIC", lambda d: hg.select(d.path, "ric", seed=0), GRAMS),
    ("select, StARS", lambda d: hg.select(d.path, "stars", seed=0), GRAMS),
    ("select, cross-validation", lambda d: hg.select(d.path, "cv", seed=0), PATH),
    ("bootstrap", lambda d: hg.bootstrap(d.item_path, n_resamples=RESAMPLES, seed=0), ITEM_GRAMS),
    ("bootstrap_edges", lambda d: hg.bootstrap_edges(d.item_path, n_resamples=RESAMPLES, seed=0), ITEM_GRAMS),
    ("case_dropping", lambda d: hg.case_dropping(d.item_path, n_resamples=RESAMPLES, seed=0), ITEM_GRAMS),
    (
        "compare_networks",
        lambda d: hg.compare_networks(d.item_path, d.halves, n_permutations=RESAMPLES, seed=0),
        ITEM_GRAMS,
    ),
    ("run_study", lambda d: hg.run_study(d.item_path, bootstrap=RESAMPLES, seed=0), ITEM_GRAMS),
    ("Study.report", lambda d: replace(d.study).report(d.file("report.html")), FIGURE),
]

RESULTS = [
    (
        "Estimate.edges",
        lambda d: d.fit.edges(),
        Peer("`to_pandas_edgelist`", lambda d: networkx.to_pandas_edgelist(d.network)),
    ),
    (
        "Estimate.nodes",
        lambda d: d.fit.nodes(),
        Peer("networkx's betweenness", lambda d: networkx.betweenness_centrality(d.network, weight="weight")),
    ),
    (
        "Estimate.to_networkx",
        lambda d: d.fit.to_networkx(),
        Peer("`from_scipy_sparse_array`", lambda d: networkx.from_scipy_sparse_array(d.fit.weights)),
    ),
    ("Estimate.covariance", lambda d: d.fit.covariance(), Peer("one inverse", lambda d: np.linalg.inv(d.s))),
    ("Estimate.score", lambda d: d.fit.score(d.x), INVERSE),
    (
        "GraphPath.save",
        lambda d: d.path.save(d.file("path.npz")),
        Peer("`savez_compressed` of S", lambda d: np.savez_compressed(d.file("s.npz"), d.s)),
    ),
    ("load", lambda d: hg.load(d.saved), Peer("`np.load`", lambda d: dict(np.load(d.saved)))),
]

COVARIANCE_AND_CODING = [
    (
        "factor_covariance",
        lambda d: covariance.factor_covariance(d.x, d.factors),
        Peer("`lstsq`", lambda d: np.linalg.lstsq(d.factors, d.x, rcond=None)),
    ),
    (
        "latent_factor_covariance",
        lambda d: covariance.latent_factor_covariance(d.x, FACTORS),
        Peer("`FactorAnalysis`", lambda d: decomposition.FactorAnalysis(FACTORS).fit(d.x)),
    ),
    ("threshold_covariance", lambda d: covariance.threshold_covariance(d.x, seed=0), GRAMS),
    ("sparse_coding", lambda d: coding.sparse_coding(d.items, ATOMS, LAMBDA, seed=0), DICTIONARY),
    ("covariance_sparse_coding", lambda d: coding.covariance_sparse_coding(d.blocks, ATOMS, seed=0), ITEM_SVD),
    (
        "conditional_sparse_coding",
        lambda d: coding.conditional_sparse_coding(d.blocks[..., ::2], d.blocks[..., 1::2], ATOMS, seed=0),
        ITEM_SVD,
    ),
    ("project_nuclear_ball", lambda d: coding.project_nuclear_ball(d.x, 1), SVD),
]

FIGURES = [
    ("plot_network", lambda d: plots.plot_network(d.fit), NETWORK),
    ("plot_network, with arrows", lambda d: plots.plot_network(d.var.temporal), NETWORK),
    ("plot_networks", lambda d: plots.plot_networks([d.path[2], d.fit]), NETWORK),
    ("plot_groups", lambda d: plots.plot_groups(d.joint), NETWORK),
    ("plot_matrix", lambda d: plots.plot_matrix(d.fit), FIGURE),
    ("plot_path", lambda d: plots.plot_path(d.path), FIGURE),
    ("plot_selection", lambda d: plots.plot_selection(d.selection), NETWORK),
    ("plot_roc", lambda d: plots.plot_roc(*np.sort(stats.norm.cdf(d.x[:2]))), FIGURE),
    ("plot_centrality", lambda d: plots.plot_centrality(d.fit), FIGURE),
    ("plot_edge_intervals", lambda d: plots.plot_edge_intervals(d.study.bootstrap.edges()), FIGURE),
    ("plot_differences", lambda d: plots.plot_differences(d.study.bootstrap.differences("strength")), FIGURE),
    ("plot_case_dropping", lambda d: plots.plot_case_dropping(d.study.case_dropping), FIGURE),
    ("plot_comparison", lambda d: plots.plot_comparison(d.study.comparison), NETWORK),
    ("plot_simulation", lambda d: plots.plot_simulation(d.truth), NETWORK),
    ("plot_dictionary", lambda d: plots.plot_dictionary(d.dictionary), FIGURE),
    ("plot_factors", lambda d: plots.plot_factors(d.factor_model), FIGURE),
    ("plot_thresholding", lambda d: plots.plot_thresholding(d.thresholded), FIGURE),
]
LAYOUT = (
    "network_layout",
    lambda d: plots.network_layout(d.fit),
    Peer("`spring_layout`", lambda d: networkx.spring_layout(d.network, seed=0)),
)

THEIR_LASSO = Peer("scikit-learn's `GraphicalLasso`", lambda d: sk_covariance.GraphicalLasso(LAMBDA).fit(d.x))
ESTIMATORS = [
    (
        "graphical_lasso",
        lambda d: estimators.graphical_lasso(d.s, LAMBDA),
        Peer("scikit-learn's", lambda d: sk_covariance.graphical_lasso(d.s, LAMBDA)),
    ),
    ("GraphicalLasso", lambda d: estimators.GraphicalLasso(LAMBDA).fit(d.x), THEIR_LASSO),
    (
        "GraphicalLassoCV",
        lambda d: estimators.GraphicalLassoCV().fit(d.items),
        Peer("scikit-learn's", lambda d: sk_covariance.GraphicalLassoCV().fit(d.items)),
    ),
    ("JointGraphicalLasso", lambda d: estimators.JointGraphicalLasso(LAMBDA).fit(d.x, d.halves), THEIR_LASSO),
    ("GroupSparseCovariance", lambda d: estimators.GroupSparseCovariance(LAMBDA).fit(np.split(d.x, 2)), THEIR_LASSO),
    ("LatentGraphicalLasso", lambda d: estimators.LatentGraphicalLasso(LAMBDA).fit(d.x), THEIR_LASSO),
]

ONLY_IN_R_COMPAT = [
    (
        "cor_auto",
        lambda d: r_compat.cor_auto(d.answers[:, : d.size.n_items // 2]),
        in_r("qgraph::cor_auto(answers[, seq(ncol(answers) / 2)])"),
    )
]

# The R package's study, beside the same call in Python.
STUDY_IN_R = {
    "find_graph(x)": lambda d: hg.find_graph(d.x),
    "glasso_path(x)": PATH.work,
    "neighborhood_path(x)": lambda d: hg.neighborhood_path(d.x),
    "ising_path(items > 0)": lambda d: hg.ising_path(d.items > 0),
    "mixed_path(mixed)": lambda d: hg.mixed_path(d.mixed),
    "joint_glasso_path(x, halves)": lambda d: hg.joint_glasso_path(d.x, d.halves),
    "latent_glasso_path(x, rank_penalty = 1)": lambda d: hg.latent_glasso_path(d.x, rank_penalty=1),
    "var_path(items)": lambda d: hg.var_path(d.items),
    "edge_tests(x)": lambda d: hg.edge_tests(d.x),
    "cor_auto(answers)": lambda d: r_compat.cor_auto(d.answers),
    "filter_variables(x, most_variable = 10)": lambda d: hg.filter_variables(d.x, most_variable=10),
    "select_graph(path)": lambda d: hg.select(d.path),
    f"bootstrap(item_path, n_resamples = {RESAMPLES})": lambda d: hg.bootstrap(d.item_path, n_resamples=RESAMPLES),
    f"case_dropping(item_path, n_resamples = {RESAMPLES})": lambda d: hg.case_dropping(
        d.item_path, n_resamples=RESAMPLES
    ),
    f"compare_networks(item_path, halves, n_permutations = {RESAMPLES})": lambda d: hg.compare_networks(
        d.item_path, d.halves, n_permutations=RESAMPLES
    ),
    f"run_study(item_path, bootstrap = {RESAMPLES})": lambda d: hg.run_study(d.item_path, bootstrap=RESAMPLES).tables,
    "nodes(found)": lambda d: d.fit.nodes(),
}

COMMANDS = [
    ("--help", "--help", NUMPY),
    ("fit --help", "fit --help", NUMPY),
    (
        "demo",
        "demo",
        Peer(
            "a process of `load_wine`", Python("-c 'from sklearn.datasets import load_wine; load_wine(as_frame=True)'")
        ),
    ),
    ("fit", "fit {csv} --out {out}", READING),
    ("fit --select --report", "fit {csv} --select fdr --report --out {out}", READING),
    ("check", "check {csv} --lambdas 0.3", READING),
]

ROWS = [
    *(Row("Python", *row) for row in [*MODELS, *DATA, *STUDIES, *RESULTS, *COVARIANCE_AND_CODING, LAYOUT]),
    *(Row("Python", feature, drawn(plot), peer) for feature, plot, peer in FIGURES),
    Row("Python", "import hdglasso", Python("-c 'import hdglasso'"), NUMPY),
    *(Row("scikit-learn", *row) for row in ESTIMATORS),
    *(Row("r_compat", name, work, OF_R[name]) for name, (_, _, work) in SHARED_WITH_R.items()),
    *(Row("r_compat", *row) for row in ONLY_IN_R_COMPAT),
    *(
        Row("R", call.partition("(")[0], R(f"hdglasso::{call}"), OF_R[name])
        for name, (_, call, _) in SHARED_WITH_R.items()
    ),
    *(
        Row("R", call.partition("(")[0], R(f"hdglasso::{call}"), Peer("the same in Python", work))
        for call, work in STUDY_IN_R.items()
    ),
    *(Row("command", feature, Python(f"-m hdglasso {arguments}"), peer) for feature, arguments, peer in COMMANDS),
]
