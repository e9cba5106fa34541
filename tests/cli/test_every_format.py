"""The same data give the same graph, or the same stop, from every format and container."""

import contextlib
import datetime
import decimal
import io
import json
import struct
from pathlib import Path

import anndata
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.io import mmwrite

import hdglasso as hg
from hdglasso.cli import main
from tests.cli.formats import CONTAINERS, FILES, write_qza
from tests.problems import chain_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KINDS = {
    "measured": (lambda z: z.round(3), None),
    "answers": (lambda z: np.digitize(z, [-0.5, 0.3, 1.0]).astype(float), "polychoric"),
    "counts": (lambda z: np.floor(8 * np.exp(z / 2)), "clr"),
}
STOPS = ("missing values", "is constant", "fractions among them", "relative abundances")


def fit(*arguments):
    """The chosen graph's weights, or the error's line."""
    with contextlib.redirect_stderr(said := io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
        code = main(["fit", *map(str, arguments), "--lambdas", "0.1", "--select", "bic", "--tol", "1e-9"])
    if code:
        return said.getvalue().splitlines()[-1]
    return pd.read_csv(Path(arguments[arguments.index("--out") + 1], "weights.csv"), index_col=0)


def outcome(result):
    return next(stop for stop in STOPS if stop in result) if isinstance(result, str) else np.asarray(result)


def of_library(data, **options):
    try:
        return hg.glasso_path(data, lambdas=0.1, tol=1e-9, **options)[0].weights.toarray()
    except ValueError as error:
        return str(error)


@settings(max_examples=6)
@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(list(KINDS)),
    flaw=st.sampled_from(["none", "gaps", "constant", "imputed"]),
    missing=st.sampled_from(["error", "pairwise", "complete"]),
)
@example(seed=1, kind="measured", flaw="gaps", missing="pairwise")
@example(seed=2, kind="measured", flaw="gaps", missing="error")
@example(seed=3, kind="counts", flaw="gaps", missing="complete")
@example(seed=4, kind="answers", flaw="imputed", missing="error")
@example(seed=5, kind="answers", flaw="constant", missing="pairwise")
def test_every_format_and_container_agrees(tmp_path_factory, seed, kind, flaw, missing):
    folder, (make, transform) = tmp_path_factory.mktemp("formats"), KINDS[kind]
    table = pd.DataFrame(make(chain_data(80, 5, seed=seed)), columns=list("abcde"))
    if flaw in ("gaps", "imputed"):
        table.iloc[[3, 40, 79], 1] = np.nan if flaw == "gaps" else 1.4375  # in text, 1.375 could be a thousand
    table["c"] = 2.0 if flaw == "constant" else table["c"]
    expected = outcome(of_library(table, missing=missing, transform=transform))

    found = {
        name: of_library(hold(table, folder), missing=missing, transform=transform) for name, hold in CONTAINERS.items()
    }
    for name, write in FILES.items():
        write(table, folder / name)
        options = ["--missing", missing] + (["--transform", transform] if transform else [])
        found[name] = fit(folder / name, "--out", folder / f"{name}-out", *options)
    for name, result in found.items():
        if isinstance(expected, str):
            assert isinstance(result, str) and expected in result, name
        else:
            assert not isinstance(result, str), (name, result)
            assert_allclose(result, expected, atol=1e-6, err_msg=name)


SCALE = ["never", "rarely", "sometimes", "often"]
CODES = pd.DataFrame(np.digitize(chain_data(600, 4), [-0.6, 0.1, 0.9]), columns=list("abcd"))
ORDERED = CODES.apply(lambda codes: pd.Categorical.from_codes(codes, SCALE, ordered=True))
MEASURED = pd.DataFrame(chain_data(60, 3).round(3), columns=list("abc"))


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recorded():
    return json.loads(Path("o/run.json").read_text("utf-8"))


@pytest.mark.parametrize("transform", [[], ["--transform", "polychoric"]])
def test_ordered_answers_keep_their_order_and_their_names(transform):
    enum = pl.from_pandas(ORDERED.astype(str)).cast(pl.Enum(SCALE))
    ORDERED.to_parquet("pandas.parquet")
    enum.write_parquet("polars.parquet")
    ORDERED.to_csv("text.csv", index=False)
    labels = {name: dict(enumerate(SCALE, 1)) for name in CODES}
    pyreadstat.write_sav(
        CODES + 1, "a.sav", variable_value_labels=labels, variable_measure=dict.fromkeys(CODES, "ordinal")
    )
    expected = of_library(CODES, transform=(transform or [None])[-1])
    for held in (ORDERED, enum, pa.Table.from_pandas(ORDERED)):
        assert_allclose(of_library(held, transform=(transform or [None])[-1]), expected, atol=1e-7)
    levels = ["--levels", ",".join(SCALE)]
    of_polars = ["polars.parquet"]
    if not pq.read_schema("polars.parquet").field("a").type.ordered:  # older versions do not mark an Enum so
        assert "pass --levels" in fit(*of_polars, "--out", "o")
        of_polars += levels
    for given_as in (["pandas.parquet"], of_polars, ["a.sav"], ["text.csv", *levels]):
        assert_allclose(fit(*given_as, "--out", "o", *transform), expected, atol=1e-7)
        assert recorded()["input"]["levels"]["b"] == {"kind": "ordinal" if transform else "continuous", "levels": SCALE}


@pytest.mark.parametrize("levels", [SCALE, [50, 40, 30, 20]])
def test_an_order_that_parquet_has_lost_is_asked_for(levels):
    table = CODES.assign(b=pd.Categorical.from_codes(CODES["b"], levels, ordered=True))
    table.to_parquet("a.parquet", use_dictionary=levels is not SCALE)
    assert "column 'b' has an order, but does not keep which" in fit("a.parquet", "--out", "o")
    found = fit("a.parquet", "--out", "o", "--levels", "b=" + ",".join(map(str, levels)))
    assert_allclose(found, of_library(CODES), atol=1e-7)


def test_a_level_called_none_is_no_gap():
    levels = ["None", "Mild", "Moderate", "Severe"]
    CODES.map(levels.__getitem__).assign(x=MEASURED["a"].astype(object)).fillna({"x": "None"}).to_csv("a.csv")
    assert fit("a.csv", "--out", "o", "--levels", ",".join(levels), "--missing", "complete").shape == (5, 5)
    assert recorded()["input"]["n_samples"] == 60
    assert_allclose(
        fit("a.csv", "--out", "o", "--levels", ",".join(levels), "--exclude", "x"), of_library(CODES), atol=1e-7
    )


@pytest.mark.parametrize("text_width", [0, 9, 255, 300, 600])
def test_the_weight_of_an_spss_file_is_used(text_width):
    table = MEASURED.assign(w=np.random.default_rng(0).uniform(0.5, 2, 60))
    table = table[["a", "w", "b", "c"]]
    if text_width:
        table.insert(0, "remark", "x" * text_width)
    pyreadstat.write_sav(table, "a.sav")
    content = bytearray(Path("a.sav").read_bytes())
    (n_slots,) = struct.unpack_from("<i", content, 68)
    struct.pack_into("<i", content, 76, n_slots - 2)
    Path("a.sav").write_bytes(content)
    weighted = of_library(MEASURED, sample_weight=table["w"])
    assert_allclose(fit("a.sav", "--out", "o", "--variables", "a:c"), weighted, atol=1e-7)
    assert_allclose(fit("a.sav", "--out", "o", "--variables", "a:c", "--exclude", "w"), of_library(MEASURED), atol=1e-7)


def test_labels_tell_which_code_means_yes():
    on = (CODES > 1).astype(int)
    labels = {"a": {1: "Yes", 2: "No"}, "b": {0: "Unchecked", 1: "Checked"}}
    pyreadstat.write_sav(on.assign(a=2 - on["a"]), "a.sav", variable_value_labels=labels)
    on.assign(a=np.where(on["a"], "Yes", "No"), b=np.where(on["b"], "Checked", "Unchecked")).to_csv("a.csv")
    expected = hg.ising_path(on, lambdas=0.1, tol=1e-9)[0].weights.toarray()
    for file in ("a.sav", "a.csv"):
        assert_allclose(fit(file, "--out", "o", "--method", "ising"), expected, atol=1e-6)
        assert recorded()["input"]["levels"]["b"] == {"kind": "binary", "levels": ["Unchecked", "Checked"]}


@pytest.mark.parametrize(
    "lineage",
    [
        "sk__Bacteria;k__;p__Firmicutes;c__Bacilli",
        "Root;k__Bacteria;p__Firmicutes;c__Bacilli",
        "k__Bacteria|p__Firmicutes|c__Bacilli",
        "d__Bacteria; p__Firmicutes; c__Bacilli; o__",
        "D_0__Bacteria;D_1__Firmicutes;D_2__Bacilli",
        "Root;Bacteria;Firmicutes;Bacilli",
    ],
)
def test_ranks_go_by_their_prefixes(lineage):
    MEASURED.to_csv("a.csv")
    taxonomy = "Feature ID\tTaxon\n" + "".join(f"{name}\t{lineage}\n" for name in MEASURED)
    write_qza("taxonomy.qza", "FeatureData[Taxonomy]", "taxonomy.tsv", taxonomy)
    fit("a.csv", "--out", "o", "--node-attributes", "taxonomy.qza")
    assert pd.read_csv("o/nodes.csv").loc[0, "kingdom":].tolist() == ["Bacteria", "Firmicutes", "Bacilli"]


def test_a_10x_matrix_gives_its_genes_unless_asked():
    types = ["Gene Expression", "Antibody Capture", "Gene Expression", "Multiplexing Capture"]
    features = pd.DataFrame({"symbol": list("wxyz"), "feature_types": types}, ["101", "007", "103", "104"])
    mmwrite("matrix.mtx", sparse.coo_array(CODES.to_numpy().T))
    features.to_csv("features.tsv.gz", sep="\t", header=False)
    cells = anndata.AnnData(sparse.csr_matrix(CODES.to_numpy(float)), var=features)
    cells.write_h5ad("a.h5ad")
    assert hg.glasso_path(cells).labels == ["101", "103"]
    for file in ("matrix.mtx", "a.h5ad"):
        assert list(fit(file, "--out", "o")) == ["101", "103"]
        assert list(fit(file, "--out", "o", "--feature-types", *types[:2])) == ["101", "007", "103"]


def test_decimals_and_booleans_with_gaps():
    table = MEASURED.assign(b=(MEASURED["b"] > 0).astype(float).mask(MEASURED.index < 2))
    columns = {
        "a": [decimal.Decimal(f"{each:.3f}") for each in table["a"]],
        "b": table["b"].astype("boolean"),
        "c": table["c"],
    }
    arrow = pa.table(columns)
    pq.write_table(arrow, "a.parquet")
    expected = of_library(table, missing="pairwise")
    for held in (arrow, arrow.to_pandas(), arrow.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(arrow)):
        assert_allclose(of_library(held, missing="pairwise"), expected, atol=1e-7)
    assert_allclose(fit("a.parquet", "--out", "o", "--missing", "pairwise"), expected, atol=1e-7)


@pytest.mark.parametrize("date", [1e18, datetime.date(2020, 1, 1)])
def test_a_date_is_no_variable_and_cannot_overflow(date):
    pyreadstat.write_sav(MEASURED.assign(born=date), "a.sav", variable_format={"born": "DATE11"})
    assert "pass --exclude born" in fit("a.sav", "--out", "o")
    assert_allclose(fit("a.sav", "--out", "o", "--exclude", "born"), of_library(MEASURED), atol=1e-7)


def test_old_stata_labels_in_another_encoding():
    MEASURED.to_stata("a.dta", version=117, write_index=False, variable_labels={"a": "âîçðàñò"})  # cp1251, as Latin-1
    fit("a.dta", "--out", "o", "--encoding", "cp1251")
    assert pd.read_csv("o/nodes.csv")["description"][0] == "возраст"


def test_sample_ids_that_look_like_fractions():
    counts = CODES[:60].set_axis([f"10317.{i:09d}" for i in range(1, 61)])
    counts.to_csv("rows.tsv", sep="\t", index_label="sample_name")
    counts.T.to_csv("columns.tsv", sep="\t", index_label="#OTU ID")
    for file in ("rows.tsv", "columns.tsv"):
        assert_allclose(
            fit(file, "--out", "o", "--drop-samples", "10317.000000010"),
            of_library(counts.drop("10317.000000010")),
            atol=1e-7,
        )


def test_a_sheet_of_one_text_column():
    pd.DataFrame({"remark": ["first", "second", "third", "first"]}).to_excel("a.xlsx", index=False)
    assert fit("a.xlsx", "--out", "o").startswith("hdglasso: error: cannot read a.xlsx")


def test_an_unordered_factor_of_numbers_is_nominal():
    table = CODES.astype(float).assign(b=pd.Categorical(CODES["b"].astype(str).astype(object)))
    rdata.write_rds("a.rds", table)
    table.to_parquet("a.parquet")
    for file in ("a.rds", "a.parquet"):
        assert "column 'b' is nominal" in fit(file, "--out", "o")


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_backed_anndata_reaches_other_processes(is_sparse):
    values = CODES.to_numpy(float)
    anndata.AnnData(sparse.csr_matrix(values) if is_sparse else values).write_h5ad("a.h5ad")
    with joblib.parallel_config("loky", n_jobs=2):
        found = hg.select(hg.glasso_path(anndata.read_h5ad("a.h5ad", backed="r"), lambdas=[0.3, 0.1]), "cv", seed=0)
    assert_allclose(found.scores, hg.select(hg.glasso_path(values, lambdas=[0.3, 0.1]), "cv", seed=0).scores, rtol=1e-5)
