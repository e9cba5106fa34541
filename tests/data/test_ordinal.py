import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from scipy.stats import kendalltau

import hdglasso as hg
from hdglasso.r_compat import cor_auto
from tests import latent
from tests.audit import glasso_residual
from tests.problems import ar_matrix, chain_data
from tests.properties import check_ordinal_correlations

FIVE = [-1.5, -0.5, 0.5, 1.5]
WORDS = ["never", "rarely", "at times", "often", "always"]


@pytest.fixture
def answers(frame):
    return frame.apply(np.digitize, bins=FIVE).mask(np.random.default_rng(0).random(frame.shape) < 0.03)


def likeliest(ordinal, other, other_is_ordinal):
    likelihood = latent.log_likelihood(ordinal, other, other_is_ordinal)
    return minimize_scalar(lambda rho: -likelihood(rho), bounds=(-0.999, 0.999), options={"xatol": 1e-9}).x


@given(st.integers(0, 10**6))
def test_each_correlation_is_the_likeliest(seed):
    check_ordinal_correlations(seed)


def test_each_pair_gets_the_correlation_that_it_needs(frame, answers):
    mixed = answers.assign(c=frame["c"].mask(frame["a"] > 2), d=frame["d"])
    matrix, x = hg.polychoric(mixed), mixed.to_numpy().T
    assert matrix.loc["a", "b"] == pytest.approx(likeliest(x[0], x[1], True), abs=1e-7)
    assert matrix.loc["b", "c"] == pytest.approx(likeliest(x[1], x[2], False), abs=1e-7)
    assert matrix.loc["c", "d"] == pytest.approx(mixed["c"].corr(mixed["d"]), abs=1e-12)
    assert matrix.equals(matrix.T) and (np.diag(matrix) == 1).all()
    assert_allclose(hg.polychoric(mixed.assign(c=1e200 * mixed["c"], a=-mixed["a"])).abs(), matrix.abs(), atol=1e-9)


def test_one_contrary_answer_among_duplicates():
    """Its cell's chance is far below the rounding of the others'."""
    item = np.tile(np.arange(1.0, 6), 2000)
    contrary, measured = np.append(5, item[1:]), np.append(30, item[1:]) + np.linspace(0, 1e-3, len(item))
    matrix = hg.polychoric(np.column_stack([item, item, -item, contrary, measured]))
    assert_allclose(
        matrix[0, 1:], [0.999, -0.999, likeliest(item, contrary, True), likeliest(item, measured, False)], 1e-7
    )


def test_empty_cells():
    assert hg.polychoric([[0, 0]] * 40 + [[0, 1]] * 10 + [[1, 1]] * 50)[0, 1] == pytest.approx(0.97691, abs=5e-6)
    never_together = [[0, 0]] * 110 + [[0, 1], [1, 0]] * 15 + [[0, 2], [2, 0]] * 5
    assert -0.6 < hg.polychoric(never_together)[0, 1] < -0.3
    assert hg.polychoric(np.tile(np.arange(5), (2, 20)).T)[0, 1] > 0.995


@pytest.mark.parametrize("cuts", [FIVE, [1.0], [-0.2, 0.4, 0.9, 1.2, 1.9, 2.3]])
@pytest.mark.parametrize("estimate", [hg.polychoric, lambda data: hg.nonparanormal(data, "kendall")])
def test_the_latent_correlations_are_recovered(cuts, estimate):
    assert_allclose(estimate(np.digitize(chain_data(60_000, 3, 0.5), cuts)), ar_matrix(3, 0.5), atol=0.02)


@pytest.mark.parametrize("rho", [-0.8, 0.1, 0.5, 0.9])
def test_kendall_finds_the_correlation_that_gives_its_tau(rho):
    z = chain_data(500, 2, rho)
    x, y = np.digitize(z[:, 0], [-1, 0, 0.5]).astype(float), np.maximum(z[:, 1], -0.3).round(1)
    found = hg.nonparanormal(np.column_stack([x, y]), "kendall")[0, 1]
    tau = latent.expected_tau_b(latent.thresholds(x)[0], latent.thresholds(y)[0], found)
    assert tau == pytest.approx(kendalltau(x, y).statistic, abs=1e-6)


def test_threads_change_no_bit():
    data = np.digitize(chain_data(200, 40), FIVE)
    assert_array_equal(hg.polychoric(data, n_threads=1), hg.polychoric(data, n_threads=3))


def test_ordered_categoricals(answers):
    words = answers.apply(lambda codes: pd.Categorical.from_codes(codes.fillna(-1).astype(int), WORDS, ordered=True))
    enums = pl.DataFrame(
        {name: pl.Series([w if w == w else None for w in words[name]], dtype=pl.Enum(WORDS)) for name in words}
    )
    for table in (words, enums):
        assert_allclose(hg.polychoric(table), hg.polychoric(answers), atol=1e-12)
        (fit,) = hg.glasso_path(table, missing="pairwise", lambdas=0.1)
        assert glasso_residual(answers.corr().to_numpy(), fit.precision, 0.1) <= 1e-5
    assert words.dtypes.iloc[0] == "category"


def test_which_columns_are_ordinal(frame):
    seven, eleven = (frame[["a", "b"]].rank(pct=True).mul(levels).apply(np.ceil) for levels in (7, 11))
    gappy = seven.mask(seven.index.to_series() == 0)
    assert cor_auto(gappy).iloc[0, 1] == pytest.approx(likeliest(*gappy.to_numpy().T, True), abs=1e-7)
    assert_allclose(hg.polychoric(eleven), eleven.corr())
    assert_allclose(cor_auto(seven, detectOrdinal=False), seven.corr())
    declared = [
        hg.polychoric(eleven, max_levels=11),
        hg.polychoric(eleven, ordinal=["a", "b"]),
        hg.polychoric((eleven / 2).astype("category").apply(lambda column: column.cat.as_ordered())),
    ]
    assert_allclose([matrix.iloc[0, 1] for matrix in declared], likeliest(*eleven.to_numpy().T, True), atol=1e-7)


def test_a_column_keeps_its_kind_in_a_resample():
    counts = np.column_stack([np.append(np.arange(60) % 7, 9), np.arange(61) % 3])
    given = hg.glasso_path(counts, transform="polychoric").problem.input.take(np.arange(60))
    assert given.preparation.transform_of(given.rows).ordinal.tolist() == [False, True]


@pytest.mark.parametrize("criterion", ["ebic", "cv", "stars", "ric"])
def test_selection_finds_the_chain(criterion):
    path = hg.glasso_path(np.digitize(chain_data(1000, 10), [0, 1]), transform="polychoric", n_lambdas=20)
    edges = hg.select(path, criterion, seed=0).best.edges()
    assert (edges["target"] - edges["source"])[:9].eq(1).all() and len(edges) >= 9


def test_ric_allows_for_the_noise_of_coarse_items():
    noise = (np.random.default_rng(seed).standard_normal((400, 12)) > 0.7 for seed in range(8))
    with pytest.warns(UserWarning, match="empty graph"):
        edges = [hg.select(hg.glasso_path(x, transform="polychoric"), "ric", seed=0).best.n_edges for x in noise]
    assert np.mean(edges) < 4


@pytest.mark.filterwarnings("ignore:ebic chose the empty")
@pytest.mark.parametrize(
    ("n", "shares"), [(500, [0.95, 0.05]), (2000, [0.9, 0.1]), (1000, [0.99, 0.01]), (150, [0.85, 0.1, 0.04, 0.01])]
)
def test_rare_answers_make_no_network_of_noise(n, shares):
    for seed in range(4):
        noise = np.random.default_rng(seed).choice(len(shares), (n, 15), p=shares)
        assert (
            hg.select(hg.glasso_path(noise, transform="polychoric", penalize_diagonal=False), "ebic").best.n_edges <= 3
        )


def test_cor_auto_leaves_out_and_repairs(answers):
    with pytest.warns(UserWarning, match="'town', 'unasked'"):
        assert cor_auto(answers.assign(town="Oslo", unasked=np.nan)).equals(hg.polychoric(answers))
    assert cor_auto(answers, [0, 2], missing="listwise").equals(hg.polychoric(answers[["a", "c"]].dropna()))
    with pytest.warns(UserWarning, match="not positive definite"):
        indefinite = cor_auto(answers[:12])
    repaired = cor_auto(answers[:12], forcePD=True, verbose=False)
    assert np.linalg.eigvalsh(repaired)[0] > 0 and 0 < (repaired - indefinite).abs().max(axis=None) < 0.2
    assert_allclose(np.diag(repaired), 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f[:3], "at least 5 rows .*has 3"),
        (lambda f: f.assign(c=np.nan), "no observed value in column 'c'"),
        (lambda f: f.assign(c=2), "constant in column 'c'"),
        (lambda f: f.assign(c=["yes", "no"] * 100), "column 'c' is not; levels need an order"),
        (lambda f: f.assign(c=pd.Categorical(["yes", "no"] * 100)), "column 'c' is not; levels need an order"),
    ],
)
@pytest.mark.parametrize(
    "call", [hg.polychoric, lambda f: hg.glasso_path(f, transform="polychoric", missing="pairwise")]
)
def test_what_is_refused(answers, change, message, call):
    with pytest.raises(ValueError, match=message):
        call(change(answers))
