import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LassoLars, RidgeCV

from hdglasso._base.resources import working_team
from hdglasso.coding import conditional_sparse_coding, covariance_sparse_coding, project_nuclear_ball, sparse_coding
from hdglasso.coding._conditional import ConditionalModel
from hdglasso.coding._covariances import CovarianceModel
from hdglasso.coding._signals import SignalModel
from tests.problems import factor_data

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def minimum(objective, constraints=()):
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(solver="CLARABEL")


def mix(weights, atoms):
    return sum(weights[k] * atom for k, atom in enumerate(atoms))


def regression_groups(count, n, p, q, seed=0):
    rng = np.random.default_rng(seed)
    atoms = rng.standard_normal((3, q, 1)) * rng.standard_normal((3, 1, p)) / np.sqrt(p)
    truths = [rng.normal(1, 0.3) * atoms[rng.integers(3)] for _ in range(count)]
    inputs = [rng.standard_normal((n, p)) for _ in truths]
    return inputs, [x @ b.T + 0.5 * rng.standard_normal((n, q)) for x, b in zip(inputs, truths)]


def covariance_groups(count=6, p=5):
    rng = np.random.default_rng(0)
    directions = rng.standard_normal((2, p))
    return [
        rng.standard_normal((n, 1)) * directions[n % 2] + rng.standard_normal((n, p)) for n in range(30, 30 + count)
    ]


def test_both_bounds_are_met_by_one_projection():
    assert_allclose(project_nuclear_ball(np.diag([3, 1.2, 0.5]), 1.5, 1), np.diag([1, 0.5, 0]), atol=1e-14)
    assert_allclose(project_nuclear_ball(np.diag([3, 1.2, 0.5]), 10), np.diag([3, 1.2, 0.5]))
    assert not project_nuclear_ball(np.ones((2, 3)), 0).any()


@settings(max_examples=20)
@given(st.integers(0, 1000), st.floats(0.1, 6), st.none() | st.floats(0.1, 3))
def test_the_projection_against_cvxpy(seed, radius, cap):
    matrix, nearest = np.random.default_rng(seed).standard_normal((4, 3)), cp.Variable((4, 3))
    best = minimum(
        cp.sum_squares(nearest - matrix), [cp.normNuc(nearest) <= radius, cp.sigma_max(nearest) <= (cap or 99)]
    )
    projected = project_nuclear_ball(matrix, radius, cap)
    values = np.linalg.svd(projected, compute_uv=False)
    assert values.sum() <= radius + 1e-12 and values[0] <= (cap or 99) + 1e-12
    assert ((projected - matrix) ** 2).sum() == pytest.approx(best, abs=1e-5)


def test_signal_coding():
    signals, new = np.split(factor_data(320, 8, 4, 0.2), [300])
    fit = sparse_coding(signals, 12, 0.05, seed=0)
    assert fit.converged and (np.diff(fit.objectives) <= 0).all() and fit.objectives[-1] < 0.95 * fit.objectives[0]
    assert np.linalg.norm(fit.dictionary, axis=1).max() <= 1 + 1e-12
    residuals = signals - fit.codes @ fit.dictionary
    assert fit.objectives[-1] == pytest.approx((residuals**2).sum() / 16 + 0.05 * np.abs(fit.codes).sum())
    assert_allclose(fit.encode(new), LassoLars(0.05, fit_intercept=False).fit(fit.dictionary.T, new.T).coef_, atol=1e-6)
    assert_array_equal(fit.codes, sparse_coding(signals, 12, 0.05, seed=0, n_threads=1).codes)


def test_the_signal_learning_step_against_cvxpy():
    signals, atoms = factor_data(30, 5), cp.Variable((4, 5))
    start = np.eye(4, 5)
    with working_team(1, 4) as team:
        model = SignalModel(signals, 0.05, team, passes=500)
        codes = model.encode(start, None)
    best = (
        minimum(cp.sum_squares(signals - codes @ atoms) / 10, [cp.norm(atoms, axis=1) <= 1])
        + 0.05 * np.abs(codes).sum()
    )
    assert model.objective(model.learn(start, codes), codes) == pytest.approx(best, rel=1e-6)


def test_both_conditional_half_steps_against_cvxpy():
    inputs, responses = regression_groups(5, 12, 4, 3)
    start = np.array([project_nuclear_ball(m, 1.5, 1) for m in np.random.default_rng(1).standard_normal((3, 3, 4))])
    with working_team(1, 3) as team:
        model = ConditionalModel(inputs, responses, 0.05, 1.5, team)
        codes, model.steps = model.encode(start, None), 2000

    def objective(codes, atoms):
        losses = (
            cp.sum_squares(y - x @ mix(codes[g], atoms).T) / 12 for g, (x, y) in enumerate(zip(inputs, responses))
        )
        return (sum(losses) + 0.05 * cp.sum(cp.abs(codes))) / 5

    assert model.objective(start, codes) == pytest.approx(minimum(objective(cp.Variable((5, 3)), start)), rel=1e-6)
    atoms = [cp.Variable((3, 4)) for _ in range(3)]
    bounds = [bound for atom in atoms for bound in (cp.normNuc(atom) <= 1.5, cp.sigma_max(atom) <= 1)]
    assert model.objective(model.learn(start, codes), codes) == pytest.approx(
        minimum(objective(codes, atoms), bounds), rel=1e-5
    )


def test_sharing_atoms_beats_separate_regressions():
    inputs, responses = regression_groups(40, 112, 10, 8)
    (x, new_x), (y, new_y) = (([g[:12] for g in groups], [g[12:] for g in groups]) for groups in (inputs, responses))
    fit = conditional_sparse_coding(x, y, 5, 0.2, seed=0)
    values = np.linalg.svd(fit.dictionary, compute_uv=False)
    assert (np.diff(fit.objectives) <= 0).all() and values.sum(axis=1).max() <= 1 + 1e-9
    separate = [RidgeCV(np.logspace(-2, 3), fit_intercept=False).fit(a, b).predict(c) for a, b, c in zip(x, y, new_x)]
    shared_error, separate_error = (np.mean((np.array(guess) - new_y) ** 2) for guess in (fit.predict(new_x), separate))
    assert shared_error < 0.6 * separate_error
    assert_allclose(fit.coefficients(fit.encode(x[:2], y[:2])), fit.coefficients()[:2], atol=1e-5)


def test_both_covariance_half_steps_against_cvxpy():
    groups = covariance_groups()
    directions = np.linalg.qr(np.random.default_rng(1).standard_normal((5, 2)) + 1)[0].T
    start = directions[:, :, None] * directions[:, None, :]
    with working_team(1, 7) as team:
        model = CovarianceModel(groups, True, 0.005, 1.5, team)
        codes, model.steps = model.encode(start, None), 2000

    def objective(codes, atoms):
        errors = [
            np.cov(y, rowvar=False, bias=True) - cp.diag(codes[g, 2:]) - mix(codes[g], atoms)
            for g, y in enumerate(groups)
        ]
        return (
            sum(cp.sum_squares(error) / len(y) for error, y in zip(errors, groups)) + 0.005 * cp.sum(codes[:, :2])
        ) / 6

    assert model.objective(start, codes) == pytest.approx(
        minimum(objective(cp.Variable((6, 7), nonneg=True), start)), rel=1e-6
    )
    atoms = [cp.Variable((5, 5), PSD=True) for _ in range(2)]
    bounds = [bound for atom in atoms for bound in (cp.trace(atom) <= 1.5, cp.lambda_max(atom) <= 1)]
    assert model.objective(model.learn(start, codes), codes) == pytest.approx(
        minimum(objective(codes, atoms), bounds), rel=1e-5
    )


def test_covariance_coding_gives_semidefinite_fits():
    groups = covariance_groups(12)
    fit = covariance_sparse_coding(groups, 3, 0.01, seed=0)
    assert (np.diff(fit.objectives) <= 0).all()
    samples = np.array([np.cov(group, rowvar=False, bias=True) for group in groups])
    assert ((fit.covariances() - samples) ** 2).sum() < 0.5 * ((samples * (1 - np.eye(5))) ** 2).sum()
    assert fit.codes.min() >= 0 <= fit.diagonals.min() and (fit.codes == 0).any()
    assert np.linalg.eigvalsh(fit.dictionary).min() > -1e-12 < np.linalg.eigvalsh(fit.covariances()).min()
    assert_allclose(fit.covariances(*fit.encode(groups[:2])), fit.covariances()[:2], atol=1e-5)


def test_new_data_are_lined_up_by_label(frame):
    fit = sparse_coding(frame, 4, 0.05, seed=0)
    assert_array_equal(fit.encode(frame.iloc[:, ::-1]), fit.encode(frame))
    with pytest.raises(ValueError, match="lacks column 'a'"):
        fit.encode(frame.rename(columns={"a": "z"}))
    with pytest.raises(ValueError, match="list with one"):
        covariance_sparse_coding(frame, 2, 0.1)
    with pytest.raises(ValueError, match="same number of rows"):
        conditional_sparse_coding([frame], [pd.DataFrame(np.ones((3, 2)))], 2, 0.1)


def test_signals_that_are_all_zero():
    assert not sparse_coding(np.zeros((5, 3)), 2, 0.1, seed=0).codes.any()


CODINGS = {
    "signals": lambda unit, *lam: sparse_coding(unit * factor_data(100, 8, 4, 0.2), 5, *lam, seed=0),
    "regressions": lambda unit, *lam: conditional_sparse_coding(
        *(unit * np.array(groups) for groups in regression_groups(12, 20, 5, 4)), 3, *lam, seed=0
    ),
    "covariances": lambda unit, *lam: covariance_sparse_coding(
        [unit * g for g in covariance_groups()], 2, *lam, seed=0
    ),
}


@pytest.mark.parametrize("unit", [2.0**-7, 2.0**40])
@pytest.mark.parametrize("kind", CODINGS)
def test_the_default_lambda_follows_the_units(kind, unit):
    plain, scaled = CODINGS[kind](1), CODINGS[kind](unit)
    assert scaled.codes.any(axis=1).mean() > 0.5
    assert (scaled.codes == 0).any()
    assert_allclose(scaled.dictionary, plain.dictionary, atol=1e-6)
    assert_array_equal(CODINGS[kind](unit, scaled.lam).codes, scaled.codes)


@pytest.mark.parametrize("radius", [0.5, 1, 2.5])
def test_a_lone_groups_code_vanishes_at_ten_times_the_default(radius):
    for code, data in [
        (covariance_sparse_coding, [covariance_groups(1)]),
        (conditional_sparse_coding, regression_groups(1, 20, 5, 4)),
    ]:
        lam = code(*data, 1, radius=radius, seed=0).lam
        assert code(*data, 1, 9.9 * lam, radius=radius, seed=0).codes.any()
        assert not code(*data, 1, 10.1 * lam, radius=radius, seed=0).codes.any()


def test_the_default_lambda_with_nothing_to_explain():
    assert sparse_coding(np.zeros((5, 3)), 2, seed=0).lam == 0
    assert covariance_sparse_coding(np.ones((2, 5, 3)), 2, seed=0).lam == 0
    assert conditional_sparse_coding(np.ones((2, 5, 3)), np.zeros((2, 5, 3)), 2, seed=0).lam == 0
