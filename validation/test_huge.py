"""huge, function by function. It passes against huge 1.3.5 and 1.5."""

import numpy as np
import pytest
from hdglasso.r_compat._random import stream
from numpy.testing import assert_allclose, assert_array_equal

from hdglasso import r_compat
from tests.audit import correlation, dense
from tests.problems import factor_data, r_design

DESIGNS = {
    "A": r_design(200, 30, 0.5),
    "B": r_design(30, 50, 0.6),
    "C": r_design(100, 30, 0.95),
    "D": np.random.default_rng(1).standard_normal((60, 40)) + 2 * np.random.default_rng(2).standard_normal((60, 1)),
}
GRAPHS = ("random", "hub", "cluster", "band", "scale-free")
pytestmark = pytest.mark.filterwarnings("ignore:StARS stopped")


def sound_responses(x, beta, lam, candidates):
    """Which of huge's regressions have left out no variable that belongs (fault R2)."""
    s = correlation(x)
    missed = (beta == 0) & (np.abs(s - s @ beta) > lam + 1e-4) & ~np.eye(len(s), dtype=bool)
    return ~(missed if candidates is None else missed[candidates, np.arange(len(s))]).any(axis=0)


def assert_same_path(ours, theirs, field, tolerance, x=None):
    """Edges may differ only where the entry is below the tolerance on both sides."""
    assert_allclose(ours.lambda_, theirs["lambda"], rtol=1e-13)
    for i, (here, there) in enumerate(zip(map(dense, ours[field]), theirs[field], strict=True)):
        sound = np.ones(len(here), bool) if x is None else sound_responses(x, there, ours.lambda_[i], ours.idx_mat)
        assert sound.mean() >= 0.9
        assert_allclose(here[:, sound], there[:, sound], rtol=0, atol=tolerance)
        excused = ((here != 0) != (there != 0)) & ((np.abs(here) + np.abs(there) < tolerance) | ~sound)
        assert not ((dense(ours.path[i]) != theirs["path"][i]) & ~(excused | excused.T)).any()
    assert_allclose(ours.sparsity, theirs["sparsity"], atol=0.005)
    assert set(theirs) - {"rss", "idx.mat"} <= set(ours)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("options", [{}, {"sym": "and"}, {"scr": True, "scr.num": 8}, {"lambda": [0.5, 0.2]}])
def test_mb(session, design, options):
    ours = r_compat.huge(
        DESIGNS[design], **{k.replace(".", "_") + "_" * (k == "lambda"): v for k, v in options.items()}
    )
    theirs = session.call("huge", "huge", {"x": DESIGNS[design]} | options)
    assert_same_path(ours, theirs, "beta", 3e-3, DESIGNS[design])
    assert_allclose(ours.df, theirs["df"], atol=1)


def test_mb_candidate_lists_and_covariance_input(r):
    x = DESIGNS["B"]
    ours, theirs = r_compat.huge_mb(x, scr=True), r("huge.mb(x, scr = TRUE)", x=x)
    assert_array_equal(ours.idx_mat, theirs.get("idx_mat", theirs.get("idx.mat")))
    lists = ours.idx_mat[::4]
    assert_same_path(
        r_compat.huge_mb(x, idx_mat=lists),
        r("huge.mb(x, idx.mat = matrix(as.integer(i), nrow(i)))", x=x, i=lists),
        "beta",
        3e-3,
        x,
    )
    assert_same_path(r_compat.huge_mb(np.cov(x.T)), r("huge.mb(cov(x))", x=x), "beta", 3e-3, x)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("scr", [False, True])
def test_glasso(r, design, scr):
    ours = r_compat.huge(DESIGNS[design], method="glasso", scr=scr, cov_output=True)
    theirs = r("huge(x, method = 'glasso', scr = scr, cov.output = TRUE)", x=DESIGNS[design], scr=scr)
    assert_same_path(ours, theirs, "icov", 2e-3)
    assert_allclose(list(ours.cov), theirs["cov"], atol=2e-3)
    nobody_alone = [graph.sum(axis=0).all() for graph in ours.path]
    assert_allclose(ours.loglik[nobody_alone], theirs["loglik"][nobody_alone], atol=1e-3 * (1 if design == "A" else 3))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("lambdas", [None, [0.3, 0.8, 0.5]])
def test_ct(r, design, lambdas):
    ours, theirs = (
        r_compat.huge(DESIGNS[design], lambdas, method="ct"),
        r("huge(x, l, method = 'ct')", x=DESIGNS[design], l=lambdas),
    )
    assert_array_equal([dense(graph) for graph in ours.path], theirs["path"])
    assert_allclose(ours.sparsity, theirs["sparsity"])


@pytest.mark.parametrize("arguments", [("shrinkage",), ("truncation",), ("truncation", 0.1), ("skeptic",)])
def test_npn(r, arguments):
    x = np.exp(DESIGNS["A"])
    assert_allclose(
        r_compat.huge_npn(x, *arguments),
        r("huge.npn(x, f, t)", x=x, f=arguments[0], t=[*arguments, None][1]),
        atol=1e-13,
    )


@pytest.mark.parametrize("na_last", ["keep", True, False])
def test_npn_with_ties_and_gaps(r, old_huge, na_last):
    x = np.round(DESIGNS["B"][:, :4])
    x[[3, 8], 1] = np.nan
    ranks = "z <- qnorm(apply(x, 2, rank, na.last = k) / 31); sweep(z, 2, apply(z, 2, sd, na.rm = TRUE), '/')"
    assert_allclose(
        r_compat.huge_npn(x, na_last=na_last),
        r(ranks if old_huge else "huge.npn(x, na.last = k)", x=x, k=na_last),
        atol=1e-13,
    )


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("options", [{"d": 50}, {"d": 23, "g": 3, "v": 0.5, "u": 0.2, "prob": 0.6}, {"d": 95}])
def test_the_generator_and_the_stream_after_it(r, graph, options):
    r_compat.set_seed(-12)
    ours, following = r_compat.huge_generator(40, graph=graph, **options), stream.get().uniforms(1)[0]
    theirs = r(
        "set.seed(-12); c(do.call(huge.generator, c(list(40, graph = g), o)), following = runif(1))", g=graph, o=options
    )
    assert_array_equal(dense(ours.theta), theirs["theta"])
    for name in ("sigma", "omega", "sparsity"):
        assert_allclose(ours[name], theirs[name], atol=1e-11)
    assert following == theirs.pop("following") and ours.keys() == list(theirs)


STARS_LAMBDAS = np.geomspace(0.5, 0.05, 8)


def our_stars(graph, method):
    r_compat.set_seed(2)
    x = r_compat.huge_generator(160, 25, graph).data
    r_compat.set_seed(5)
    return x, r_compat.huge_select(r_compat.huge(x, STARS_LAMBDAS, method=method), "stars", rep_num=8)


@pytest.mark.parametrize("method", ["glasso", "ct"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_stars_draws_rs_subsamples(r, method, graph):
    x, ours = our_stars(graph, method)
    code = "fit <- huge(x, l, method = m); set.seed(5); huge.select(fit, 'stars', rep.num = 8)"
    theirs = r(code, x=x, l=STARS_LAMBDAS, m=method)
    assert (ours.opt_index + 1, ours.opt_lambda) == (theirs["opt.index"], theirs["opt.lambda"])
    assert_array_equal(dense(ours.refit), theirs["refit"])
    # An entry at the very edge of entering may differ in one subsample.
    gaps = np.abs(np.array([dense(merged) for merged in ours.merge]) - theirs["merge"])
    assert gaps.max() <= 1 / 8 and np.count_nonzero(gaps) <= 8
    assert_allclose(ours.variability, theirs["variability"], atol=3e-3)


@pytest.mark.parametrize("graph", GRAPHS)
def test_stars_for_mb(r, graph):
    """huge's own fits miss a few edges (R2), so its subsamples are also refitted by R's exact lasso."""
    x, ours = our_stars(graph, "mb")
    theirs, exact = r(
        """
        fit <- huge(x, l); set.seed(5); chosen <- huge.select(fit, "stars", rep.num = 8)
        set.seed(5); rows <- replicate(8, sample(160, 126), simplify = FALSE)
        graph <- function(i, rho) {
          b <- glasso(cor(x[i, ]), rho, approx = TRUE, thr = 1e-10)$wi
          (b != 0 | t(b) != 0) & !diag(25)
        }
        list(chosen, lapply(l, function(rho) Reduce("+", lapply(rows, graph, rho)) / 8))
        """,
        x=x,
        l=STARS_LAMBDAS,
    )
    assert np.count_nonzero(np.array([dense(merged) for merged in ours.merge]) != exact) <= 2
    assert_allclose(ours.variability, theirs["variability"], atol=5e-3)
    tipped = (ours.variability >= 0.1) != (theirs["variability"] >= 0.1)
    assert ours.opt_index + 1 == theirs["opt.index"] or tipped.any()


@pytest.mark.parametrize("method", ["mb", "glasso", "ct"])
@pytest.mark.parametrize(("seed", "count"), [(1, 20), (9, 5), (3, 500)])
def test_ric_on_standardised_data(r, old_huge, x0, method, seed, count):
    r_compat.set_seed(seed)
    ours = r_compat.huge_select(r_compat.huge(x0, method=method), "ric", rep_num=count)
    choose = "fit <- huge(scale(x), method = m); set.seed(seed); huge.select(fit, 'ric', rep.num = k)"
    theirs = r(choose, x=x0, m=method, seed=seed, k=count)
    if old_huge:
        assert ours.opt_lambda == pytest.approx(theirs["opt.lambda"], rel=1e-12)
        assert_array_equal(dense(ours.refit), theirs["refit"])
    else:  # H3b: huge 1.5 looks at half of the pairs, so only a single rotation can be pieced together
        r_compat.set_seed(seed)
        halves = [r(choose, x=x, m=method, seed=seed, k=1)["opt.lambda"] for x in (x0, x0[:, ::-1])]
        assert r_compat.huge_select(ours, "ric", rep_num=1).opt_lambda == pytest.approx(max(halves), rel=1e-12)


def test_ebic_where_no_variable_is_alone(r):
    x, lambdas = factor_data(150, 15, 2, 0.7), np.geomspace(0.2, 0.01, 8)
    ours = r_compat.huge_select(r_compat.huge(x, lambdas, method="glasso", cov_output=True), ebic_gamma=1)
    theirs = r("huge.select(huge(x, l, method = 'glasso', cov.output = TRUE), ebic.gamma = 1)", x=x, l=lambdas)
    assert ours.opt_index + 1 == theirs["opt.index"] and set(ours) == set(theirs)
    assert_allclose(ours.ebic_score, theirs["ebic.score"], atol=0.15)
    assert_allclose([ours.opt_icov, ours.opt_cov], [theirs["opt.icov"], theirs["opt.cov"]], atol=2e-3)


@pytest.mark.parametrize("graph", GRAPHS)
def test_roc(r, graph):
    r_compat.set_seed(4)
    sim = r_compat.huge_generator(100, 30, graph)
    path = [dense(graph) for graph in r_compat.huge(sim.data).path]
    ours, theirs = (r_compat.huge_roc(path, sim.theta), r("pdf(NULL); huge.roc(p, t)", p=path, t=dense(sim.theta)))
    for name in ("tp", "fp", "AUC"):
        assert_allclose(ours[name], theirs[name], atol=1e-14)


@pytest.mark.parametrize(
    ("kind", "method"), [("Gaussian", "score"), ("Nonparanormal", "score"), ("Nonparanormal", "wald")]
)
def test_inference(r, old_huge, kind, method):
    x = r_design(40, 6, 0.5)
    t = r_compat.glasso(correlation(x), 0.1).wi
    ours = r_compat.huge_inference(x, t, np.eye(6), 0.1, kind, method)
    theirs = r("huge.inference(x, t, diag(6), 0.1, k, m)", x=x, t=t, k=kind, m=method)
    if old_huge and kind != "Gaussian":  # H16: only the first and last variances are taken from the right place
        assert_allclose(ours.p[[0, 5], [0, 5]], theirs["p"][[0, 5], [0, 5]], atol=1e-12)
    else:
        assert_allclose(ours.p, theirs["p"], atol=1e-12)
        assert ours.error == pytest.approx(theirs["error"])
