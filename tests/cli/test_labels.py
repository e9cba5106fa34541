"""Groups and subjects are text, wherever they come from."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import rdata

from hdglasso.cli import main
from tests.cli.formats import FILES
from tests.problems import chain_data

Z = pd.DataFrame(chain_data(120, 4).round(3), columns=list("abcd"))


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(line):
    return main(["fit", *line.split(), "--out", "o", "--lambdas", "0.1", "--seed", "1"])


def compared(line):
    assert fit(f"{line} --compare g --permutations 3") == 0
    groups = json.loads(Path("o/run.json").read_text())["comparison"]["groups"]
    return {group["name"]: group["rows"] for group in groups}


def intervals(file):
    assert fit(f"{file} --subject who --bootstrap 10") == 0
    return Path("o/bootstrap_edges.csv").read_text()


@pytest.mark.parametrize(
    "ids", [[f"{i // 60 + 1}.{i // 3 % 20 + 1}" for i in range(120)], [str(2 * 10**17 + i // 3) for i in range(120)]]
)
def test_ids_that_a_float_would_merge_stay_apart(ids):
    Z.assign(who=ids).to_csv("numbers.csv", index=False)
    Z.assign(who=[f"x{each}" for each in ids]).to_csv("text.csv", index=False)
    assert intervals("numbers.csv") == intervals("text.csv")


def test_long_integers_with_a_gap_in_parquet():
    ids = [None] + [2 * 10**17 + i // 3 for i in range(1, 120)]
    pq.write_table(pa.table({**Z, "who": ids}), "a.parquet")
    Z.assign(who=[each and f"x{each}" for each in ids]).to_csv("text.csv", index=False)
    assert intervals("a.parquet") == intervals("text.csv")


@pytest.mark.parametrize("word", ["None", "NA"])
def test_a_word_for_a_gap_is_asked_about_and_can_be_kept(capsys, word):
    Z.assign(g=[word, "EU", "US"] * 40).to_csv("a.csv", index=False)
    assert fit("a.csv --compare g") == 2 and f"'{word}' in column 'g'" in capsys.readouterr().err
    assert compared("a.csv --as-data") == compared(f"a.csv --levels g={word},EU,US") == {word: 40, "EU": 40, "US": 40}
    assert compared(f"a.csv --na-values g={word}") == {"EU": 40, "US": 40}


@pytest.mark.parametrize("labels", [("1", "2"), ('"men"', '"women"')])
def test_rs_bare_na_is_a_gap_and_is_counted(labels):
    lines = Z.to_csv(index=False).splitlines()
    cells = ['"g"', *["NA"] * 20, *labels * 50]
    Path("a.csv").write_text("".join(f"{line},{cell}\n" for line, cell in zip(lines, cells)))
    assert compared("a.csv --report") == {label.strip('"'): 50 for label in labels}
    assert "120 rows read, 20 dropped" in Path("o/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("groups", "named"),
    [
        ([1, 2] * 55 + [-99] * 10, "'-99'"),
        ([1, 2] * 55 + [9] * 10, "'9'"),
        ([0, 1] * 55 + [999] * 10, "'999'"),
        (["m", "f"] * 55 + ["-9"] * 10, "'-9'"),
        (["male", "female"] * 55 + ["Male"] * 10, "'Male' beside 'male'"),
        (["New York", "Oslo"] * 55 + ["new  york"] * 10, "'New York' beside"),
    ],
)
def test_codes_and_spellings_are_no_groups(capsys, groups, named):
    Z.assign(g=groups).to_csv("a.csv", index=False)
    assert fit("a.csv --compare g") == 2 and named in capsys.readouterr().err


@pytest.mark.parametrize("levels", [(-1, 1), (-1, 0, 1), (7, 8, 9), (3, 6, 9), (0, 50, 100), (2019, 2020)])
def test_ordinary_numbers_are_groups(levels):
    Z.assign(g=np.resize(levels, 120)).to_csv("a.csv", index=False)
    assert list(compared("a.csv")) == list(map(str, levels))


def test_listed_levels_merge_spellings():
    Z.assign(g=["male", "female"] * 55 + ["Male"] * 10).to_csv("a.csv", index=False)
    assert compared("a.csv --levels g=male,female") == {"male": 65, "female": 55}


def test_a_labelled_code_is_a_group_unless_it_is_a_refusal(capsys):
    table = Z.assign(g=[1.0, 2.0] * 55 + [9.0] * 10)
    pyreadstat.write_sav(table, "a.sav", variable_value_labels={"g": {1: "a", 2: "b", 9: "other"}})
    assert compared("a.sav") == {"a": 55, "b": 55, "other": 10}
    pyreadstat.write_sav(table, "a.sav", variable_value_labels={"g": {1: "a", 2: "b", 9: "Refused"}})
    assert fit("a.sav --compare g") == 2 and "--na-values g=9" in capsys.readouterr().err


def test_an_empty_column_is_named(capsys):
    Z.assign(visit=np.nan).to_csv("a.csv", index=False)
    assert fit("a.csv --compare visit") == 2 and "column 'visit' is empty" in capsys.readouterr().err


SITES = ["gut"] * 50 + ["skin"] * 70
METADATA = {
    "qiime.tsv": "# a comment\nsample-id\tg\tnote\n#q2:types\tcategorical\tcategorical\n"
    + "".join(f"s{i}\t{site}\n" for i, site in reversed(list(enumerate(SITES))))
    + "extra\tsoil\n",
    "late.csv": "g;age;name\n" + "".join(f"{site};1,5;s{i}\n" for i, site in enumerate(SITES)),
}


@pytest.mark.parametrize("metadata", METADATA)
@pytest.mark.parametrize("name", ["a.csv", "qiime.tsv", "a.biom", "a.qza", "matrix.mtx", "a.h5ad"])
def test_groups_from_a_file_of_sample_metadata(name, metadata):
    FILES[name](Z.abs(), Path(name))
    Path("m" + metadata).write_text(METADATA[metadata])
    assert compared(f"{name} --sample-metadata m{metadata} --drop-samples s0") == {"gut": 49, "skin": 70}


@pytest.mark.parametrize("name", FILES)
def test_shallow_samples_can_be_dropped_in_every_format(name):
    counts = np.floor(8 * np.exp(Z / 2))
    FILES[name](counts, Path(name))
    assert fit(f"{name} --min-depth 25 --transform clr") == 0
    given = json.loads(Path("o/run.json").read_text())["input"]
    assert (given["n_rows"], given["n_dropped"]) == (120, (counts.sum(axis=1) < 25).sum())


def test_metadata_are_matched_by_id_and_not_by_row_number():
    ids, arms = np.arange(1, 121), np.resize(["t", "c", "c"], 120)
    Z.set_axis(pd.Index(ids, name="id")).to_csv("x.csv")
    Z.assign(g=arms).to_csv("whole.csv", index=False)
    metadata = pd.DataFrame({"id": ids, "g": arms}).sort_values("g").set_axis(ids)
    metadata.to_csv("m.csv")
    found = []
    for line in ("x.csv --metadata m.csv", "whole.csv"):
        assert fit(f"{line} --method joint --groups g") == 0
        found.append(Path("o/edges.csv").read_text())
    assert found[0] == found[1]
    metadata.rename_axis("rank").to_csv("m.csv")
    assert fit("x.csv --metadata m.csv --method joint --groups g") == 2


def test_a_sequence_follows_the_levels_of_a_factor():
    visits = pd.Categorical(np.repeat(["mid", "pre", "post"], 40), ["pre", "mid", "post"])
    rdata.write_rds("x.rds", Z.assign(g=visits))
    assert fit("x.rds --method joint --groups g --coupling sequence") == 0
    assert json.loads(Path("o/run.json").read_text())["input"]["groups"] == ["pre", "mid", "post"]


def test_levels_that_are_listed_by_the_alphabet_are_checked(capsys):
    words = np.array(["Never", "Rarely", "Often", "Always"])
    pd.DataFrame(words[np.digitize(chain_data(600, 4, 0.7), [-0.7, 0, 0.7])], columns=list("abcd")).to_csv(
        "x.csv", index=False
    )
    assert fit("x.csv --levels Always,Never,Often,Rarely") == 2
    assert "--ordinal a b c d" in capsys.readouterr().err
    assert fit("x.csv --levels Always,Never,Often,Rarely --ordinal a:d") == 0
