"""Covariates, subjects and weights: equal to the plain fit of what they stand for, and followed by every later step."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdglasso as hg
from hdglasso._resample.subjects import Subjects
from hdglasso._study.exchanging import exchange_of
from hdglasso._study.levelling import on_one_level
from tests.audit import dense
from tests.problems import chain_data, noise

N = 240
RNG = np.random.default_rng(0)
AGE = RNG.normal(50, 10, N)
SITE = RNG.choice(["north", "south", "west"], N)
PERSON = RNG.permutation(np.arange(N) % 20)
COUNTS = RNG.integers(0, 4, N)
VALUES = chain_data(N, 6) + np.outer(AGE / 20, np.ones(6)) + (SITE == "west")[:, None] + noise(20, 1, 3)[PERSON]
TABLE = pd.DataFrame(VALUES, columns=list("abcdef")).assign(age=AGE, site=SITE, person=PERSON, w=COUNTS)
FIT = {"lambdas": 0.05, "tol": 1e-9}
MODELS = [hg.glasso_path, hg.neighborhood_path, hg.tiger_path]


def residuals(values, *columns, weights=None):
    """Of weighted least squares on a constant and these columns, of which text gets a mean for each level."""
    parts = [pd.get_dummies(each) if each.dtype.kind in "OUi" else pd.Series(each) for each in columns]
    design = np.column_stack([np.ones(len(values)), *parts]).astype(float)
    roots = np.ones((len(values), 1)) if weights is None else np.sqrt(weights)[:, None]
    return values - design @ np.linalg.lstsq(design * roots, values * roots, rcond=1e-10)[0]


def weights_of(path):
    return dense(path[0].weights)


def only(*names):
    return TABLE[[*"abcdef", *names]]


@pytest.mark.parametrize("fit", MODELS)
def test_adjusting_equals_fitting_residuals(fit):
    path = fit(only("age", "site"), covariates=["age", "site"], **FIT)
    assert path.labels == list("abcdef") and path.n_samples == N - 3
    assert_allclose(weights_of(path), weights_of(fit(residuals(VALUES, AGE, SITE), **FIT)), atol=1e-7)


def test_the_other_models_are_adjusted_too():
    left = residuals(VALUES, AGE)
    for fit, options in ((hg.threshold_path, {"lambdas": 0.1}), (hg.latent_glasso_path, {"rank_penalty": 0.1, **FIT})):
        assert_allclose(weights_of(fit(VALUES, covariates=AGE, **options)), weights_of(fit(left, **options)), atol=1e-6)
    tables = {name: own.drop(columns="site") for name, own in only("age", "site").groupby("site")}
    plain = {name: residuals(own.to_numpy()[:, :6], own["age"].to_numpy()) for name, own in tables.items()}
    expected = weights_of(hg.joint_glasso_path(plain, **FIT))
    for arguments in ((tables,), (only("age", "site"), "site")):
        assert_allclose(weights_of(hg.joint_glasso_path(*arguments, covariates="age", **FIT)), expected, atol=1e-6)


def test_the_tests_count_the_degrees_of_freedom():
    rows = chain_data(60, 5)
    covariates = noise(60, 20, 1)
    left = residuals(rows, *covariates.T)
    expected = hg.find_graph(cov=np.cov(left.T), n_samples=40).edges()
    pd.testing.assert_frame_equal(hg.find_graph(rows, covariates=covariates).edges(), expected, atol=1e-4)
    assert hg.edge_tests(rows, covariates=covariates).attrs["effective_n"] == 40


@settings(max_examples=30)
@given(st.booleans(), st.booleans(), st.booleans(), st.booleans(), st.sampled_from([np.array, sparse.csr_array]))
def test_any_design_in_any_storage(has_covariates, has_subjects, has_weights, standardize, hold):
    weights = 1.0 + COUNTS if has_weights else np.ones(N)
    left = residuals(VALUES, *[AGE, SITE][: 2 * has_covariates], *[PERSON][:has_subjects], weights=weights)
    s = np.cov(left.T, aweights=weights, bias=True)
    expected = hg.glasso_path(cov=s / np.sqrt(np.outer(s.diagonal(), s.diagonal())) if standardize else s, **FIT)
    design = {
        "covariates": TABLE[["age", "site"]] if has_covariates else None,
        "subjects": PERSON if has_subjects else None,
        "sample_weight": 1e-30 * weights if has_weights else None,
        "standardize": standardize,
    }
    path = hg.glasso_path(hold(VALUES), **design, **FIT)
    assert_allclose(dense(path[0].precision), dense(expected[0].precision), atol=1e-7)
    kish = weights.sum() ** 2 / (weights @ weights)
    assert path.n_samples == round((N - 3 * has_covariates - 19 * has_subjects) * kish / N)
    with warnings.catch_warnings(action="ignore"):
        losses = [hg.select(each, "cv", seed=0).scores for each in (path, hg.glasso_path(VALUES, **design, **FIT))]
    assert_allclose(*losses)


def test_sparse_data_stay_sparse(monkeypatch):
    values = sparse.random_array((3000, 40), density=0.02, rng=0, format="csr")
    monkeypatch.setattr(sparse.csr_array, "toarray", lambda self: narrow(self) or self.tocoo().toarray())

    def narrow(matrix):
        assert matrix.shape[0] < 100

    found = hg.glasso_path(values, covariates=noise(3000, 1), subjects=np.arange(3000) % 9, lambdas=0.02)
    monkeypatch.undo()
    expected = hg.glasso_path(residuals(values.toarray(), noise(3000, 1)[:, 0], np.arange(3000) % 9), lambdas=0.02)
    assert_allclose(weights_of(found), weights_of(expected), atol=1e-5)


@pytest.mark.parametrize(
    "transform", [None, "shrinkage", "truncation", "spearman", "kendall", "polychoric", "clr", "mclr"]
)
@pytest.mark.parametrize("extra", ["nothing", "gaps", "a covariate"])
def test_whole_weights_equal_repeated_rows(transform, extra):
    rows = np.round(np.exp(VALUES / 2 - 1.5))
    if transform == "polychoric":
        rows = np.c_[rows[:, :5].clip(0, 3), VALUES[:, 5]]
    rows[:, 0] += 1
    options = {"transform": transform, "adjust_depth": False, **FIT}
    if extra == "gaps" and transform not in ("clr", "mclr"):
        rows = np.where(noise(N, 6, 5) > 1.5, np.nan, rows)
        options["missing"] = "pairwise"
    covariate = AGE if extra == "a covariate" else None
    found = hg.glasso_path(rows, sample_weight=COUNTS, covariates=covariate, **options)
    repeated = np.repeat(np.arange(N), COUNTS)
    expected = hg.glasso_path(rows[repeated], covariates=None if covariate is None else AGE[repeated], **options)
    assert found.n_dropped == (COUNTS == 0).sum() and found[0].n_edges > 3
    # A latent residual is corrected for the degrees of freedom, of which repeated rows seem to have more.
    is_corrected = covariate is not None and transform in ("spearman", "kendall", "polychoric", "mclr")
    assert_allclose(weights_of(found), weights_of(expected), atol=0.01 if is_corrected else 1e-7)


def test_each_column_is_adjusted_on_its_observed_rows():
    gappy = np.where(noise(N, 6, 5) > 1, np.nan, VALUES)
    left = gappy.copy()
    for column in left.T:
        seen = ~np.isnan(column)
        column[seen] = residuals(column[seen, None], AGE[seen], SITE[seen])[:, 0]
    found = hg.glasso_path(gappy, covariates=[AGE, SITE], missing="pairwise", **FIT)
    assert_allclose(weights_of(found), weights_of(hg.glasso_path(left, missing="pairwise", **FIT)), atol=1e-7)


def test_between_and_pooled():
    means = only("age", "person").groupby("person").mean()
    between = hg.glasso_path(only("age", "person"), subjects="person", covariates="age", variation="between", **FIT)
    assert between.n_samples == 19
    assert_allclose(weights_of(between), weights_of(hg.glasso_path(means, covariates="age", **FIT)), atol=1e-7)
    pooled = hg.glasso_path(VALUES, subjects=PERSON, variation="pooled", **FIT)
    assert_array_equal(weights_of(pooled), weights_of(hg.glasso_path(VALUES, **FIT)))
    clustered = hg.find_graph(noise(N, 6) + noise(20, 6, 1)[PERSON], subjects=PERSON, variation="pooled")
    assert clustered.effective_n == pytest.approx(N / (1 + 11 / 4), rel=0.3)


def test_covariates_that_repeat_others_or_the_subjects_cost_nothing():
    more = {"age": AGE, "months": 12 * AGE + 7, "constant": np.ones(N), "sex": PERSON % 2 == 0, "one": ["x"] * N}
    found = hg.glasso_path(VALUES, covariates=more, subjects=PERSON, **FIT)
    expected = hg.glasso_path(VALUES, covariates=AGE, subjects=PERSON, **FIT)
    assert found.n_samples == expected.n_samples == N - 20
    assert_allclose(weights_of(found), weights_of(expected), atol=1e-7)


def test_subjects_with_one_row_add_nothing():
    rows = np.vstack([VALUES, 9 * noise(300, 6)])
    with pytest.warns(UserWarning, match="300 of the 320 subjects have one row"):
        found = hg.find_graph(rows, subjects=np.r_[PERSON, 100 + np.arange(300)])
    pd.testing.assert_frame_equal(found.edges(), hg.find_graph(VALUES, subjects=PERSON).edges(), atol=1e-4)


def test_rows_that_lack_a_part_of_the_design():
    table = only("age", "person").astype({"person": float})
    table.loc[3, "age"] = table.loc[5, "person"] = table.loc[8, "a"] = np.nan
    design = {"covariates": "age", "subjects": "person", **FIT}
    found = hg.glasso_path(table, missing="complete", **design)
    assert found.n_dropped == 3
    assert_array_equal(weights_of(found), weights_of(hg.glasso_path(table.dropna(), **design)))
    assert (
        hg.compare_networks(found, SITE, None, n_permutations=2).sizes
        == TABLE.drop([3, 5, 8])["site"].value_counts().to_dict()
    )
    with pytest.warns(UserWarning, match="is missing in 1 rows"):
        assert hg.glasso_path(table, missing="pairwise", **design).n_dropped == 2


@pytest.mark.parametrize(
    ("table", "design", "message"),
    [
        (only(), {"covariates": "age"}, "covariates is 'age', but data has no such column"),
        (only("age"), {"covariates": ["age", "sex"]}, "'sex'"),
        (only(), {"covariates": AGE[1:]}, "covariates has 239 entries, but the data have 240 rows"),
        (only(), {"covariates": TABLE["age"][::-1]}, "in another order"),
        (only(), {"covariates": np.where(AGE > 70, np.nan, AGE)}, "covariate 0' has missing values, the first in row"),
        (only(), {"covariates": np.where(AGE > 70, np.inf, AGE)}, "infinite"),
        (only(), {"covariates": {"age": AGE.astype(str)}}, "'age' holds numbers as text"),
        (only(), {"covariates": {"name": [f"n{k}" for k in range(N)]}}, "'name' is text with 240 different values"),
        (
            np.ceil(only().abs()) * [99, 99, 99, 0.01, 0.01, 0.01],
            {"blocks": [*"aaabbb"], "transform": "clr"},
            "block of column 'd', data looks like relative",
        ),
        (only(), {"covariates": np.where(AGE > 60, "North", SITE)}, "spell them alike"),
        (only(), {"covariates": 2 * VALUES[:, 1]}, "the covariates determine column 'b'"),
        (sparse.csr_array(VALUES), {"covariates": 2 * VALUES[:, 1]}, "the covariates determine column 1"),
        (only(), {"covariates": noise(N, N)}, "given 239 slopes"),
        (only("person"), {"subjects": PERSON}, "does not vary within subjects in column 'person'"),
        (sparse.csr_array(np.c_[VALUES, PERSON]), {"subjects": PERSON}, "does not vary within subjects in column 6"),
        (only(), {"subjects": np.arange(N)}, "each of the 240 subjects has one row"),
        (only(), {"subjects": PERSON % 2, "variation": "between"}, "the 2 subjects are worth fewer than 3"),
        (only(), {"variation": "between"}, "needs subjects"),
        (only(), {"sample_weight": np.where(np.arange(N) == 7, -1, 1)}, "not negative, but is -1 in row 7"),
        (only(), {"sample_weight": SITE}, "sample_weight must hold numbers"),
        (only(), {"sample_weight": np.zeros(N)}, "only 0 rows"),
        (only(), {"blocks": [0, 0, 0, 1, 1, 1]}, 'blocks goes with transform="clr"'),
        (only().abs().round(), {"blocks": "aaaaab", "transform": "clr"}, "no AnnData"),
        (only().abs().round(), {"blocks": [*"aaaaab"], "transform": "clr"}, "the block 'b' has only column 'f'"),
        (None, {"cov": np.eye(3), "subjects": [1, 2, 3]}, "subjects applies to data"),
    ],
)
def test_what_is_refused(table, design, message):
    with pytest.raises(ValueError, match=message):
        hg.glasso_path(table, **design)


def test_an_anndatas_obs_and_var_are_named():
    anndata = pytest.importorskip("anndata")
    counts = np.ceil(np.exp(VALUES))
    cells = anndata.AnnData(sparse.csr_array(counts), TABLE[["age", "site"]].rename(index=str))
    cells.var["kingdom"] = list("aaabbb")
    found = hg.glasso_path(cells, covariates="age", transform="clr", blocks="kingdom", **FIT)
    expected = hg.glasso_path(counts, covariates=AGE, transform="clr", blocks=list("aaabbb"), **FIT)
    assert_allclose(weights_of(found), weights_of(expected), atol=1e-7)
    assert list(hg.compare_networks(found, "site", None, n_permutations=2).estimates) == ["north", "south", "west"]


def test_each_block_has_its_own_log_ratios():
    counts = pd.DataFrame(np.ceil(np.exp(VALUES)), columns=list("abcdef"))
    blocks = pd.Series(list("xyxyxy"), list("fedcba"))
    apart = pd.concat([hg.log_ratios(counts[list(own)]) for own in ("ace", "bdf")], axis=1)[list("abcdef")]
    found = hg.glasso_path(counts, transform="clr", blocks=blocks, adjust_depth=False, **FIT)
    assert_allclose(weights_of(found), weights_of(hg.glasso_path(apart, **FIT)), atol=1e-7)


@pytest.mark.parametrize("cuts", [[-1, 0, 1], [0.8]])
def test_ordinal_data_stay_ordinal(cuts):
    latent = chain_data(6000, 4)
    covariate = noise(6000, 1, 7)
    answers = np.digitize(latent + 0.8 * covariate, cuts)
    path = hg.glasso_path(answers, covariates=covariate, transform="polychoric", lambdas=0)
    assert set(path.variables()["kind"]) == {"ordinal"}
    assert_allclose(path[0].covariance(), np.corrcoef(latent.T), atol=0.07)


def test_resamples_and_folds_keep_to_subjects():
    path = hg.glasso_path(VALUES, subjects=PERSON)
    drawn = Subjects(None, path.input).resample(0)
    assert not (np.bincount(PERSON[drawn]) % 12).any()
    assert path.input.take(drawn).design.n_subjects == 20
    for train, test in hg.select(path, "cv").options["cv"]:
        assert not set(PERSON[train]) & set(PERSON[test])
    few = hg.glasso_path(VALUES, subjects=PERSON % 3)
    assert_array_equal(np.bincount((PERSON % 3)[Subjects(None, few.input).resample(0)]), np.bincount(PERSON % 3))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("variation", ["within", "between", "pooled"])
def test_every_later_step_follows(variation, tmp_path):
    design = {"covariates": "age", "subjects": "person", "sample_weight": "w", "variation": variation}
    path = hg.glasso_path(only("age", "person", "w"), **design)
    for criterion in ("ebic", "cv", "stars", "ric"):
        assert hg.select(path, criterion, seed=0).noise_edges is not None
    study = hg.run_study(path, bootstrap=3, case_dropping=10, compare=PERSON % 2, n_permutations=3, seed=0)
    for words in ("20 subjects", "adjusted for age", "weighted by w", "resamples of the subjects", "of whole subjects"):
        assert words in study.methods()
    study.selection.save(tmp_path / "fit.npz", data=True)
    again = hg.bootstrap(hg.load(tmp_path / "fit.npz"), n_resamples=3, seed=0)
    assert_array_equal(again.draws(), study.bootstrap.draws())
    path.save(tmp_path / "fit.npz")
    withheld = hg.load(tmp_path / "fit.npz")
    assert withheld.input.design.lengths() == set()
    assert_allclose(hg.select(withheld, "ebic").scores[:10], hg.select(path, "ebic").scores[:10], rtol=1e-4)


@pytest.mark.filterwarnings("ignore:.*(never observed together|share few rows)")
@pytest.mark.parametrize("fit", [*MODELS, hg.threshold_path, hg.latent_glasso_path])
@pytest.mark.parametrize("transform", [None, "spearman"])
def test_pairs_that_are_never_observed_together_get_no_edge(fit, transform):
    forms = chain_data(800, 7, 0.7)
    forms[::2, :2] = forms[1::2, -2:] = np.nan
    options = {"rank": 1} if fit is hg.latent_glasso_path else {}
    path = fit(forms, missing="pairwise", transform=transform, lambdas=[0.1, 0.001], **options)
    for estimate in (*path, hg.select(path).best):
        assert estimate.converged and not dense(estimate.adjacency)[:2, -2:].any()
    assert np.diagonal(dense(estimate.adjacency), 1).sum() >= 5


def test_a_joint_fit_of_two_forms():
    forms = chain_data(800, 7, 0.7)
    forms[::2, :2] = forms[1::2, -2:] = np.nan
    with pytest.warns(UserWarning, match="never observed together|share few rows"):
        path = hg.joint_glasso_path(forms, np.arange(800) // 400, missing="pairwise", lambdas=0.001)
    for estimate in (path[0], hg.select(path).best):
        assert estimate.converged and not dense(estimate.adjacency)[:2, -2:].any()


def test_unobserved_pairs_are_filled_so_that_they_have_no_partial_correlation():
    forms = chain_data(900, 7, 0.7)
    forms[::3, :2] = forms[1::3, -2:] = forms[2::3, [0, 1, 3]] = np.nan
    with pytest.warns(UserWarning, match="4 pairs, such as columns 0, 5, are never"):
        s = hg.glasso_path(forms, missing="pairwise", lambdas=0).sample.matrix
    assert_allclose(np.linalg.inv(s)[:2, -2:], 0, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"transform": "spearman"}])
def test_gaps_do_not_shrink_the_covariances_within_subjects(options):
    rows = chain_data(12_000, 3, 0.6)
    subjects = np.arange(12_000) // 3
    gappy = np.where(noise(12_000, 3, 1) > 0.5, np.nan, rows)
    whole, found = (
        hg.glasso_path(each, subjects=subjects, missing="pairwise", lambdas=1, **options).sample.matrix
        for each in (rows, gappy)
    )
    assert_allclose(found, whole, atol=0.04)


def test_normal_scores_with_a_skewed_covariate():
    skewed = np.exp(noise(2000, 1, 1))
    assert hg.find_graph(noise(2000, 15) + 0.7 * skewed, covariates=skewed, transform="shrinkage").n_edges <= 3
    found = hg.glasso_path(VALUES, covariates=AGE, transform="shrinkage", **FIT)
    assert_allclose(
        weights_of(found), weights_of(hg.glasso_path(residuals(hg.nonparanormal(VALUES), AGE), **FIT)), atol=1e-7
    )


@pytest.mark.parametrize(("spread", "depth_spread"), [(1.5, 1.5), (2.5, 1), (2.5, 0)])
def test_independent_taxa_at_any_depth(spread, depth_spread):
    n_edges = 0
    for rng in map(np.random.default_rng, range(3)):
        abundances = np.exp(rng.normal(0, spread, 60) + rng.normal(size=(500, 60)))
        depths = rng.lognormal(7.5, depth_spread, 500).astype(int) + 30
        counts = rng.multinomial(depths, abundances / abundances.sum(axis=1, keepdims=True))
        n_edges += hg.find_graph(counts[:, (counts > 0).mean(axis=0) > 0.1], transform="clr").n_edges
    assert n_edges <= 3


def test_a_subjects_own_shift_between_groups_is_no_factor_in_permutations():
    subjects, groups = np.arange(2000) // 20, np.arange(2000) % 2
    rows = noise(2000, 3) + 3 * noise(200, 1, 1)[2 * subjects + groups]
    levelled = on_one_level(hg.glasso_path(rows, subjects=subjects, **FIT).input, groups, np.random.default_rng(0))
    assert_allclose(np.corrcoef(levelled.prepared().values.T), np.eye(3), atol=0.08)


def test_permuted_groups_are_worth_as_many_rows_as_the_real_ones():
    subjects = np.repeat(np.arange(80), [3] * 40 + [11] * 40)
    groups = (subjects >= 40).astype(int)
    rows = noise(len(groups), 3)
    given = hg.glasso_path(rows, subjects=subjects, **FIT).input
    first, _ = exchange_of(given, groups, groups, False, given.series, [0]).plan.draws(0)
    assert given.design.take(first.rows).size(len(first.rows), 0) == 81

    weights = np.where(groups, 1, np.exp(rows[:, 0]))
    given = hg.glasso_path(rows, sample_weight=weights, **FIT).input
    in_first, in_second = np.split(on_one_level(given, groups, np.random.default_rng(0)).design.weights, 2)
    assert (in_second == 1).all()
    assert_allclose(in_first[groups == 0], weights[groups == 0])
    assert_allclose(np.median(in_first[groups == 1]), np.median(weights[groups == 0]), rtol=0.05)


def test_counts_lose_their_depth_alike_when_sparse_weighted_or_held_out():
    counts = np.random.default_rng(0).poisson(np.exp(VALUES / VALUES.std() + noise(N, 1, 1)))
    counts[:, 0] += 1
    paths = [hg.glasso_path(each, transform="clr", **FIT) for each in (counts, sparse.csr_array(counts))]
    assert_allclose(*map(weights_of, paths), atol=1e-7)
    assert_allclose(*(hg.select(path, "cv", seed=0).scores for path in paths), rtol=1e-6)
    weighted = hg.glasso_path(counts, transform="clr", sample_weight=COUNTS, **FIT)
    repeated = hg.glasso_path(counts.repeat(COUNTS, axis=0), transform="clr", **FIT)
    assert_allclose(weights_of(weighted), weights_of(repeated), atol=1e-7)


def test_columns_that_serve_twice_or_come_as_values():
    table = only("w").assign(w=COUNTS + 1)
    assert hg.glasso_path(table, sample_weight=table["w"], **FIT).labels == list("abcdef")
    assert hg.joint_glasso_path(only("site"), "site", covariates="site", **FIT).n_samples == N
    days = pd.Series(pd.date_range("2020-01-01", periods=N))
    for dates in (days, days.dt.date):
        assert hg.glasso_path(VALUES, covariates=dates, **FIT).n_samples == N - 1


def test_groups_must_agree_on_having_rows_within_subjects():
    visits = {"groups": ["before", "before", "before", "after"] * 60, "subjects": np.arange(N) // 4}
    for fit in (hg.edge_tests, hg.joint_glasso_path):
        with pytest.raises(ValueError, match="one row in group 'after', and several in group 'before'"):
            fit(VALUES, **visits)
