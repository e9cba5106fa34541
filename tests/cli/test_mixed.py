"""hdglasso fit --method mixed, --reverse and --communities."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import hdglasso as hg
from hdglasso.cli import main
from tests.mixed import markov_field

TABLE, KINDS, _ = markov_field(400, 9)
TABLE = TABLE.assign(
    v1=TABLE["v1"].map({True: "Yes", False: "No"}),
    v4=TABLE["v4"].map({"a": "None", "b": "asthma, mild", "c": "=COPD"}),
    v7=TABLE["v7"].map({"a": 1, "b": 2, "c": 3, "d": 4}),
    v8=TABLE["v8"].map({True: "female", False: "male"}),
)[["v4", *TABLE.columns.drop("v4")]]
MIXED = ["--method", "mixed", "--counts", "v2,v5", "--select", "fdr", "--out", "out"]
EXPECTED = hg.select(hg.mixed_path(TABLE, kinds=KINDS | {"v7": "categorical"})).best.edges()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_expected_edges():
    found = pd.read_csv("out/selected_edges.csv")
    pd.testing.assert_frame_equal(found[list(EXPECTED)], EXPECTED, check_dtype=False)


def test_a_clinical_table_from_the_file_to_the_report():
    typed = TABLE.copy()
    typed.loc[typed.index[typed["v8"] == "male"][-1], "v8"] = "male "
    typed.to_csv("table.csv", index=False)
    assert main(["fit", "table.csv", *MIXED, "--nominal", "v7", "--bootstrap", "5", "--report", "--save"]) == 0
    assert_expected_edges()
    assert hg.load("out/fit.npz").best.variables().loc["v4", "kind"] == "categorical"
    assert {"None", "'=COPD"} <= set(pd.read_csv("out/coefficients.csv", keep_default_na=False)["response_level"])
    assert "Grey edges have no sign" in Path("out/report.html").read_text("utf-8")
    assert json.loads(Path("out/run.json").read_text("utf-8"))["status"] == "success"


def test_an_spss_file_says_what_is_nominal(capsys):
    measures = dict.fromkeys(TABLE, "scale") | {"v7": "nominal"}
    labels = {"v7": {1: "north", 2: "east", 3: "south", 4: "west"}}
    pyreadstat.write_sav(TABLE, "table.sav", variable_measure=measures, variable_value_labels=labels)
    assert main(["fit", "table.sav", *MIXED]) == 0
    assert_expected_edges()
    assert "categorical, east, south, north, west: v7" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, ["--out", "out"], "If they have none, pass --method mixed"),
        ({}, ["--out", "out", "--counts", "v2"], "--counts goes with --method mixed"),
        ({"note": [f"seen on day {k % 300}" for k in range(400)]}, MIXED, "column 'note' has 300 different values"),
        ({"v2": np.arange(400) % 9 - 4}, MIXED, "column 'v2' is a count, but has -4"),
        ({"v0": ["?", *TABLE["v0"][1:]]}, MIXED, "'?'"),
        ({"gene": ["AA", "Aa", "aa", "AA"] * 100}, MIXED, "if they differ, pass --nominal gene"),
        ({"size": ["small", "large"] * 199 + ["small.", "large"]}, MIXED, "'small' beside 'small.'"),
        ({"dx": [1, 2, 3, 1, "other"] * 80}, MIXED, "If it is a level, pass --nominal dx"),
        ({}, [*MIXED, "--nominal", "v7", "--ordinal", "v7"], "--nominal and --ordinal both name 'v7'"),
        ({}, [*MIXED, "--counts", "v4"], "--counts names 'v4'"),
    ],
)
def test_mistakes_are_named(change, options, message, capsys):
    TABLE.assign(**change).to_csv("table.csv", index=False)
    assert main(["fit", "table.csv", *options]) == 2
    assert message in capsys.readouterr().err


def test_declared_levels_may_differ_in_case_alone():
    TABLE.assign(gene=["AA", "Aa", "aa", "AA"] * 100).to_csv("table.csv", index=False)
    assert main(["fit", "table.csv", *MIXED, "--nominal", "gene", "--save"]) == 0
    assert set(hg.load("out/fit.npz").best.variables().loc["gene", "levels"]) == {"AA", "Aa", "aa"}


def test_reversed_items_and_walktrap():
    data = pd.DataFrame(hg.simulate(300, 12, "cluster", seed=0).data).add_prefix("q")
    data.to_csv("items.csv", index=False)
    assert main(["fit", "items.csv", "--out", "out", "--reverse", "q1:q3", "--communities", "walktrap"]) == 0
    expected = hg.find_graph(data, reverse=["q1", "q2", "q3"]).nodes(communities="walktrap")
    found = pd.read_csv("out/nodes.csv", index_col="node").rename_axis(None)
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)
