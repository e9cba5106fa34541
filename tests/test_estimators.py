import inspect
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, covariance, exceptions
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hdglasso as hg
from hdglasso.estimators import (
    GraphicalLasso,
    GraphicalLassoCV,
    GroupSparseCovariance,
    JointGraphicalLasso,
    LatentGraphicalLasso,
    graphical_lasso,
)
from tests.audit import correlation, glasso_residual, joint_residual
from tests.problems import chain_data, factor_data

DATA = 2 * chain_data(120, 10) + 1
TIGHT = {"tol": 1e-9, "enet_tol": 1e-11, "max_iter": 2000}


@parametrize_with_checks(
    [GraphicalLasso(), GraphicalLassoCV(cv=3, n_refinements=2), LatentGraphicalLasso(), JointGraphicalLasso()]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ours", [GraphicalLasso, GraphicalLassoCV])
def test_the_parameters_are_scikit_learns(ours):
    assert ours().get_params().keys() == {*getattr(covariance, ours.__name__)().get_params(), "warm_start"}


@pytest.mark.parametrize("options", [{}, {"assume_centered": True}, {"covariance": "precomputed"}, {"alpha": 0}])
def test_the_fit_is_scikit_learns(options):
    x, options = (np.cov(DATA, rowvar=False) if "covariance" in options else DATA, {"alpha": 0.3} | TIGHT | options)
    ours, theirs = GraphicalLasso(**options).fit(x), covariance.GraphicalLasso(**options).fit(x)
    for name in ("location_", "covariance_", "precision_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    assert ours.score(DATA) == pytest.approx(theirs.score(DATA))
    assert_allclose(ours.mahalanobis(DATA), theirs.mahalanobis(DATA), rtol=1e-6)
    if options["alpha"]:
        assert_allclose(ours.costs_[-1], theirs.costs_[-1], atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alphas": [0.5, 0.02, 0.2], "cv": 3},
        {"alphas": [0.2, 0.02, 0.5, 0.2]},
        {"alphas": 6, "n_refinements": 2},
        {"cv": 30, "n_refinements": 1},
    ],
)
def test_cross_validation_is_scikit_learns(options):
    ours, theirs = (kind(**options, **TIGHT).fit(DATA) for kind in (GraphicalLassoCV, covariance.GraphicalLassoCV))
    assert ours.alpha_ == pytest.approx(theirs.alpha_)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for name, values in theirs.cv_results_.items():
        assert_allclose(ours.cv_results_[name], values, atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_input_that_scikit_learn_rejects():
    data = StandardScaler().fit_transform(factor_data(30, 60, 3, 0.2))
    with pytest.raises(FloatingPointError):
        covariance.GraphicalLasso(0.02).fit(data)
    assert glasso_residual(correlation(data), GraphicalLasso(0.02).fit(data).precision_, 0.02, False) <= 1e-5


def test_in_a_pipeline_and_a_grid_search(frame):
    search = GridSearchCV(make_pipeline(StandardScaler(), GraphicalLasso()), {"graphicallasso__alpha": [0.9, 0.05]})
    assert search.fit(frame).best_params_ == {"graphicallasso__alpha": 0.05}
    assert GraphicalLasso(0.4).fit(frame).estimate_.neighbors("a") == ["b"]


def test_the_function_is_scikit_learns():
    names = [list(inspect.signature(function).parameters) for function in (graphical_lasso, covariance.graphical_lasso)]
    assert names[0] == names[1]
    s = np.cov(DATA, rowvar=False)
    assert_allclose(graphical_lasso(s, 0.3), covariance.graphical_lasso(s, 0.3, **TIGHT), atol=1e-7)
    _, _, costs, n_iter = graphical_lasso(s, 0.3, return_costs=True, return_n_iter=True)
    assert graphical_lasso(s, 0.3, return_n_iter=True)[2] == n_iter and abs(costs[-1][1]) < 1e-4


@pytest.mark.parametrize("size", [3, 5])
def test_a_refined_grid_that_repeats_an_alpha_is_scikit_learns(size):
    options = {"alphas": size, "n_refinements": 2} | TIGHT
    ours, theirs = (kind(**options).fit(DATA) for kind in (GraphicalLassoCV, covariance.GraphicalLassoCV))
    assert_allclose(ours.cv_results_["alphas"], theirs.cv_results_["alphas"])
    assert ours.alpha_ == pytest.approx(theirs.alpha_)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 7])
def test_every_alpha_tried_is_in_the_results(size):
    results = GraphicalLassoCV(alphas=size, n_refinements=4).fit(DATA).cv_results_
    assert {len(values) for values in results.values()} == {4 * size + 1}
    assert (np.diff(results["alphas"]) <= 0).all()


@pytest.mark.parametrize("category", [hg.ConvergenceWarning, exceptions.ConvergenceWarning])
@pytest.mark.parametrize("model", [GraphicalLasso(0.05, max_iter=2), GraphicalLassoCV(alphas=[0.05], max_iter=2)])
def test_a_fit_cut_short_warns_as_both_libraries_do(model, category):
    with pytest.warns(category) as caught:
        assert model.fit(factor_data(60, 30)).n_iter_ == 2
    assert all(issubclass(warning.category, category) for warning in caught)


def test_many_components_stay_within_max_iter():
    model = GraphicalLasso(0.3, covariance="precomputed", max_iter=20)
    model.fit(np.kron(np.eye(40), np.cov(DATA, rowvar=False)))
    assert model.estimate_.converged and model.n_iter_ <= 20


@pytest.mark.parametrize("model", [GraphicalLasso, GraphicalLassoCV])
@pytest.mark.parametrize("columns", [5, 20])
def test_long_work_prints_only_if_verbose(model, columns, monkeypatch, capfd):
    monkeypatch.setattr("hdglasso._base.progress.PATIENCE", 0)
    model().fit(chain_data(60, columns))
    assert tuple(capfd.readouterr()) == ("", "")
    model(verbose=True).fit(chain_data(60, columns))
    assert "100%" in capfd.readouterr().err


def test_a_column_that_is_constant_in_one_training_fold():
    rng = np.random.default_rng(0)
    data = rng.standard_normal((100, 1)) + rng.standard_normal((100, 6))
    data[:, 2] = np.isin(np.arange(100), [3, 11])
    model = GraphicalLassoCV().fit(data)
    assert glasso_residual(np.cov(data, rowvar=False, bias=True), model.precision_, model.alpha_, False) <= 1e-5
    assert np.isfinite(model.cv_results_["mean_test_score"][:-1]).all()
    grid = {"alphas": [0.5, 0.1, 0.02], "tol": 1e-8}
    with_it, without = (GraphicalLassoCV(**grid).fit(x).cv_results_ for x in (data, np.delete(data, 2, axis=1)))
    assert np.ptp(with_it["split0_test_score"][:-1] - without["split0_test_score"][:-1]) < 1e-7


@pytest.mark.parametrize("model", [GraphicalLasso(), GraphicalLassoCV()])
def test_a_constant_column_is_named(model, frame):
    with pytest.raises(hg.NoSolutionError, match=r"'c'.* leave it out$"):
        model.fit(frame.assign(c=0.1))


@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(10), KFold(7)])
def test_tiny_test_folds_find_no_graph_in_noise(cv):
    noise = np.random.default_rng(0).standard_normal((20, 8))
    with warnings.catch_warnings(action="error"):
        model = GraphicalLassoCV(cv=cv).fit(noise)
    assert 0.3 < model.alpha_ < 0.6 and model.estimate_.n_edges <= 5


def test_leaving_one_out_scores_as_a_grid_search_does():
    data, alphas = DATA[:25, :5], [1.0, 0.3, 0.05]
    search = GridSearchCV(GraphicalLasso(), {"alpha": alphas}, cv=LeaveOneOut())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # scikit-learn's, about a single row
        expected = search.fit(data).cv_results_["mean_test_score"]
    scores = GraphicalLassoCV(alphas=alphas, cv=LeaveOneOut(), tol=1e-8).fit(data).cv_results_["mean_test_score"]
    assert_allclose(scores[:-1], expected, atol=1e-6)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_splitter(routing):
    groups = np.arange(len(DATA)) % 6
    expected = GraphicalLassoCV(cv=list(GroupKFold(3).split(DATA, groups=groups))).fit(DATA).cv_results_
    with config_context(enable_metadata_routing=routing):
        pipeline = make_pipeline("passthrough", GraphicalLassoCV(cv=GroupKFold(3)))
        metadata = {"groups" if routing else "graphicallassocv__groups": groups}
        for model in (GraphicalLassoCV(cv=GroupKFold(3)).fit(DATA, groups=groups), pipeline.fit(DATA, **metadata)[-1]):
            assert_allclose(model.cv_results_["mean_test_score"], expected["mean_test_score"])
        assert np.isfinite(cross_validate(pipeline, DATA, params=metadata, error_score="raise")["test_score"]).all()
        with pytest.raises((TypeError, ValueError), match="colour"):
            pipeline[-1].fit(DATA, groups=groups, colour=groups)


def test_routing_leaves_a_generator_of_folds_unspent():
    with config_context(enable_metadata_routing=True):
        model = GraphicalLassoCV(cv=KFold(5).split(DATA))
        model.get_metadata_routing()
        assert model.fit(DATA).alpha_ == GraphicalLassoCV().fit(DATA).alpha_


def test_folds_in_other_processes_warn_in_this_one():
    with joblib.parallel_config("loky", n_jobs=2), pytest.warns(hg.ConvergenceWarning) as caught:
        GraphicalLassoCV(alphas=[0.05], max_iter=2).fit(factor_data(60, 30))
    assert sum("cv: some fits" in str(warning.message) for warning in caught) == 1


def test_weights_in_a_score_count_as_repeated_rows():
    model, weights = GraphicalLasso(0.3).fit(DATA), np.arange(len(DATA)) % 3
    assert model.score(DATA, sample_weight=weights) == pytest.approx(model.score(DATA.repeat(weights, axis=0)))
    with pytest.raises(ValueError, match="sample_weight"):
        model.score(DATA, sample_weight=-weights)


def test_a_grid_search_over_both_penalties():
    data, groups = chain_data(400, 10), np.array(["a", "b"] * 200)
    grid = {"alpha": [0.02, 0.9], "similarity": [0, 5]}
    search = GridSearchCV(JointGraphicalLasso(coupling="fused"), grid).fit(data, groups)
    assert search.best_params_ == {"alpha": 0.02, "similarity": 5}
    model = GridSearchCV(LatentGraphicalLasso(0.3), {"rank": [0, 1]}).fit(factor_data(300, 12, 1)).best_estimator_
    assert model.rank == 1
    assert_allclose(model.precision_ @ model.covariance_, np.eye(12), atol=1e-9)


def test_group_sparse_covariance_minimises_nilearns_objective():
    model = GroupSparseCovariance(0.2).fit([DATA[:90], DATA[90:]])
    s, t = (np.moveaxis(each, 2, 0) for each in (model.covariances_, model.precisions_))
    assert_allclose(s[1], np.cov(DATA[90:].T, bias=True))
    assert joint_residual(s, t, 0, 0.2, "group", [0.75, 0.25]) < 1e-4 and ((t[0] == 0) == (t[1] == 0)).all()


def test_group_sparse_covariance_matches_named_columns():
    frame = pd.DataFrame(DATA).rename(columns=str)
    found, expected = (GroupSparseCovariance().fit([frame[:60], each[60:]]) for each in (frame.iloc[:, ::-1], frame))
    assert_allclose(found.precisions_, expected.precisions_, atol=1e-9)
    with pytest.raises(ValueError, match="group 1 lacks column '0'"):
        GroupSparseCovariance().fit([frame, frame.rename(columns={"0": "x"})])
