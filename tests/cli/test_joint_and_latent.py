import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso.cli import main
from tests.problems import chain_data, noise

STAGES = np.repeat(["early", "middle", "=late"], 150)
FRAME = pd.DataFrame(chain_data(450, 10) + noise(450, 1, 1), columns=list("abcdefghij"))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.assign(stage=STAGES).to_csv("x.csv", index=False)


def test_a_joint_study():
    options = "--method joint --groups stage --coupling sequence --similarity 0.1 2 --bootstrap 4 --report --save"
    assert main(["fit", "x.csv", "--out", "o", *options.split()]) == 0
    best = hg.select(hg.joint_glasso_path(FRAME, STAGES, coupling="sequence"), similarity=[0.1, 2]).best
    run = json.loads(Path("o/run.json").read_text())
    assert run["input"]["groups"] == ["early", "middle", "=late"] and run["selection"]["similarity"] == best.similarity
    assert_allclose(pd.read_csv("o/selected_edges.csv")["weight_middle"], best.edges()["weight_middle"], atol=1e-4)
    assert len(pd.read_csv("o/shared_edges.csv")) + len(pd.read_csv("o/differing_edges.csv")) == best.n_edges
    assert set(pd.read_csv("o/bootstrap_groups.csv")["group"]) == {"early", "middle", "'=late"}
    assert "weight_early" in nx.read_graphml("o/selected.graphml").edges["a", "b"]
    assert "with the sequence coupling at 2 times λ" in Path("o/report.html").read_text("utf-8")
    assert hg.load("o/fit.npz").best["early"].n_edges == best["early"].n_edges


def test_a_latent_study():
    assert (
        main(["fit", "x.csv", "--exclude", "stage", "--out", "o", "--method", "latent", "--rank", "1", "--report"]) == 0
    )
    best = hg.select(hg.latent_glasso_path(FRAME, rank=1)).best
    assert_allclose(pd.read_csv("o/factors.csv", index_col=0), best.factors(), atol=1e-4)
    assert "was at most 1" in Path("o/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method joint", "needs --groups"),
        ("--groups stage", "--groups does not apply to --method glasso"),
        ("--method latent --exclude stage", "pass either --rank, the number of factors, or --rank-penalty"),
        ("--method latent --rank 1 2 --select stars", "several values of --rank"),
        ("--method joint --groups a", "stage"),
    ],
)
def test_refusals(options, message, capsys):
    assert main(["fit", "x.csv", "--out", "o", *options.split()]) == 2 and message in capsys.readouterr().err
