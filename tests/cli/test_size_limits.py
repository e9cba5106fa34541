"""A small file that would unpack to a huge one is refused before anything is unpacked."""

import gzip
import json
import struct
import tracemalloc
from pathlib import Path

import anndata
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from scipy import sparse

import hdglasso as hg
from hdglasso._io.files import limits
from hdglasso.cli import main

BANNER = "%%MatrixMarket matrix coordinate real general\n"


def sav_with_a_billion_cases(file):
    pyreadstat.write_sav(pd.DataFrame({"a": [1.0], "b": [2.0]}), file)
    content = bytearray(file.read_bytes())
    struct.pack_into("<i", content, 80, 10**9)
    file.write_bytes(content.replace(struct.pack("<2q", 1, 1), struct.pack("<2q", 1, 10**9)))


def npy_header(file):
    with file.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})


def far_cell(file):
    book = openpyxl.Workbook()
    for place in ("A1", "A2", "XFD3", "A1000000"):
        book.active[place] = 1
    book.save(file)


def wide_h5ad(file):
    anndata.AnnData(sparse.csr_matrix((2, 2))).write_h5ad(file)
    with pytest.importorskip("h5py").File(file, "r+") as stored:
        stored["X"].attrs["shape"] = [2, 10**9]


BOMBS = {
    "a.parquet": lambda file: pq.write_table(pa.table({name: np.zeros(10**6) for name in "ab"}), file),
    "text.parquet": lambda file: pq.write_table(pa.table({"a": ["x" * 10**5] * 50}), file, use_dictionary=False),
    "a.mtx.gz": lambda file: file.write_bytes(gzip.compress(f"{BANNER}2 2 {10**6}\n".encode() + b"1 1 1\n" * 10**6)),
    "wide.mtx": lambda file: file.write_text(f"{BANNER}10 100000000 1\n1 1 1.0\n"),
    "tall.mtx": lambda file: file.write_text(f"{BANNER}100000000000 10 1\n1 1 1.0\n"),
    "full.mtx": lambda file: file.write_text(f"{BANNER}100000 100000 9000000000\n1 1 1.0\n"),
    "a.biom": lambda file: file.write_text(json.dumps({"shape": [10**9, 10]})),
    "a.h5ad": wide_h5ad,
    "a.npy": npy_header,
    "a.sav": sav_with_a_billion_cases,
    "a.xlsx": far_cell,
}


@pytest.mark.parametrize("name", BOMBS)
def test_the_limit_is_named_and_little_is_held(tmp_path, monkeypatch, capsys, name):
    monkeypatch.setattr(limits, "SIZE_LIMIT", 2**21)
    BOMBS[name](tmp_path / name)
    command = ["fit", str(tmp_path / name), "--no-transpose", "--out", str(tmp_path / "o")]
    main(command)  # so that its libraries are loaded
    tracemalloc.start()
    try:
        code, peak = main(command), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert code == 2 and "limit of" in capsys.readouterr().err and peak < 2**24


@pytest.mark.parametrize("option", ["--bootstrap", "--case-dropping", "--permutations", "--subsamples", "--n-lambdas"])
def test_a_billion_of_anything(capsys, option):
    with pytest.raises(SystemExit):
        main(["fit", str(Path("a.csv")), "--out", "o", option, "1000000000"])
    assert f"{option}: it is 1,000,000,000, which is over the limit of 1,000,000" in capsys.readouterr().err


@pytest.mark.parametrize(
    "call",
    [
        lambda path: hg.bootstrap(path, "ebic", n_resamples=10**9),
        lambda path: hg.case_dropping(path, "ebic", n_resamples=10**9),
        lambda path: hg.compare_networks(path, [0, 1] * 100, "ebic", n_permutations=10**9),
        lambda path: hg.select(path, "stars", n_subsamples=10**9),
    ],
)
def test_a_billion_resamples_in_python(frame, call):
    with pytest.raises(ValueError, match=r"n_\w+ is 1,000,000,000, which is over the limit"):
        call(hg.glasso_path(frame))
