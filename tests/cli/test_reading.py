"""Files as people save them give the clean file's table, or a message that names the cause."""

import gzip
import re
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from openpyxl.worksheet.formula import ArrayFormula

from hdglasso._io.files import layout, limits, reading
from hdglasso._io.files.options import ReadOptions
from tests.problems import chain_data

TABLE = pd.DataFrame(chain_data(12, 4), columns=["alpha", "β 値", "c,d", "=1+1"])
CLEAN = TABLE.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="data.csv", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return reading.read_table(tmp_path / name, ReadOptions(**options)).data

    return read_content


def as_r_writes(separator, decimal=".", corner=True, header=True, row_names=range(1, 13)):
    rows = [['""'] * corner + [f'"{name}"' for name in TABLE]] * header
    rows += [
        [f'"{name}"', *(repr(x).replace(".", decimal) for x in row)]
        for name, row in zip(row_names, TABLE.to_numpy().tolist())
    ]
    return "".join(separator.join(row) + "\n" for row in rows)


def assert_is_table(frame, named=True):
    assert_array_equal(frame, TABLE)
    assert list(frame) == list(TABLE) or not named


WITH_HEADER = {
    "clean": CLEAN,
    "pandas index": TABLE.to_csv(),
    "filtered index": TABLE.set_axis([5, 2, 90, *range(10, 19)]).to_csv(),
    "named index": TABLE.rename_axis("trial").to_csv(),
    "id column": TABLE.set_axis(range(512, 500, -1)).rename_axis("subject_id").to_csv(),
    "dates": TABLE.set_axis(pd.date_range("2020-01-01", periods=12, name="day")).to_csv(),
    "two-level index": TABLE.set_axis(pd.MultiIndex.from_product([list("ab"), range(6)])).to_csv(),
    "index twice": TABLE.reset_index(names="Unnamed: 0").to_csv(),
    "shuffled index twice": TABLE.set_axis([7, 3, *range(20, 30)]).reset_index().to_csv(),
    "index and id": TABLE.set_axis(range(40, 52)).reset_index(names="SampleID").to_csv(),
    "savetxt": "# " + CLEAN,
    "row numbers and dates": TABLE.set_axis(pd.date_range("2020", periods=12)).reset_index(names="day").to_csv(),
    "no index label": TABLE.to_csv(index_label=False),
    "all quoted": TABLE.to_csv(quoting=1),
    "tabs": TABLE.to_csv(sep="\t"),
    "write.csv": as_r_writes(","),
    "write.csv2": as_r_writes(";", ","),
    "write.table": as_r_writes(" ", corner=False),
    "write.table with tabs": as_r_writes("\t", corner=False, row_names="abcdefghijkl"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "decimal commas": TABLE.to_csv(sep=";", decimal=",", index=False),
    "quoted decimal commas": TABLE.to_csv(decimal=",", index=False),
    "unicode minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("variant", WITH_HEADER)
def test_text_with_a_header(read, variant):
    assert_is_table(read(WITH_HEADER[variant]))


@pytest.mark.parametrize(
    "content",
    [
        TABLE.to_csv(header=False, index=False),
        TABLE.to_csv(header=False),
        pd.DataFrame(TABLE.to_numpy()).to_csv(),
        pd.DataFrame(TABLE.to_numpy()).to_csv(index=False),
        as_r_writes(" ", header=False),
        as_r_writes(",", header=False, row_names=range(40, 4, -3)),
        as_r_writes(",", header=False, row_names="abcdefghijkl"),
    ],
)
def test_without_names_no_row_is_lost_or_gained(read, content):
    assert_is_table(read(content), named=False)


@given(st.integers(0, 10_000), st.sampled_from(",;\t "), st.booleans(), st.booleans(), st.booleans())
def test_whatever_pandas_writes_is_read_or_refused(tmp_path_factory, seed, separator, header, index, integers):
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 6, (15, 5)) if integers else rng.standard_normal((15, 5))
    file = tmp_path_factory.mktemp("pandas") / "data.txt"
    pd.DataFrame(values, columns=list("vwxyz")).to_csv(file, sep=separator, header=header, index=index)
    try:
        assert_array_equal(reading.read_table(file, ReadOptions()).data, values)
    except ValueError as error:
        assert not header and "--no-header" in str(error)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.bz2", "a.tsv.xz", "a.csv.zip", "a.xlsx", "a.rds", "a.npy"])
def test_other_formats(read, tmp_path, name):
    writers = {
        "xlsx": lambda f: TABLE.round(9).to_excel(f, startrow=2),
        "rds": lambda f: rdata.write_rds(f, TABLE.round(9)),
        "npy": lambda f: np.save(f, TABLE.round(9)),
    }
    writers.get(name.partition(".")[2], TABLE.round(9).to_csv)(tmp_path / name)
    frame = read(None, name)
    assert_array_equal(frame, TABLE.round(9))
    assert list(frame) == (["V1", "V2", "V3", "V4"] if name == "a.npy" else list(TABLE))


def test_options(read):
    assert list(read('"a\\"b"\t"c"\n1.5\t2\n')) == ['a"b', "c"]
    assert_is_table(read(TABLE.T.to_csv(), transpose=True))
    assert_is_table(read(TABLE.assign(sex="f", age=3).to_csv(), exclude=("sex,age",)))
    assert_is_table(read(TABLE.assign(choices="1,3").to_csv(), exclude=("choices",)))
    assert_is_table(read("one, two, three\n" + CLEAN, skip_rows=1))
    assert_is_table(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert read(TABLE.rename_axis("dose").to_csv(), row_names=False).shape == (12, 5)
    assert read("a;b\n1,234;2,500\n3,100;4,000\n", decimal=",")["a"].tolist() == [1.234, 3.1]
    assert read("a,b\nyes,TRUE\nno,FALSE\nno,TRUE\n", binary=True).to_numpy().tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no data"),
        ("a,b\n", "header but no data"),
        (TABLE.assign(sex="f").to_csv(), "column 'sex' holds 'f' in line 2"),
        ("a,b\n1.5,2\n2.5,1_0\n", "column 'b' holds '1_0' in line 3"),
        ("a,b,a\n1.5,2,3\n", "duplicate variable names: 'a'"),
        ("a,,c\n1.5,2,3\n", "number 2 has no name"),
        ("a,b,c\n1.5,2,3\n1,2\n4,5,6\n", "line 3 has 2 fields"),
        ("a;b\n1,234;2\n3;4\n", "thousands separator"),
        ('a,b\n"1,234",2.5\n3,4\n', "holds '1,234' .* --thousands ,"),
        ("a;b\n1,5;2.5\n3;4\n", "column 'b' holds '2.5'"),
        ("2001,2002,2003\n1.5,2.5,3.5\n2.5,1.5,0.5\n", "--header or --no-header"),
        ("400.5,401.0,401.5\n1.5,2.5,3.5\n2.5,1.5,0.5\n", "--header or --no-header"),
        ("share,b,c\n1.2%,1,2\n3.4%,2,1\n", "column 'share' holds '1.2%'"),
        ("1.5,oops,3.5\n1.5,2.5,3.5\n2.5,1.5,0.5\n", "mixes numbers with 'oops'"),
        (TABLE.set_axis(range(3, 27, 2)).rename_axis("dose").to_csv(), "'dose' could be row numbers"),
        (pd.concat([TABLE, TABLE.agg(["sum"])]).to_csv(), r"line 14 \('sum'\) is the sum"),
        ("é,b\n1,2\n".encode("cp1252"), "--encoding"),
    ],
)
def test_the_cause_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize("name", ["a.xlsx", "a.rds", "a.npy", "a.csv.gz", "a.zip", "a.xls"])
def test_a_damaged_file_gets_one_line(read, name):
    with pytest.raises(ValueError, match=f"^cannot read .*{name}: .+$"):
        read(b"neither this nor that", name)


def test_the_size_limit_also_holds_after_unpacking(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SIZE_LIMIT", 5000)
    large = CLEAN.encode() * 10
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", large)
    for content, name in [
        (large, "a.csv"),
        (gzip.compress(large), "a.csv.gz"),
        (gzip.compress(large), "a.rds"),
        (None, "a.zip"),
    ]:
        with pytest.raises(ValueError, match="size limit"):
            read(content, name)


LABELS = ["# of visits", '"big" five', '5" pipe', 'say "hi", ok', 'a\\"b', "item #2", "# visits", 'end"']


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_quotes_and_hashes_stay_in_labels(read, label, separator):
    table = pd.DataFrame([[3, 1, 4], [1, 5, 9], [2, 6, 5]], columns=[label, "b", label + "!"])
    numbers = table.to_csv(sep=separator, index=False, header=False)
    spellings = [table.to_csv(sep=separator, index=False)]
    if "\\" not in label:  # write.table
        spellings.append(separator.join('"{}"'.format(name.replace('"', '\\"')) for name in table) + "\n" + numbers)
    if separator == "\t":  # without any quoting
        spellings.append("\t".join(table) + "\n" + numbers)
    for content in spellings:
        assert list(read(content)) == list(table)
    assert list(read(table.T.to_csv(sep=separator), transpose=True)) == list(table)


def test_formulas_give_their_stored_results(read, tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1.5, '=""'], [2.5, ArrayFormula("B3", "=SUM(A2:A3*2)")], [0.5, "=1+2"]):
        book.active.append(row)
    book.save(tmp_path / "bare.xlsx")
    with pytest.raises(ValueError, match="column 'b' holds '=\"\"' in line 2"):
        read(None, "bare.xlsx")
    with zipfile.ZipFile(tmp_path / "bare.xlsx") as bare, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as computed:
        for name in bare.namelist():
            content = bare.read(name).decode().replace('<c r="B2"', '<c r="B2" t="str"')
            for formula, result in ((r"\*2\)", 8), (r"1\+2", 3)):
                content = re.sub(rf"({formula}</f>)<v ?(/>|></v>)", rf"\1<v>{result}</v>", content)
            computed.writestr(name, content)
    assert_array_equal(read(None, "a.xlsx"), [[1.5, np.nan], [2.5, 8], [0.5, 3]])


def test_names_that_look_like_numbers_keep_their_spelling(read):
    assert list(read(TABLE.T.set_axis(["007", "1.10", "1e3", "NA"]).to_csv(), transpose=True)) == [
        "007",
        "1.10",
        "1e3",
        "NA",
    ]


def write_counts(file, n, p):
    counts = np.random.default_rng(0).poisson(1.5, (n, p))
    pd.DataFrame(counts).add_prefix("g").add_prefix("s", axis=0).to_csv(file)
    return counts


@pytest.mark.parametrize(("shape", "transpose"), [((20_000, 100), False), ((400, 5_000), True)])
def test_counts_are_held_once(tmp_path, monkeypatch, shape, transpose):
    monkeypatch.setattr(layout, "CELLS_AT_A_TIME", 2**14)  # in proportion to the file
    counts = write_counts(tmp_path / "a.csv", *shape)
    tracemalloc.start()
    try:
        frame = reading.read_table(tmp_path / "a.csv", ReadOptions(transpose=transpose, exclude=["g0"])).data
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_array_equal(frame.T if transpose else frame, counts[:, 1:])
    assert peak < 8 * (tmp_path / "a.csv").stat().st_size


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
def test_a_file_that_cannot_fit_gets_one_line(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,c,d,e,f,g,h\n" + "1,0,2,0,0,3,0,1\n" * 1_000_000)
    script = """
import resource, sys, psutil, hdglasso.cli._fit, hdglasso.cli._check
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 50 * 2**20,) * 2)
sys.exit(hdglasso.cli.main(["fit", "a.csv", "--out", "out"]))
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=100)
    assert result.returncode == 4 and re.fullmatch("hdglasso: error: cannot read a.csv: .*memory.*\n", result.stderr)
