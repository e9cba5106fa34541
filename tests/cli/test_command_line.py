import hashlib
import json
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso.cli import _outputs, main
from tests.command import COMMAND, hdglasso
from tests.interrupt import OWN_CONSOLE, press_ctrl_c
from tests.problems import FRUSTRATED


@pytest.fixture(autouse=True)
def data_file(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_demo():
    result = hdglasso("demo")
    assert result.returncode == 0 and result.stderr == ""
    assert "residual" in result.stdout and "flavanoids" in result.stdout


def test_fit_writes_what_the_library_gives(frame, tmp_path):
    frame.columns = ["=SUM(A1)", "遺伝子", 'a "b", <c>', *"defgh"]
    frame.to_csv("data.csv")
    result = hdglasso(
        "fit", "data.csv", "--out", "out", "--select", "ebic", "--seed", 5, "--plots", "--rds", "--progress"
    )
    assert result.returncode == 0 and "ebic chose" in result.stdout and "100%" in result.stderr
    chosen = hg.select(hg.glasso_path(frame), "ebic")
    table, edges = pd.read_csv("out/path.csv"), pd.read_csv("out/edges.csv")
    assert_allclose(table["ebic"], chosen.scores)
    assert table["selected"].tolist().index(True) == chosen.index
    assert list(edges) == ["lambda", "source", "target", "weight"] and len(edges) == table["edges"].sum()
    assert {"'=SUM(A1)", "遺伝子", 'a "b", <c>'} <= set(edges["source"])
    assert_allclose(pd.read_csv("out/selected_edges.csv")["weight"], chosen.best.edges()["weight"])
    graph = nx.read_graphml("out/selected.graphml")
    graph = nx.relabel_nodes(graph, dict(graph.nodes(data="name")))
    assert list(graph) == list(frame) and nx.utils.edges_equal(
        graph.edges(data=True), chosen.best.to_networkx().edges(data=True)
    )
    run = json.loads((tmp_path / "out/run.json").read_text("utf-8"))
    assert (run["format_version"], run["seed"], run["options"]["tol"]) == (1, 5, 1e-5)
    assert run["input"]["sha256"] == hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest()
    assert run["files"] == sorted(os.listdir("out"))
    assert {"path.png", "selection.png", "network.png", "path.rds", "nodes.csv", "weights.csv"} < set(run["files"])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            "data.csv --method mb --rule and --lambdas 0.1,0.3 0.2",
            lambda f: hg.neighborhood_path(f, rule="and", lambdas=[0.1, 0.3, 0.2]),
        ),
        ("data.csv --method tiger --n-lambdas 3 --exclude a b", lambda f: hg.tiger_path(f.iloc[:, 2:], n_lambdas=3)),
        ("data.csv --method threshold --npn kendall", lambda f: hg.threshold_path(f, transform="kendall")),
        (
            "wide.csv --transpose --no-penalize-diagonal --select stars --threads 1",
            lambda f: hg.glasso_path(f, penalize_diagonal=False),
        ),
        (
            "cov.csv --covariance --n-samples 200 --select bic --refit --exclude h",
            lambda f: hg.select(hg.glasso_path(cov=f.iloc[:, :7].cov(), n_samples=200), "bic").path,
        ),
        ("votes.csv --method ising --select ebic", lambda f: hg.select(hg.ising_path(f > 0), "ebic").path),
    ],
)
@pytest.mark.filterwarnings("ignore:StARS")
def test_options_reach_the_library(frame, arguments, expected):
    frame.T.to_csv("wide.csv")
    frame.cov().to_csv("cov.csv")
    frame.map(lambda value: "yea" if value > 0 else "nay").to_csv("votes.csv", index=False)
    assert main(["fit", "--out", "out", *arguments.split()]) == 0
    assert_allclose(
        pd.read_csv("out/edges.csv")["weight"], pd.concat(fit.edges() for fit in expected(frame))["weight"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("gaps.csv", "column 'b'; pass --missing pairwise"),
        ("cov.csv", "pass --covariance"),
        ("data.csv --covariance", "square"),
        ("data.csv --lambdas -1", "--lambdas"),
        ("data.csv --exclude zebra", "'zebra'"),
        ("data.csv --rule and", "--rule does not apply"),
        ("data.csv --method mb --select ebic", "does not apply"),
        ("cov.csv --covariance --select ebic", "--n-samples"),
    ],
)
def test_bad_input_gets_one_line(frame, arguments, message):
    frame.assign(b=frame["b"].where(frame["b"] < 1)).to_csv("gaps.csv")
    frame.cov().to_csv("cov.csv")
    result = hdglasso("fit", "--out", "out", *arguments.split())
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr and not os.path.exists("out")


def test_exit_codes_tell_failures_apart_and_earlier_output_survives(tmp_path):
    np.save("frustrated.npy", FRUSTRATED)
    unconverged, unsolvable = (
        ["data.csv", "--max-iter", 1, "--tol", 1e-12],
        ["frustrated.npy", "--covariance", "--lambdas", 0.5, 0.1],
    )
    assert hdglasso("fit", "data.csv", "--out", "good").returncode == 0
    before = contents(tmp_path / "good")
    for arguments, code, status in [(unconverged, 3, "not_converged"), (unsolvable, 4, "no_solution")]:
        assert hdglasso("fit", *arguments, "--out", "good").returncode == code
        assert contents(tmp_path / "good") == before
        assert hdglasso("fit", *arguments, "--out", status).returncode == code
        assert json.loads((tmp_path / status / "run.json").read_text())["status"] == status


def test_a_new_run_replaces_only_the_old_runs_files(tmp_path):
    assert main(["fit", "data.csv", "--out", "out", "--select", "bic"]) == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    assert main(["fit", "data.csv", "--out", "out"]) == 0
    assert sorted(os.listdir("out")) == ["edges.csv", "notes.txt", "path.csv", "run.json"]
    (tmp_path / "edges.csv").write_text("mine")
    assert main(["fit", "data.csv", "--out", "."]) == 2 and (tmp_path / "edges.csv").read_text() == "mine"


@pytest.mark.parametrize(("failure", "code"), [(KeyboardInterrupt, 130), (OSError("the disk is full"), 2)])
def test_a_failure_while_writing_leaves_nothing(tmp_path, monkeypatch, failure, code):
    def fail(*_):
        raise failure

    assert main(["fit", "data.csv", "--out", "old"]) == 0
    before = contents(tmp_path / "old")
    monkeypatch.setattr(_outputs, "write_graphml", fail)
    for folder in ("old", "new"):
        assert main(["fit", "data.csv", "--out", folder, "--select", "aic", "--n-lambdas", "3"]) == code
    assert contents(tmp_path / "old") == before and sorted(os.listdir()) == ["data.csv", "old"]


# What Windows calls terminating cannot be caught.
@pytest.mark.parametrize("stop", [press_ctrl_c, *[subprocess.Popen.terminate] * (sys.platform != "win32")])
def test_an_interrupted_run(stop):
    np.save("slow.npy", np.random.default_rng(0).standard_normal((300, 1500)))
    with subprocess.Popen(
        [COMMAND, "fit", "slow.npy", "--out", "out", "--lambdas", "1e-3", "--progress"],
        stderr=subprocess.PIPE,
        **OWN_CONSOLE,
    ) as child:
        child.stderr.read(10)
        stop(child)
        errors = child.communicate(timeout=30)[1]
    assert child.returncode == 130 and b"Traceback" not in errors and not os.path.exists("out")


def test_check_without_r_says_what_to_install(tmp_path):
    result = hdglasso("check", "data.csv", env={"PATH": str(tmp_path)})
    assert result.returncode == 5 and "install.packages" in result.stderr and len(result.stderr.splitlines()) == 1


def test_graphml_follows_its_schema_and_gives_igraph_the_names(frame):
    frame.columns = ["a b", "a_b", "a/b", "a_b.1", "遺伝子", "1.5:x-y", "m²", '<"&">']
    frame.to_csv("data.csv")
    assert main(["fit", "data.csv", "--out", "out", "--select", "bic"]) == 0
    root = ElementTree.parse("out/selected.graphml").getroot()
    assert [child.tag.partition("}")[2] for child in root] == ["key"] * 4 + ["graph"]
    ids = [node.get("id") for node in root.findall(".//{*}node")]
    assert len(set(ids)) == 8 and all(re.fullmatch(r"[-.:_A-Za-z0-9\u4e00-\u9fa5]+", token) for token in ids)
    assert [ids[j] for j in (1, 3, 4, 5)] == ["a_b", "a_b.1", "遺伝子", "1.5:x-y"]
    assert {edge.get(end) for edge in root.findall(".//{*}edge") for end in ("source", "target")} <= set(ids)
    assert {data.get("key") for data in root.findall(".//{*}data")} == {key.get("id") for key in root[:4]}
    graph, chosen = igraph.Graph.Read_GraphML("out/selected.graphml"), hg.select(hg.glasso_path(frame), "bic").best
    assert graph.vs["name"] == list(frame)
    for source, target, weight in chosen.edges().itertuples(index=False):
        assert graph.es[graph.get_eid(source, target)]["weight"] == pytest.approx(weight)


def record_of(tmp_path, *arguments):
    assert main(["fit", "data.csv", "--out", "out", *arguments]) == 0
    return json.loads((tmp_path / "out/run.json").read_text("utf-8"))


def test_the_summary_and_the_record_say_what_was_used(frame, tmp_path, capsys):
    frame.iloc[:7, 0] = -99
    frame.rename_axis("id").to_csv("data.csv")
    options = "--na-values -99 --missing complete --exclude h --select stars --lambdas 0.9 0.8 --seed 1"
    run, summary = record_of(tmp_path, *options.split()), capsys.readouterr().out
    assert [run["input"][key] for key in ("n_rows", "n_dropped", "n_samples")] == [200, 7, 193]
    assert run["input"]["variables"] == list("abcdefg") and "variables: a, b, c, d, e, f, g\n" in summary
    assert [run["options"][key] for key in ("subsamples", "instability", "folds", "n_lambdas")] == [20, 0.1, None, None]
    assert "200 read, 7 dropped; sample size 193" in summary and "subsamples=20, instability=0.1" in summary
    assert "read -99 as missing in column 'a'" in run["notes"] and run["warnings"]
    assert all(remark in summary for remark in run["notes"] + run["warnings"])


def test_the_record_holds_the_grid_and_the_folds(tmp_path):
    run, lambdas = record_of(tmp_path, "--select", "cv"), pd.read_csv("out/path.csv")["lambda"]
    assert [run["options"][key] for key in ("folds", "n_lambdas", "lambda_min_ratio")] == [5, 10, 0.1]
    assert run["path"] == {"n_lambdas": len(lambdas), "lambda_min_ratio": pytest.approx(lambdas.min() / lambdas.max())}


@pytest.mark.parametrize(("method", "gamma"), [("glasso", 0.5), ("ising", 0.25)])
def test_the_record_holds_the_default_gamma(frame, tmp_path, method, gamma):
    (frame > 0).to_csv("data.csv")
    assert record_of(tmp_path, "--method", method, "--select", "ebic")["options"]["gamma"] == gamma


def test_doubtful_values_that_are_data_leave_a_note(frame, tmp_path):
    frame.assign(year=range(1800, 2000)).to_csv("data.csv")
    assert main(["fit", "data.csv", "--out", "out"]) == 2
    run = record_of(tmp_path, "--as-data")
    assert run["input"]["variables"][-1] == "year" and "'year' could be row numbers or ids" in run["notes"][0]
