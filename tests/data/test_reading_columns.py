"""A guess about a column never changes the method, and each remedy that an error names works."""

import anndata
import biom
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdglasso as hg
from tests.problems import chain_data

Z = pd.DataFrame(chain_data(1500, 5), columns=list("abcde"))
ITEMS = Z.apply(np.digitize, bins=[0.3, 0.9, 1.5]).astype(float)
SCALE = ["never", "rarely", "sometimes", "often"]
ON = Z > 0.4


def weights(data, path=hg.glasso_path, **options):
    return path(data, lambdas=0.05, tol=1e-9, **options)[0].weights.toarray()


POLYCHORIC = weights(ITEMS, transform="polychoric")


@pytest.mark.parametrize(
    "stored",
    [
        ITEMS.replace(0.0, 16.0**-65),
        ITEMS.mask((ITEMS == 0) & (Z < -1), 5.4e-79),
        ITEMS + 1e-13 * Z,
        (ITEMS - ITEMS.mean()) / ITEMS.std(),
        ITEMS / 2,
    ],
)
def test_answers_are_ordinal_however_they_are_stored(stored):
    assert_allclose(weights(stored, transform="polychoric"), POLYCHORIC, atol=1e-7)


@given(st.integers(0, 999), st.sampled_from([1, 3, 150]), st.sampled_from(["mean", "by regression"]))
def test_imputed_answers_are_named(seed, count, how):
    rng = np.random.default_rng(seed)
    rows, table = rng.choice(1500, count, replace=False), ITEMS.copy()
    table.loc[rows, "c"] = ITEMS["c"].mean() if how == "mean" else rng.uniform(-0.2, 2.5, count)
    with pytest.raises(ValueError, match=r"answers in column 'c' have fractions among them, such as -?\d\.\d"):
        hg.glasso_path(table, transform="polychoric")
    declared = table.astype({"c": pd.CategoricalDtype(np.unique(table["c"]), ordered=True)})
    as_gaps = table.where(table % 1 == 0)
    for remedied, missing in ((declared, "error"), (as_gaps, "pairwise")):
        path = hg.glasso_path(remedied, transform="polychoric", missing=missing, lambdas=0.5)
        assert (path.variables()["kind"] == "ordinal").all()


@pytest.mark.parametrize("column", [Z["e"].clip(0), Z["e"].round(1), ITEMS.mean(axis=1), (3 * Z["e"]).round()])
def test_measurements_beside_answers_stay_continuous(column):
    read = hg.glasso_path(ITEMS.assign(e=column), transform="polychoric", lambdas=0.5).variables()
    assert read.to_dict("list") == {"kind": ["ordinal"] * 4 + ["continuous"], "levels": [(0, 1, 2, 3)] * 4 + [None]}


def test_polychoric_never_becomes_pearson_in_silence():
    long_scales = (2 * Z).round()
    with pytest.raises(ValueError, match=r"no column is ordinal.*ordered Categorical"):
        hg.glasso_path(long_scales, transform="polychoric")
    declared = long_scales.apply(lambda column: pd.Categorical(column, ordered=True))
    assert (hg.glasso_path(declared, transform="polychoric")[0].variables()["kind"] == "ordinal").all()


@pytest.mark.parametrize(
    "words",
    [("Unchecked", "Checked"), ("No", "Yes"), ("not selected", "Selected"), ("Non-smoker", "smoker"), ("None", "Any"),
     ("2. No", "1. Yes"), ("incorrect", "correct"), ("9", "10"), ("absent", "present"), ("FALSE", "TRUE")],
)  # fmt: skip
@pytest.mark.parametrize("hold", [np.array, pd.Categorical, lambda words: pd.Categorical(words, ordered=True)])
def test_words_tell_which_level_is_one(words, hold):
    path = hg.ising_path(ON.assign(b=hold(np.where(ON["b"], words[1], words[0]))), lambdas=0.05, tol=1e-9)
    assert_allclose(path[0].weights.toarray(), weights(ON, hg.ising_path), atol=1e-7)
    assert path[0].variables().loc["b"].tolist() == ["binary", words]


def test_words_that_do_not_tell_need_an_order():
    sides = np.where(ON["b"], "left", "right side")
    with pytest.raises(ValueError, match=r"column 'b', such as 'left' and 'right side'.*ordered=True"):
        hg.ising_path(ON.assign(b=sides))
    ordered = ON.assign(b=pd.Categorical(sides, ["right side", "left"], ordered=True))
    assert_allclose(weights(ordered, hg.ising_path), weights(ON, hg.ising_path), atol=1e-7)
    everywhere = np.where(ON, "a", "b")  # either order gives the same graph
    assert_allclose(weights(everywhere, hg.ising_path), weights(ON, hg.ising_path), atol=1e-7)


@pytest.mark.parametrize(
    "scale", [SCALE, ["disagree", "neutral", "agree", "strongly agree"], ["none", "low", "mid", "high"]]
)
def test_the_way_from_read_spss(tmp_path, scale):
    pyreadstat.write_sav(
        ITEMS, tmp_path / "a.sav", variable_value_labels={name: dict(enumerate(scale)) for name in ITEMS}
    )
    labelled = pd.read_spss(tmp_path / "a.sav")
    with pytest.raises(ValueError, match="convert_categoricals=False"):
        hg.glasso_path(labelled)
    assert_array_equal(weights(pd.read_spss(tmp_path / "a.sav", convert_categoricals=False)), weights(ITEMS))
    by_name = labelled.apply(lambda column: column.astype(str).astype("category").cat.as_ordered())
    with pytest.raises(ValueError, match=r"alphabetical order.*contradict.*\.cat\.codes"):
        hg.glasso_path(by_name)
    assert_array_equal(weights(labelled.astype(pd.CategoricalDtype(scale, ordered=True))), weights(ITEMS))
    assert hg.glasso_path(by_name.apply(lambda column: column.cat.codes))[-1].n_edges


@given(st.integers(0, 999), st.sampled_from([30, 300, 3000]), st.sampled_from([0, 0.6, -0.9]))
def test_a_true_order_that_is_alphabetical_passes(seed, n, r):
    codes = pd.DataFrame(np.digitize(chain_data(n, 6, r, seed), [-0.8, 0, 0.8]))
    grades = codes.apply(lambda column: pd.Categorical.from_codes(column, list("ABCD"), ordered=True))
    assert hg.glasso_path(grades, lambdas=0.5).variables().loc[0].tolist() == ["continuous", tuple("ABCD")]


def test_an_order_that_contradicts_the_words():
    stata = ON.assign(b=pd.Categorical(np.where(ON["b"], "Yes", "No"), ["Yes", "No"], ordered=True))
    with pytest.raises(ValueError, match=r"'Yes' < 'No', contradicts.*astype\(str\)"):
        hg.ising_path(stata)
    assert_allclose(weights(stata.astype({"b": str}), hg.ising_path), weights(ON, hg.ising_path), atol=1e-7)


def test_imputed_values_in_skewed_and_in_standardised_items():
    z = chain_data(1000, 3)
    skewed = np.digitize(z, [0.6, 1.3, 2]).astype(float)
    skewed[:150, 0] = np.random.default_rng(0).uniform(0, 2, 150)
    seven = np.digitize(z, np.linspace(-1.5, 1.5, 6)).astype(float)
    seven[0, 0] = seven[:, 0].mean() + 0.01
    for items in (skewed, (seven - seven.mean(axis=0)) / seven.std(axis=0)):
        with pytest.raises(ValueError, match="column 0 have fractions among them"):
            hg.polychoric(items)


def test_a_measurement_in_halves_is_continuous():
    hours = np.clip(np.round(7 + 1.5 * chain_data(len(ITEMS), 1)[:, 0]), 4, 10) - 0.5 * (np.arange(len(ITEMS)) % 8 == 0)
    path = hg.glasso_path(ITEMS.assign(sleep=hours), transform="polychoric", lambdas=0.5)
    assert path.variables().loc["sleep", "kind"] == "continuous"


@pytest.mark.parametrize("labels", [[-1, 1, -99], [1, 2, 99], ["m", "f", ""]])
def test_codes_make_no_group(labels):
    with pytest.raises(ValueError, match=f"{labels[-1]!r}, which looks like a missing value"):
        hg.joint_glasso_path(ITEMS, np.resize(labels, len(ITEMS)))


def test_positions_after_a_column_was_left_out():
    table = ITEMS.copy()
    table.insert(0, "day", np.arange(len(table)))
    with pytest.warns(UserWarning, match="no variable"), pytest.raises(ValueError, match="use labels"):
        hg.glasso_path(table, zeros=[(1, 2)])
    for transform in (hg.polychoric, hg.nonparanormal):
        with pytest.warns(UserWarning, match="no variable"):
            assert list(transform(table)) == list(ITEMS)
    assert hg.glasso_path(ITEMS.rename(columns={"b": "ID"})).labels[1] == "ID"


def test_filtering_by_a_column_of_groups():
    table = ITEMS.assign(g=np.resize(["x", "y"], len(ITEMS)))
    table.loc[table["g"] == "x", "a"] = 0
    kept = hg.filter_variables(table, groups="g").data
    assert hg.joint_glasso_path(kept, "g", lambdas=0.2).labels == list(ITEMS)[1:]


def test_ids_are_no_variables():
    for table in (Z.assign(SubjectID=10**17 + np.arange(1500)[::-1]), Z.rename_axis("row").reset_index()):
        with pytest.warns(UserWarning, match="row numbers or ids"):
            assert hg.glasso_path(table, lambdas=0.5).labels == list(Z)
    repeated = Z.assign(id=np.arange(1500) // 3)
    with pytest.raises(ValueError, match=r"ids in column 'id'.*rename it"):
        hg.glasso_path(repeated)
    assert hg.glasso_path(repeated.rename(columns={"id": "wave"}), lambdas=0.5).labels[-1] == "wave"


@pytest.mark.parametrize(
    ("odd", "message"), [("Male", "'Male' beside 'male'"), ("-99", "'-99', which looks like a missing")]
)
def test_spellings_and_codes_are_no_groups(odd, message):
    groups = ["male", "female", odd] * 500
    with pytest.raises(ValueError, match=message):
        hg.joint_glasso_path(Z, groups)
    assert len(hg.joint_glasso_path(Z, pd.Categorical(groups, ordered=True), lambdas=0.5)[0].groups) == 3


@pytest.mark.filterwarnings("ignore:.*share few rows")
@pytest.mark.parametrize("path", [hg.glasso_path, hg.neighborhood_path])
def test_a_pair_that_is_forced_to_zero_need_not_be_observed_together(path):
    forms = Z.assign(a=Z["a"].mask(Z.index < 750), b=Z["b"].where(Z.index < 750))
    with pytest.warns(UserWarning, match="never observed together"):
        path(forms, missing="pairwise", zeros=[("a", "c")])
    best = hg.select(path(forms, missing="pairwise", zeros=[("a", "b")]), "stars", seed=0).best
    assert "b" not in best.neighbors("a") and "d" in best.neighbors("c")


def test_percentages_on_stacked_ranks_are_no_counts():
    species = 100 * np.exp(Z[:20]).div(np.exp(Z[:20]).sum(axis=1), axis=0)
    genera = pd.DataFrame({"g__A": species.iloc[:, :2].sum(axis=1), "g__B": species.iloc[:, 2:].sum(axis=1)})
    species.columns = [f"g__{genus}|s__{j}" for j, genus in enumerate("AABBB")]
    with pytest.raises(ValueError, match=r"nested ranks.*such as the species.*relative abundances"):
        hg.glasso_path(genera.join(species), transform="clr")
    with pytest.raises(ValueError, match="relative abundances"):
        hg.glasso_path(genera.join(species).to_numpy(), transform="clr")
    assert (hg.glasso_path(species, transform="mclr", lambdas=0.5).variables()["kind"] == "count").all()


def test_a_filter_removes_what_is_constant_in_one_group():
    groups = np.arange(1500) % 2
    table = Z.assign(f=Z["a"] ** 2 * groups, g=Z["b"] ** 2 * groups)
    with pytest.raises(ValueError, match="filter_variables does when it gets the same rows and groups"):
        hg.joint_glasso_path(table, groups)
    assert hg.joint_glasso_path(hg.filter_variables(table, groups=groups).data, groups, lambdas=0.5).labels == list(Z)


def test_a_filter_returns_the_kind_of_table_that_it_got():
    table = ITEMS.assign(flat=1.0).rename(index=str)
    cells = anndata.AnnData(0 * table, pd.DataFrame({"kind": ["x", "y"] * 750}, table.index), layers={"raw": table})
    kept = hg.filter_variables(cells, layer="raw").data
    assert hg.joint_glasso_path(kept, "kind", lambdas=0.5).labels == list(Z) and not cells.X.any()
    taxa = hg.filter_variables(biom.Table(table.to_numpy().T, table.columns, table.index)).data
    assert list(taxa.ids("observation")) == list(Z)
    for bare in (table.to_numpy(), sparse.csr_array(table)):
        assert_array_equal(hg.filter_variables(bare).data, ITEMS)


@pytest.mark.parametrize("change", [lambda rows: rows[:, 0].sort(), lambda rows: rows.put(7, 3.0)])
def test_a_memory_map_that_has_changed_is_refused(tmp_path, change):
    np.save(tmp_path / "rows.npy", np.ascontiguousarray(Z))
    path = hg.glasso_path(rows := np.load(tmp_path / "rows.npy", mmap_mode="r+"))
    change(rows)
    for later in (
        lambda: hg.bootstrap(path, "ebic", n_resamples=2),
        lambda: hg.select(path, "cv"),
        lambda: hg.select(path, "ric"),
        lambda: path.save(tmp_path / "fit.npz", data=True),
    ):
        with pytest.raises(ValueError, match="changed since the path was fitted"):
            later()
    assert hg.bootstrap(hg.glasso_path(rows), "ebic", n_resamples=2).n_resamples == 2


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: hg.glasso_path(data, lambdas=0.1)[0],
        lambda data: hg.latent_glasso_path(data, rank=1, lambdas=0.1)[0],
        lambda data: hg.joint_glasso_path(data, [0, 1] * 750, lambdas=0.1)[0][1],
    ],
)
def test_the_observed_precision_inverts_the_covariance(fit):
    estimate = fit(Z.add(Z["a"][::-1].to_numpy(), axis=0) * [1, 10, 100, 1, 1]).in_data_units()
    assert_allclose(estimate.observed_precision @ estimate.covariance().to_numpy(), np.eye(5), atol=1e-9)
