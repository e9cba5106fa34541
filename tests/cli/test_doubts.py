"""Values that are no data stop the command with advice that works, and data of every kind passes."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.reading import read_table
from hdglasso.cli._input import read_input
from hdglasso.cli._outcome import Remarks
from hdglasso.cli._parser import make_parser
from hdglasso.cli._plan import plan_fit
from tests import tables
from tests.tables import as_csv, clean_table, with_rows, with_summary_rows

RANDOM = st.integers(0, 10**6).map(np.random.default_rng)
MEASURED = clean_table("measured", 40, 5, np.random.default_rng(0))
LIKERT = clean_table("likert", 60, 5, np.random.default_rng(0)).clip(upper=5)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubts")

    def read_content(content, *options, name="data.csv"):
        file = folder / name
        file.write_text(content, "utf-8", newline="") if isinstance(content, str) else content(file)
        return read_input(
            plan_fit(make_parser().parse_args(["fit", str(file), "--out", "out", *options])).input, Remarks()
        ).data

    return read_content


@pytest.fixture(scope="module")
def follow_advice(read):
    """The table after the first option that the refusal names. Any other that it names must work too."""

    def follow(content, *options, naming="", **file):
        with pytest.raises(ValueError, match=re.escape(naming) + ".*pass --") as refusal:
            read(content, *options, **file)
        advice = str(refusal.value).split("pass ", 1)[1].removesuffix(" if it is data")
        choices = map(shlex.split, re.split(r",? or (?:pass )?(?=--)", advice))
        first, *_ = (read(content, *options, *choice, **file) for choice in choices)
        return first

    return follow


@pytest.mark.parametrize("kind", tables.KINDS)
@settings(max_examples=8)
@given(rng=RANDOM, n=st.sampled_from([15, 40, 200]), p=st.sampled_from([3, 8, 60]), transpose=st.booleans())
def test_clean_data_is_not_stopped(read, kind, rng, n, p, transpose):
    table = clean_table(kind, n, p, rng)
    assert_allclose(read(as_csv(table.T), "--transpose") if transpose else read(as_csv(table)), table)


@given(
    rng=RANDOM,
    kind=st.sampled_from(["measured", "lognormal", "mixed units"]),
    statistics=st.sampled_from([["sum"], ["mean"], ["mean", "std"], ["median", "mean"], ["sum", "mean", "std"]]),
    position=st.sampled_from([0, 13, 30]),
    digits=st.sampled_from([2, 9]),
    gaps=st.booleans(),
    as_columns=st.booleans(),
    transpose=st.booleans(),
)
def test_summaries(follow_advice, rng, kind, statistics, position, digits, gaps, as_columns, transpose):
    assume(not (as_columns and kind == "mixed units"))  # samples in mixed units are doubtful in their own right
    table = clean_table(kind, 30, 8, rng)
    table = table.mask(rng.random(table.shape) < 0.05 * gaps)
    spoilt = with_summary_rows(table, statistics, position, digits)
    spoilt, table = (spoilt.T, table.T) if as_columns else (spoilt, table)
    content, options = (as_csv(spoilt.T), ["--transpose"]) if transpose else (as_csv(spoilt), [])
    assert_allclose(follow_advice(content, *options, naming="'r"), table)


def test_margins_subtotals_and_totals_without_a_label(follow_advice):
    margins = with_summary_rows(LIKERT.assign(All=LIKERT.sum(axis=1)), ["sum"], 60, 0)
    assert_allclose(follow_advice(as_csv(margins), naming="'All'"), LIKERT)
    assert_allclose(follow_advice(as_csv(margins.T), "--transpose", naming="'All'"), LIKERT)
    scored = LIKERT.assign(score=LIKERT.iloc[:, 1:].sum(axis=1))
    assert_allclose(follow_advice(as_csv(scored), naming="'score'"), LIKERT)
    unlabelled = as_csv(with_summary_rows(MEASURED, ["sum"], 40, 0), index=False)
    assert_allclose(follow_advice(unlabelled, naming="line 42"), MEASURED)
    described = as_csv(pd.concat([MEASURED, MEASURED.describe()]))
    assert_allclose(follow_advice(described, naming="line 43 ('mean')"), MEASURED)


@pytest.mark.parametrize("name", ["a.xlsx", "a.rds", "a.npy"])
def test_every_format_gets_the_same_checks(follow_advice, name):
    spoilt = with_summary_rows(MEASURED, ["sum"], 0, 2)
    write = {
        "a.xlsx": spoilt.to_excel,
        "a.rds": lambda f: rdata.write_rds(f, spoilt.reset_index(drop=True)),
        "a.npy": lambda f: np.save(f, spoilt),
    }
    assert_allclose(follow_advice(write[name], name=name, naming="is the sum"), MEASURED)


@given(
    rng=RANDOM,
    kind=st.sampled_from(["normal", "measured", "likert", "binary"]),
    row=st.sampled_from(list(tables.STRANGE_ROWS)),
    position=st.sampled_from([0, 30]),
)
def test_a_row_of_another_kind(follow_advice, rng, kind, row, position):
    table = clean_table(kind, 30, 6, rng)
    stranger = pd.DataFrame([tables.STRANGE_ROWS[row](rng, 6)], ["x"], table.columns)
    assert_allclose(follow_advice(as_csv(with_rows(table, stranger, position)), naming="'x'"), table)


@given(rng=RANDOM, kind=st.sampled_from(list(tables.IDENTIFIERS)), position=st.integers(1, 5))
def test_identifiers(follow_advice, rng, kind, position):
    table = MEASURED.copy()
    table.insert(position, "who", tables.IDENTIFIERS[kind](rng, 40))
    assert_allclose(follow_advice(as_csv(table, index=False), naming="'who'"), MEASURED)


def test_identifiers_in_the_first_column(read, follow_advice):
    repeated = MEASURED.set_axis(np.arange(40) // 5).rename_axis("who")
    assert_allclose(follow_advice(as_csv(repeated), naming="'who'"), MEASURED)
    assert read(as_csv(repeated), "--no-row-names").shape == (40, 6)
    genes = [18365, 26456, 16972, 29573, 18506]
    labelled = follow_advice(as_csv(MEASURED.T.set_axis(genes).rename_axis("Entrez")), "--transpose", naming="'Entrez'")
    assert list(labelled) == list(map(str, genes))


@pytest.mark.parametrize("name", ["Consumer Price Index", "NO", "sample", "case no"])
def test_no_word_makes_a_variable_into_row_names(read, name):
    table = MEASURED.set_axis(np.random.default_rng(0).choice(400, 40, replace=False)).rename_axis(name)
    assert list(read(as_csv(table))) == [name, *MEASURED]


@given(
    rng=RANDOM, code=st.sampled_from([-9999, -999, -99, -9, -1, 9, 99, 999, 9999]), count=st.sampled_from([1, 3, 20])
)
def test_missing_codes(follow_advice, rng, code, count):
    gaps = rng.permutation(LIKERT.size).reshape(LIKERT.shape) < count
    assert_allclose(follow_advice(as_csv(LIKERT.mask(gaps, code)), naming=str(code)), LIKERT.mask(gaps))


def test_a_code_is_declared_only_where_it_is_one(follow_advice):
    table = LIKERT.assign(weight=np.random.default_rng(0).integers(60, 130, 60))
    table.iloc[::7, 0], table.iloc[3::9, 0], table.iloc[0, -1] = 99, 98, 99
    expected = table.assign(v0=table["v0"].where(table["v0"] < 98))
    assert_allclose(follow_advice(as_csv(table), naming="'v0'"), expected)


@pytest.mark.parametrize(("mark", "delimiter"), [(".", "\t"), (".", ";"), (",", ","), ("'", ";"), (" ", "\t")])
@pytest.mark.parametrize("largest", [3000, 3_000_000])
def test_thousands_separators(read, mark, delimiter, largest):
    table = LIKERT.astype(int).assign(pay=np.random.default_rng(0).integers(500, largest, 60))
    content = table.assign(pay=[f"{pay:,}".replace(",", mark) for pay in table["pay"]]).to_csv(sep=delimiter)
    with pytest.raises(ValueError, match="--thousands") as refusal:
        read(content)
    assert_allclose(
        read(content, *shlex.split(re.search(r"--thousands (\S+?)(?=, or|$)", str(refusal.value))[0])), table
    )


def test_thousands_points_beside_real_fractions(follow_advice):
    pay = np.random.default_rng(0).integers(500, 3000, 40)
    content = MEASURED.assign(pay=[f"{value:,}".replace(",", ".") for value in pay]).to_csv()
    assert_allclose(follow_advice(content, naming="'pay'"), MEASURED)


def test_text_that_fills_a_sample_or_lies_in_a_few_cells(read, follow_advice):
    questions = pd.DataFrame([[f"How {name}?" for name in LIKERT], [json.dumps({"id": name}) for name in LIKERT]])
    survey = with_rows(LIKERT, questions.set_axis(LIKERT.columns, axis=1), 0).to_csv(index=False)
    assert_allclose(follow_advice(survey, naming="line 2"), LIKERT)
    taxa = LIKERT.T.assign(taxonomy="k__Bacteria; p__Firmicutes").to_csv(sep="\t")
    assert_allclose(follow_advice(taxa, "--transpose", naming="'taxonomy'"), LIKERT)
    refused = LIKERT.astype(object)
    refused.iloc[5, 2] = "no answer"
    assert list(follow_advice(refused.to_csv(), naming="'v2' holds 'no answer' in line 7")) == ["v0", "v1", "v3", "v4"]
    assert read(refused.to_csv(), "--na-values", "no answer").isna().to_numpy().nonzero() == ([5], [2])
    assert_allclose(follow_advice(LIKERT.assign(**{"": LIKERT.sum(axis=1)}).to_csv(), naming="no name"), LIKERT)


def test_sparse_unordered_ids_under_a_telling_name_are_asked_about(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((30, 3)), columns=list("abc"))
    table.assign(Subject=rng.choice(5000, 30, replace=False)).to_csv(tmp_path / "data.csv", index=False)
    with pytest.raises(ValueError, match="--exclude Subject"):
        read_table(tmp_path / "data.csv", ReadOptions())


ANSWERS = clean_table("likert", 400, 12, np.random.default_rng(0))


@pytest.mark.parametrize("statistic", ["sum", "mean"])
def test_scale_scores_are_named_and_nothing_else_is(follow_advice, statistic):
    table = ANSWERS.assign(age=np.random.default_rng(0).integers(18, 70, 400))
    scores = {f"scale{k}": ANSWERS.iloc[:, k::3].agg(statistic, axis=1).round(2) for k in range(3)}
    assert_allclose(follow_advice(as_csv(table.assign(**scores)), naming="scale0"), table)
    assert_allclose(follow_advice(as_csv(table.assign(total=ANSWERS.agg(statistic, axis=1)))), table)


def test_subtotals_of_long_runs(follow_advice):
    halves = ANSWERS[:200], ANSWERS[200:]
    table = pd.concat([part for half in halves for part in (half, half.sum().to_frame().T)])
    assert_allclose(follow_advice(table.to_csv(index=False)), ANSWERS)


@pytest.mark.parametrize("code", [-999.25, -32768, 65535, 1e20, 9.96921e36, -3.4028235e38])
def test_fill_values(follow_advice, code):
    gaps = np.arange(40)[:, None] % 13 == np.arange(5) * 20
    assert_allclose(
        follow_advice(as_csv(MEASURED.sub(MEASURED.mean()).div(MEASURED.std()).mask(gaps, code))).isna(), gaps
    )
