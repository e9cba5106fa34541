"""Ising graphs with covariates, subjects and weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import hdglasso as hg
from tests.audit import dense, designed_logistic_residual
from tests.properties import assert_certified

pytestmark = pytest.mark.filterwarnings("ignore:.*(chose|empty|no edge)")
P = 6


def study(persons=60, each=10, *, by_person=1.0, by_age=1.0, coupling=1.5, seed=0):
    """Only the first two items are coupled. The persons' rows are interleaved."""
    rng = np.random.default_rng(seed)
    subjects = np.tile(np.arange(persons), each)
    age = rng.normal(size=len(subjects))
    levels = by_person * rng.normal(size=persons)[subjects] + by_age * age
    x = (rng.random((len(levels), P)) < expit(levels)[:, None]).astype(float)
    own = levels - coupling / 2
    x[:, 0] = rng.random(len(x)) < expit(own + np.logaddexp(0, own + coupling) - np.logaddexp(0, own))
    x[:, 1] = rng.random(len(x)) < expit(own + coupling * x[:, 0])
    return x, {"covariates": age[:, None], "subjects": subjects, "sample_weight": rng.integers(1, 4, len(x))}


X, DESIGN = study()


def only(*names):
    return {name: DESIGN[name] for name in names}


def pairs_of(estimate):
    return estimate.edges()[["source", "target"]].to_numpy().tolist()


@pytest.mark.parametrize("names", [(), ("covariates",), ("subjects",), ("covariates", "subjects")])
def test_whole_weights_equal_repeated_rows(names):
    rows = np.repeat(np.arange(len(X)), DESIGN["sample_weight"])
    weighted = hg.ising_path(X, tol=1e-9, **only(*names, "sample_weight"))
    repeated = hg.ising_path(X[rows], tol=1e-9, **{name: DESIGN[name][rows] for name in names})
    assert_allclose(weighted.lambdas, repeated.lambdas, rtol=1e-7)
    assert weighted[0].coef.nnz == 0 < weighted[1].coef.nnz
    assert_allclose(dense(weighted[-1].coef), dense(repeated[-1].coef), atol=1e-6)
    assert_allclose(weighted[-1].intercepts, repeated[-1].intercepts, atol=1e-6)


def test_the_default_fit_is_the_weighted_regression_with_the_covariates():
    x, design = study(by_person=0)
    del design["subjects"]
    best = hg.select(hg.ising_path(x, lambdas=1, **design)).best
    assert pairs_of(best) == [[0, 1]] and best.converged
    assert designed_logistic_residual(x[:, :2], hg.select(hg.ising_path(x[:, :2], **design)).best, **design) < 1e-7
    oracle = LogisticRegression(C=1e12, tol=1e-10)
    oracle.fit(np.column_stack([x[:, 1], design["covariates"]]), x[:, 0], design["sample_weight"])
    assert_allclose([best.coef[1, 0], best.covariate_coef[0, 0]], oracle.coef_[0], rtol=1e-4)


def test_two_rows_each_give_the_conditional_estimate():
    x, design = study(1500, 2, by_age=0)
    best = hg.select(hg.ising_path(x[:, :2], lambdas=1, subjects=design["subjects"])).best
    changes = (x[:1500, 0] - x[1500:, 0]) * (x[:1500, 1] - x[1500:, 1])
    assert best.weights[0, 1] == pytest.approx(np.log((changes > 0).sum() / (changes < 0).sum()))
    assert np.isnan(best.intercepts).all() and best.converged


@pytest.mark.parametrize("criterion", ["fdr", "ebic", "cv", "stars"])
def test_every_criterion_follows_the_design(criterion):
    selection = hg.select(hg.ising_path(X, n_lambdas=5, **DESIGN), criterion, seed=0, n_jobs=1)
    assert [0, 1] in pairs_of(selection.best)
    assert selection.best.n_edges <= (6 if criterion == "cv" else 2) < hg.select(hg.ising_path(X)).best.n_edges
    assert selection.noise_edges <= 2


def test_subjects_who_never_vary_change_nothing():
    subjects = np.append(DESIGN["subjects"], [100, 101, 101, 102, 102])
    x = np.vstack([X, np.repeat([[1], [0], [0], [1], [1]], P, axis=1)])
    with_them = hg.select(hg.ising_path(x, lambdas=1, subjects=subjects)).best
    without = hg.select(hg.ising_path(X, lambdas=1, **only("subjects"))).best
    assert_allclose(dense(with_them.weights), dense(without.weights), atol=1e-8)


def test_pooled_rows_keep_the_plain_fit_and_count_for_fewer():
    x = np.repeat(np.random.default_rng(0).random((100, 10)) < 0.5, 8, axis=0)
    order = np.random.default_rng(1).permutation(len(x))
    plain = hg.ising_path(x[order], lambdas=0.05)
    pooled = hg.ising_path(x[order], lambdas=0.05, subjects=order // 8, variation="pooled")
    assert_array_equal(dense(pooled[0].coef), dense(plain[0].coef))
    selection = hg.select(pooled)
    assert selection.best.n_edges <= 1 < hg.select(plain).best.n_edges
    assert selection.details["effective_n"] == pytest.approx(100, rel=0.2)


def test_a_continued_path_is_certified_for_any_number_of_threads():
    paths = [hg.ising_path(X, n_lambdas=3, lambda_min_ratio=0.8, n_threads=n, **DESIGN) for n in (1, 3)]
    continued = [hg.select(path, "aic").path for path in paths]
    assert len(continued[0]) > 3
    assert_certified(continued[0][-1], designed_logistic_residual(X, continued[0][-1], **DESIGN))
    assert_array_equal(*(dense(path[-1].coef) for path in continued))
    assert_array_equal(*(hg.select(path).scores for path in paths))


def test_named_columns_are_resampled_and_saved(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(age=DESIGN["covariates"], person=DESIGN["subjects"])
    frame.loc[3, "a"] = frame.loc[5, "age"] = np.nan
    selection = hg.select(hg.ising_path(frame, covariates="age", subjects="person", missing="complete"))
    assert hg.bootstrap(selection, n_resamples=5, seed=0, n_jobs=1).edges().loc[0, "source"] == "a"
    selection.save(tmp_path / "a.npz", data=True)
    loaded = hg.load(tmp_path / "a.npz")
    assert_array_equal(loaded.best.covariate_coef, selection.best.covariate_coef)
    assert_array_equal(hg.select(loaded.path).scores, selection.scores)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"subjects": DESIGN["subjects"], "variation": "between"}, "needs a Gaussian model.*pooled"),
        ({"subjects": X[:, 2]}, "does not vary within subjects in column 2.*pooled"),
        ({"subjects": np.arange(len(X))}, "has one row"),
        ({"covariates": 3 * X[:, 2]}, "covariates determine column 2"),
        ({"sample_weight": -np.ones(len(X))}, "not negative"),
    ],
)
def test_designs_that_leave_nothing_are_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        hg.ising_path(X, **keywords)
