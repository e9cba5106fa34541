"""Counts give one graph in every format, and what is known of the taxa travels with it."""

import json
from pathlib import Path

import anndata
import biom
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.io import mmwrite

import hdglasso as hg
from hdglasso.cli import main

COUNTS = pd.DataFrame(
    np.random.default_rng(0).poisson(30 * np.exp(hg.simulate(600, 10, "band", seed=0).data)),
    [f"s{i}" for i in range(600)],
    list("abcdefghij"),
)
TABLE = COUNTS.assign(rare=[1] + [0] * 599)
PHYLA = ["Firmicutes"] * 5 + ["Proteobacteria"] * 6
LINEAGES = [f"k__Bacteria; p__{each}" for each in PHYLA]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts, taxonomy = sparse.csr_matrix(TABLE), pd.DataFrame({"Taxon": LINEAGES}, TABLE.columns)
    taxonomy.to_csv("taxonomy.tsv", sep="\t", index_label="Feature ID")
    TABLE.to_parquet("x.parquet")
    described = pd.DataFrame({"phylum": PHYLA}, TABLE.columns)
    anndata.AnnData(counts * 0, TABLE[[]], described, layers={"counts": counts}).write_h5ad("x.h5ad")
    table = biom.Table(counts.T, TABLE.columns, TABLE.index, [{"taxonomy": each.split("; ")} for each in LINEAGES])
    Path("x.biom").write_text(table.to_json("test"))
    Path("x.tsv").write_text(table.to_tsv("taxonomy", "taxonomy", "; ".join))
    mmwrite("matrix.mtx", counts.T)
    taxonomy[[]].to_csv("features.tsv", header=False)


@pytest.mark.parametrize(
    "given",
    ["x.h5ad --layer counts", "x.biom", "x.tsv"]
    + [f"{file} --node-attributes taxonomy.tsv" for file in ("x.parquet", "matrix.mtx")],
)
def test_every_format_gives_the_librarys_graph(given):
    options = "--out o --transform clr --min-prevalence 0.1 --select stars --seed 1"
    assert main(["fit", *given.split(), *options.split()]) == 0
    chosen = hg.select(hg.glasso_path(COUNTS, transform="clr"), "stars", seed=1)
    columns = ["weight", "stability"]
    assert_allclose(pd.read_csv("o/selected_edges.csv")[columns], chosen.best.edges()[columns], atol=1e-4)
    assert pd.read_csv("o/removed.csv").iloc[:, 0].tolist() == ["rare"]
    assert pd.read_csv("o/nodes.csv")["phylum"].tolist() == PHYLA[:10]
    graph = nx.read_graphml("o/selected.graphml")
    assert graph.nodes["j"]["phylum"] == "Proteobacteria"
    assert all(0 <= share <= 1 for *_, share in graph.edges(data="stability"))
    assert json.loads(Path("o/run.json").read_text())["selection"]["noise_edges"] < chosen.best.n_edges


def test_a_missing_layer_is_named(capsys):
    assert main(["fit", "x.h5ad", "--out", "o", "--layer", "raw"]) == 2
    assert "no layer 'raw'; its layers are 'counts'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "id,depth,site\na,0.5,gut\nb,NA,skin\n",
        ",Values,\nid,depth,site\na,0.5,gut\nb,,skin\n",
        "site;depth;id\ngut;0,5;a\nskin;;b\n",
    ],
)
def test_attributes_as_people_save_them(text):
    Path("facts.csv").write_text(text)
    assert main(["fit", "x.parquet", "--out", "o", "--lambdas", "0.5", "--node-attributes", "facts.csv"]) == 0
    nodes = pd.read_csv("o/nodes.csv")
    assert nodes["site"][:2].tolist() == ["gut", "skin"] and nodes["depth"].dropna().tolist() == [0.5]


def test_the_lineages_of_a_qiime_table_may_come_first():
    TABLE.T.assign(taxonomy=LINEAGES)[["taxonomy", *TABLE.index]].to_csv("x.tsv", sep="\t", index_label="#OTU ID")
    assert main(["fit", "x.tsv", "--out", "o", "--select", "ric"]) == 0
    assert pd.read_csv("o/nodes.csv")["phylum"].tolist() == PHYLA
