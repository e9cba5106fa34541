"""The command's studies choose their graph as `find_graph` does."""

import json

import pandas as pd
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso.cli import main
from tests.problems import chain_data


def test_the_commands_studies_take_it_by_default(tmp_path):
    table = pd.DataFrame(chain_data(300, 6), columns=list("abcdef"))
    table.to_csv(tmp_path / "x.csv", index=False)
    assert (
        main(["fit", str(tmp_path / "x.csv"), "-o", str(tmp_path), "--report", "--fdr", "0.05", "--rds", "--save"]) == 0
    )
    assert json.loads((tmp_path / "run.json").read_text())["selection"]["criterion"] == "fdr"
    assert_allclose(pd.read_csv(tmp_path / "selected_edges.csv")["z"], hg.find_graph(table, fdr=0.05).edges()["z"])
