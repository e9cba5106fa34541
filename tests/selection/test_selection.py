import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import hdglasso as hg
from hdglasso.r_compat import EBICglasso
from tests.audit import correlation, dense
from tests.problems import chain_data, factor_data, indefinite_correlation

CHAIN = chain_data(400, 20, seed=17)


@pytest.mark.parametrize(
    ("criterion", "price"), [("ebic", np.log(400) + 2 * np.log(20)), ("bic", np.log(400)), ("aic", 2)]
)
def test_information_criteria_count_lone_variables(criterion, price):
    data = chain_data(400, 20, 0.22, seed=17)
    s = correlation(data)
    for path in (hg.glasso_path(data), hg.glasso_path(cov=s, n_samples=400)):
        fits = [np.linalg.slogdet(dense(e.precision))[1] - np.vdot(s, dense(e.precision)) for e in path]
        expected = -400 * np.array(fits) + price * path.summary()["edges"]
        chosen = hg.select(path, criterion)
        assert_allclose(chosen.scores, expected)
        assert chosen.best is path[expected.argmin()] and chosen.best.n_edges > 0


def test_refit_is_the_mle_of_the_chosen_graph(frame):
    path = hg.glasso_path(frame)
    chosen = hg.select(path, "ebic", refit=True)
    edges = dense(chosen.path[chosen.index].adjacency)
    assert_array_equal(dense(chosen.best.adjacency), edges)
    kept = (edges + np.eye(8)) > 0
    assert_allclose(chosen.best.covariance().to_numpy()[kept], correlation(frame)[kept], atol=1e-8)


@pytest.mark.parametrize("splitter", [KFold(3), TimeSeriesSplit(3), GroupKFold(4)])
def test_cross_validation_standardises_inside_each_fold(splitter):
    data, groups = CHAIN[:, :6] * 50 + np.linspace(0, 200, 400)[:, None], np.arange(400) // 25
    groups = groups if isinstance(splitter, GroupKFold) else None
    lambdas, losses = [0.02, 0.4, 0.1], []
    for train, test in splitter.split(data, groups=groups):
        held_out = (data[test] - data[train].mean(axis=0)) / data[train].std(axis=0)
        fits = hg.glasso_path(data[train], lambdas=lambdas)
        losses.append([-stats.multivariate_normal(cov=fit.covariance()).logpdf(held_out).mean() for fit in fits])
    chosen = hg.select(hg.glasso_path(data, lambdas=lambdas), "cv", cv=splitter, groups=groups)
    assert_allclose(chosen.scores, np.mean(losses, axis=0), rtol=1e-9)
    assert chosen.index == np.mean(losses, axis=0).argmin()


@pytest.mark.parametrize("criterion", ["cv", "stars", "ric"])
@pytest.mark.parametrize("options", [{"transform": "shrinkage"}, {"transform": "kendall"}, {"missing": "pairwise"}, {}])
@pytest.mark.parametrize("function", [hg.glasso_path, hg.neighborhood_path, hg.tiger_path])
def test_resampling_criteria_find_the_chain(function, options, criterion):
    data = CHAIN[:200, :12].copy()
    if "missing" in options:
        data[np.random.default_rng(0).random(data.shape) < 0.05] = np.nan
    path = function(np.exp(data) if "transform" in options else data, lambda_min_ratio=0.02, **options)
    best = hg.select(path, criterion, seed=0, **({"threshold": 0.25} if criterion == "stars" else {})).best
    assert dense(best.adjacency).diagonal(1).all() and best.n_edges < 60


def test_stars_warns_at_either_end():
    with pytest.warns(UserWarning, match="too short"):
        chosen = hg.select(hg.glasso_path(CHAIN, lambdas=[0.9, 0.44, 0.8, 0.45]), "stars", seed=0, n_subsamples=10)
    assert chosen.index == 1 and chosen.best.n_edges >= 19
    with pytest.warns(UserWarning, match="largest lambda"):
        assert hg.select(hg.glasso_path(CHAIN, lambdas=[0.03, 0.02]), "stars", seed=0).index == 0


def test_stars_memory_does_not_grow_with_the_subsamples():
    path, peaks = hg.threshold_path(chain_data(100, 150), lambda_min_ratio=0.02), []
    hg.select(path, "stars", seed=0, n_subsamples=10, n_jobs=1)  # a first call's imports would count as memory
    for count in (10, 100):
        tracemalloc.start()
        hg.select(path, "stars", seed=0, n_subsamples=count, n_jobs=1, progress=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_column_that_a_subsample_leaves_constant_is_alone_there():
    data = np.column_stack([CHAIN[:60, :8], np.arange(60) == 0])
    assert np.isfinite(hg.select(hg.glasso_path(data), "stars", seed=0, threshold=0.2).scores).all()


def test_ric_does_not_depend_on_units():
    one, other = (hg.select(hg.neighborhood_path(x), "ric", seed=1).best for x in (CHAIN, 10 * CHAIN + 5))
    assert one.lam == pytest.approx(other.lam) and (one.adjacency != other.adjacency).nnz == 0


@pytest.mark.parametrize("criterion", ["cv", "stars", "ric"])
def test_jobs_and_backends_change_no_bit(criterion):
    path = hg.glasso_path(factor_data(300, 140, noise=3), n_lambdas=5, lambda_min_ratio=0.2)

    def scores(**options):
        return hg.select(path, criterion, seed=3, **options).scores.tobytes()

    with joblib.parallel_config(backend="loky", n_jobs=2):
        in_processes = scores()
    assert scores(n_jobs=1) == scores(n_jobs=3) == scores() == in_processes


def test_the_callers_data_may_change_afterwards():
    data = CHAIN.copy()
    path = hg.glasso_path(data)
    before = hg.select(path, "cv", seed=0).scores
    data[:] = 0
    assert_array_equal(hg.select(path, "cv", seed=0).scores, before)


@pytest.mark.parametrize(
    ("path", "criterion", "options", "message"),
    [
        (hg.glasso_path(cov=np.eye(3)), "ebic", {}, "n_samples"),
        (hg.glasso_path(cov=np.eye(3), n_samples=9), "stars", {}, "needs the samples"),
        (hg.neighborhood_path(CHAIN), "bic", {}, "needs a likelihood"),
        (hg.threshold_path(CHAIN), "cv", {}, "needs a model"),
        (hg.glasso_path(CHAIN), "gic", {}, "criterion must be one of"),
        (hg.glasso_path(CHAIN), "stars", {"gamma": 1}, "no option 'gamma'"),
        (hg.glasso_path(CHAIN), "stars", {"subsample_ratio": 1}, "subsample_ratio"),
        (hg.glasso_path(CHAIN), "cv", {"groups": [1, 2]}, "groups has 2"),
    ],
)
def test_selection_errors(path, criterion, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hg.select(path, criterion, **options)


def test_ebicglasso_on_an_indefinite_matrix():
    with pytest.raises(ValueError, match="not positive definite"):
        EBICglasso(indefinite_correlation(), 60)
    with pytest.warns(UserWarning, match="grid ends"):
        network = EBICglasso(indefinite_correlation(), 60, checkPD=False, nlambda=12, verbose=False)
    assert np.linalg.eigvalsh(np.eye(25) - network)[0] > 0 and network.any()


def test_cross_validation_on_noise_is_not_misled_by_units_or_copied_rows():
    noise = np.random.default_rng(0).standard_normal((60, 10))
    scores = [hg.select(hg.glasso_path(noise * unit), "cv", seed=0).scores for unit in (1, 1e-170, 1e170)]
    assert_allclose(scores[1:], [scores[0]] * 2)
    edges = hg.bootstrap_edges(hg.glasso_path(noise), "cv", cv=KFold(5).split(noise), n_resamples=30, seed=0)
    assert edges["frequency"].sum() < 10
