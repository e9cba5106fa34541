"""A run never loses a file that is not an earlier run's, as that left it."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hdglasso.cli import _fit, main


@pytest.fixture(autouse=True)
def earlier_run(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("a.csv")
    assert fit("--bootstrap", "3") == 0


def fit(*options):
    return main(["fit", "a.csv", "--out", "o", *options])


def edit(name):
    with Path("o", name).open("a") as file:
        file.write("my notes\n")
    later = Path("o/run.json").stat().st_mtime + 1
    os.utime(Path("o", name), (later, later))


def without_checksums():
    record = json.loads(Path("o/run.json").read_text())
    Path("o/run.json").write_text(json.dumps({key: value for key, value in record.items() if key != "checksums"}))


@pytest.mark.parametrize("prepare", [lambda: None, without_checksums])
def test_an_edited_file_stays_and_removed_ones_are_listed(capsys, prepare):
    prepare()
    edit("nodes.csv")
    assert fit("--select", "bic") == 2 and "nodes.csv was changed" in capsys.readouterr().err
    assert fit() == 0 and "removed the earlier run's selected_edges.csv" in capsys.readouterr().err
    assert sorted(os.listdir("o")) == ["edges.csv", "nodes.csv", "path.csv", "run.json"]
    assert Path("o/nodes.csv").read_text().endswith("my notes\n")
    Path("o/nodes.csv").rename("mine.csv")
    assert fit("--select", "bic") == 0


def test_an_edited_record_stays():
    Path("o/run.json").write_text(annotated := Path("o/run.json").read_text().replace('"notes": [', '"notes": ["mine"'))
    assert fit() == 2 and Path("o/run.json").read_text() == annotated


def test_a_file_that_appears_during_a_run_and_the_run_both_survive(monkeypatch):
    analyse = _fit.analyse
    monkeypatch.setattr(_fit, "analyse", lambda *given, **named: edit("nodes.csv") or analyse(*given, **named))
    assert fit("--select", "bic") == 0 and Path("o/nodes.csv").read_text().endswith("my notes\n")
    (aside,) = Path("o").glob("run-*")
    assert len(pd.read_csv(aside / "nodes.csv")) == 8 and Path("o/bootstrap_edges.csv").exists()


@pytest.mark.skipif(os.name != "posix", reason="it needs modes and links")
def test_modes_and_links_survive():
    Path("o/edges.csv").chmod(0o600)
    assert fit() == 0 and stat.S_IMODE(Path("o/edges.csv").stat().st_mode) == 0o600
    Path("o/nodes.csv").symlink_to("nowhere")
    assert fit("--select", "bic") == 2 and Path("o/nodes.csv").is_symlink()


def test_graphml_spells_infinity_as_its_schema_does():
    pd.DataFrame({"name": list("ab"), "ratio": [np.inf, -np.inf]}).to_csv("facts.csv", index=False)
    assert fit("--node-attributes", "facts.csv") == 0
    assert all(f">{word}<" in Path("o/selected.graphml").read_text() for word in ("INF", "-INF"))
