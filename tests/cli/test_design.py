"""The command gives a model the same design as a caller in Python would."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso.cli import main
from tests.audit import dense
from tests.problems import chain_data, noise

N = 120
RNG = np.random.default_rng(1)
ABOUT = pd.DataFrame(
    {
        "age": RNG.normal(50, 10, N).round(1),
        "site": RNG.choice(["north", "south", "west"], N),
        "batch": RNG.integers(1, 5, N),
        "person": [f"p{k % 12}" for k in range(N)],
        "w": RNG.lognormal(0, 0.4, N).round(4),
    },
    [f"s{k}" for k in range(N)],
)
VALUES = pd.DataFrame(chain_data(N, 4) + noise(4, 1)[ABOUT["batch"] - 1], ABOUT.index, list("abcd")).round(4)
TABLE = VALUES.join(ABOUT)
WHOLE = "--covariates age site --categorical batch --subject person --weight w"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(options):
    return main(["fit", *options.split(), "-o", "out", "--fdr", "0.1"])


def assert_found(expected):
    assert_allclose(pd.read_csv("out/weights.csv", index_col=0), dense(expected.weights), atol=1e-6)


def whole_design():
    covariates = ABOUT[["age", "site", "batch"]].astype({"batch": str})
    return hg.find_graph(VALUES, covariates=covariates, subjects=ABOUT["person"], sample_weight=ABOUT["w"])


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_the_design_comes_from_the_file_or_its_metadata(style, capsys):
    TABLE.to_csv("all.csv", **style)
    VALUES.to_csv("values.csv")
    ABOUT[::-1].to_csv("about.csv", **style)
    for files in ("all.csv", "values.csv --sample-metadata about.csv"):
        assert fit(f"{files} {WHOLE}") == 0
        assert_found(whole_design())
        assert "'age' (as a number), 'site' (3 levels), 'batch' (4 levels)" in capsys.readouterr().out
    options = json.loads(Path("out/run.json").read_text())["options"]
    assert (options["variation"], options["weight"], options["adjust_depth"]) == ("within", "w", None)


def test_the_report_states_it():
    TABLE.assign(ill=np.arange(N) % 2).to_csv("all.csv")
    assert fit(f"all.csv {WHOLE} --compare ill --permutations 3 --report") == 0
    page = Path("out/report.html").read_text("utf-8")
    for words in ("12 subjects", "adjusted for age, site and batch", "weighted by w", "permutations of whole subjects"):
        assert words in page


def test_one_row_before_and_after_is_not_centred():
    VALUES.assign(person=np.arange(N) // 2, visit=["pre", "post"] * (N // 2)).to_csv("visits.csv")
    assert fit("visits.csv --subject person --compare visit --permutations 3") == 0
    assert_found(hg.find_graph(VALUES, subjects=np.arange(N) // 2, variation="pooled"))


def test_rows_without_a_covariate_are_left_out(capsys):
    VALUES.assign(age=ABOUT["age"].mask(np.arange(N) < 3, -99)).to_csv("a.csv")
    assert fit("a.csv --covariates age") == 2 and "pass --na-values age=-99" in capsys.readouterr().err
    assert fit("a.csv --covariates age --na-values age=-99") == 0
    assert_found(hg.find_graph(VALUES[3:], covariates=ABOUT["age"][3:]))


def test_blocks_and_depth():
    counts = np.ceil(np.exp(2 + VALUES.assign(e=noise(N, 1, 3), f=noise(N, 1, 4)))).astype(int)
    counts.to_csv("counts.csv")
    Path("taxa.csv").write_text("taxon id,Kingdom\n" + "".join(f"{t},{k}\n" for t, k in zip("abcdef", "BBFFFB")))
    command = "counts.csv --transform clr --node-attributes taxa.csv --blocks kingdom"
    for option, adjusts in (("", True), ("--no-adjust-depth", False)):
        assert fit(f"{command} {option}") == 0
        assert_found(hg.find_graph(counts, transform="clr", blocks=list("BBFFFB"), adjust_depth=adjusts))


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (["old", *ABOUT["age"][1:]], "--covariates x", "column 'x' holds 'old', which is not a number"),
        ([-1, *ABOUT["w"][1:]], "--weight x", "not negative, but is -1 in row 's0'"),
        (["1,250"] * 60 + ["2,500"] * 60, "--covariates x", "pass --decimal , or --thousands ,"),
        (ABOUT["age"], "--covariates x y", "has no column called 'y'"),
        (ABOUT["age"], "--blocks x", "--blocks goes with --transform clr or mclr"),
        (ABOUT["batch"], "--days x", "--days does not apply to --method glasso"),
    ],
)
def test_what_is_refused(column, options, message, capsys):
    VALUES.assign(x=column).to_csv("a.csv")
    assert fit(f"a.csv {options}") == 2 and message in capsys.readouterr().err


@pytest.mark.parametrize("options", ["", "--subject person", "--subject person --drop-lines 30 --drop-samples s50"])
def test_no_lag_crosses_a_row_that_is_empty_or_left_out(options):
    diary = TABLE[[*VALUES, "person"]].assign(person=["p", "q"] * (N // 2))
    diary.iloc[7::9] = np.nan
    diary.index = diary.index.where(diary["a"].notna())
    written = diary if options else diary.drop(columns="person")
    written.to_csv("diary.csv")
    assert main(["fit", "diary.csv", "-o", "out", "--method", "var", "--save", *options.split()]) == 0

    if "drop" in options:
        diary.iloc[[28, 50]] = np.nan
    expected = hg.var_path(diary[list(VALUES)].to_numpy(), subjects=diary["person"].to_numpy() if options else None)
    record = json.loads(Path("out/run.json").read_text())
    assert record["input"]["n_samples"] == expected.n_samples
    assert_allclose(pd.read_csv("out/path.csv")["lambda"], expected.lambdas, rtol=1e-6)
