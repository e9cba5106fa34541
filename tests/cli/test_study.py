import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso.cli import main
from tests.audit import dense

ORDINAL = "--variables a:h --transform polychoric --missing pairwise --seed 1"


@pytest.fixture(autouse=True)
def survey(frame, tmp_path, monkeypatch):
    """The last item has nine levels, so only the file can say that it is ordinal."""
    monkeypatch.chdir(tmp_path)
    items = (
        frame.apply(np.digitize, bins=[-1, -0.3, 0.3, 1])
        .add(1.0)
        .assign(h=np.digitize(frame["h"], np.linspace(-1.5, 1.5, 8)) + 1.0)
    )
    items = items.mask(np.eye(200, 8, dtype=bool))
    table = items.assign(sex=[2.0, 1.0] * 100, person=np.arange(200) // 2 + 100.0, town="Oslo")
    table.to_csv("survey.csv", index=False)
    described = {
        "column_labels": {"a": "=sleep <b>well</b>"},
        "variable_value_labels": {"sex": {1: "male", 2: "female"}},
    }
    codes = {
        "missing_ranges": {name: [{"lo": 97, "hi": 99}, 0] for name in items},
        "variable_measure": {"h": "ordinal"},
    }
    pyreadstat.write_sav(table.fillna({"a": 0}).fillna(98), "survey.sav", **described, **codes)
    tagged = table.astype({"a": object}).fillna({"a": "r"})
    pyreadstat.write_dta(tagged, "survey.dta", **described, missing_user_values={"a": ["r"]})
    rdata.write_rda("survey.rda", {"survey": table.astype({"town": object}), "n": 200})
    return table


def fit(command):
    return main(["fit", *command.split(), "--out", "out"])


def read(name, **options):
    return pd.read_csv(f"out/{name}.csv", **options)


def recorded():
    return json.loads(Path("out/run.json").read_text("utf-8"))


@pytest.mark.parametrize("ending", ["csv", "sav", "dta", "rda"])
def test_each_format_gives_the_librarys_network(survey, ending):
    items = survey.loc[:, :"h"].astype(
        {"h": pd.CategoricalDtype(range(1, 10), ordered=True)} if ending == "sav" else {}
    )
    assert fit(f"survey.{ending} {ORDINAL} --select ebic --save") == 0
    best = hg.select(hg.glasso_path(items, transform="polychoric", missing="pairwise"), "ebic").best
    assert_allclose(read("weights", index_col=0), dense(best.weights), atol=1e-12)
    assert_allclose(read("nodes", index_col="node")[list(best.nodes())], best.nodes(), atol=1e-12)
    assert_allclose(dense(hg.load("out/fit.npz").best.weights), dense(best.weights), atol=1e-12)


def test_a_whole_study(survey, capsys):
    study = "--bootstrap 20 --case-dropping 20 --compare sex --permutations 19 --subject person"
    assert (
        fit(f"survey.sav {ORDINAL} --exclude h {study} --node-groups One=a:c Two=d,e --report --figures pdf svg") == 0
    )
    design = {"subjects": survey["person"], "variation": "pooled"}
    path, run = hg.glasso_path(survey.loc[:, :"g"], transform="polychoric", missing="pairwise", **design), recorded()
    how = {"n_resamples": 20, "seed": 1}
    pd.testing.assert_frame_equal(read("bootstrap_edges"), hg.bootstrap_edges(path, **how))
    scales = {"One": ["a", "b", "c"], "Two": ["d", "e"]}
    dropped = hg.case_dropping(path, statistics=list(run["case_dropping"]), communities=scales, **how)
    assert run["case_dropping"] == pytest.approx(dropped.coefficients.to_dict(), abs=1e-3)
    assert {"edge", "betweenness", "bridge_strength", "predictability"} < set(run["case_dropping"])
    test = hg.compare_networks(path, survey["sex"], n_permutations=19, seed=1)
    assert [run["comparison"][name] for name in ("structure", "p_strength")] == pytest.approx(
        [test.structure, test.p_strength]
    )
    assert_allclose(read("comparison_edges")[["weight_male", "p_adjusted"]], test.edges()[["weight_1.0", "p_adjusted"]])
    assert read("nodes").loc[0, ["description", "group"]].tolist() == ["'=sleep <b>well</b>", "One"]
    assert "male (100 rows), female (100 rows)" in capsys.readouterr().out
    assert Path("out/network.pdf").read_bytes().startswith(b"%PDF") and ">One</text>" in Path(
        "out/network.svg"
    ).read_text("utf-8")
    page = Path("out/report.html").read_text("utf-8")
    for words in (
        "polychoric",
        "20 bootstrap resamples of the subjects",
        "19 permutations within subjects",
        "Psychometrika 44",
    ):
        assert words in page
    assert "&lt;b&gt;well" in page and page.count("<svg") == 9 and run["files"] == sorted(os.listdir("out"))
    assert fit("survey.csv --variables a:c --missing complete") == 0
    assert sorted(os.listdir("out")) == ["edges.csv", "path.csv", "run.json"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--method mb --select stars --subject person", "StARS, with 20 subsamples"),
        ("--method tiger --lambdas 0.2 --bootstrap 5 --transform kendall", "fixed at λ = 0.2"),
        ("--select cv --refit --no-standardize", "Associations were covariances"),
        ("--method ct --select ric --transform spearman", "rotation information"),
        ("--lambdas 0.99", "0 of 6 possible edges"),
    ],
)
def test_the_methods_paragraph_follows_the_settings(options, words):
    assert fit(f"survey.csv --variables a:d --missing complete --report {options}") == 0
    page = Path("out/report.html").read_text("utf-8")
    assert words in page and "196 cases, after leaving out 4" in page


def test_reports_on_binary_data_and_on_a_covariance(frame):
    (frame > 0).assign(arm=["x", "y"] * 99 + [None] * 2).to_csv("binary.csv", index=False)
    assert fit("binary.csv --method ising --compare arm --permutations 5 --report") == 0
    assert "left out the 2 of 200 rows that have no 'arm'" in recorded()["notes"]
    frame.cov().to_csv("cov.csv")
    assert fit("cov.csv --covariance --n-samples 200 --variables a:c --report") == 0
    assert "covariance matrix of 3 variables, from 200 cases" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "content",
    [
        "a,One\nb,one\nc,Two\n",
        "\tOne\ta\n\tOne\tb\n\tTwo\tc\n",
        "\ufeffScales\r\nitem;scale;\r\n a ; One;\r\n\r\nb;One;\r\nc;Two;\r\nd;;\r\nz;Ten;",
    ],
)
def test_node_groups_from_a_file(content):
    Path("scales.csv").write_text(content, "utf-8", newline="")
    assert fit("survey.csv --variables a:d --missing pairwise --node-groups scales.csv") == 0
    assert read("nodes", keep_default_na=False)["group"].tolist() == ["One", "One", "Two", ""]
    assert "--node-groups gives no group to column 'd'" in recorded()["notes"]


def test_a_nominal_variable_stops_unless_it_has_two_levels_or_an_order(survey, capsys):
    pyreadstat.write_sav(survey[["a", "b", "sex"]], "kinds.sav", variable_measure={"b": "nominal", "sex": "nominal"})
    assert fit("kinds.sav --missing pairwise") == 2 and "column 'b' is nominal" in capsys.readouterr().err
    assert fit("kinds.sav --missing pairwise --ordinal b") == 0 and recorded()["notes"] == []


@pytest.mark.parametrize("label", ["Don't know", "Does not apply", "REFUSED", "N/A"])
def test_a_labelled_refusal_that_is_not_declared_missing(survey, capsys, label):
    items = survey[["a", "b"]].fillna(6)
    pyreadstat.write_dta(items, "refused.dta", variable_value_labels={"b": {5: "Always", 6: label}})
    assert fit("refused.dta") == 2 and "--na-values b=6" in capsys.readouterr().err
    assert fit("refused.dta --na-values 6 --missing complete") == 0 and recorded()["input"]["n_dropped"] == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("survey.sav --missing pairwise --exclude person sex", "column 'town' holds 'Oslo'"),
        ("survey.sav --variables a:z", "--variables names 'z'"),
        (f"survey.sav {ORDINAL} --compare age", "no column called 'age'"),
        (f"survey.sav {ORDINAL} --compare town", "only the one value 'Oslo'"),
        (f"survey.sav {ORDINAL} --compare person", "group '100' has 2 rows"),
        (f"survey.sav {ORDINAL} --node-groups X=a,z", "--node-groups names 'z'"),
        (f"survey.sav {ORDINAL} --node-groups X=a:c Y=c", "'c' in both"),
        (f"survey.sav {ORDINAL} --node-groups absent.csv", "is neither"),
        (f"survey.sav {ORDINAL} --permutations 10", "goes with --compare"),
        (f"survey.sav {ORDINAL} --variation between", "--variation goes with"),
        (f"survey.sav {ORDINAL} --method mb --select ebic --bootstrap", "use --select fdr or --select cv"),
        ("two.rda", "its tables are 'x', 'y'; choose one with --object"),
        ("cut.sav", "not a whole file of SPSS"),
    ],
)
def test_what_is_refused(frame, capsys, command, message):
    rdata.write_rda("two.rda", {"x": frame, "y": frame})
    Path("cut.sav").write_bytes(Path("survey.sav").read_bytes()[:-999])
    assert fit(command) == 2 and message in capsys.readouterr().err and not os.path.exists("out")
