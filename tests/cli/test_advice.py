"""Each option that an error names, when it is passed, leads to a fit."""

import gzip
import io
import pickle
import re
import shlex
import sqlite3
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy.io import mmwrite, savemat

from hdglasso.cli import main
from tests.cli.formats import FILES, write_qza
from tests.problems import chain_data

Z = pd.DataFrame(chain_data(120, 5).round(3), columns=list("abcde"))
ITEMS = Z.apply(np.digitize, bins=[-0.5, 0.3, 1.0]).astype(float)
COUNTS = np.floor(8 * np.exp(Z / 2))
HALVES = ["x", "y"] * 60
SCALE = ["never", "rarely", "sometimes", "often"]
FIRST_HALF = Z.index < 60


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run_fit(line, *more):
        capsys.readouterr()
        code = main(["fit", *shlex.split(line), *more, "--out", "o"])
        return code, (capsys.readouterr().err.splitlines() or [""])[-1]

    return run_fit


def remedies(message):
    """The options after each "pass", and after each "or" that follows one."""
    offered = (
        message.split("pass ", 1)[1].split(". The ")[0].removesuffix(" if it is data").removesuffix(" to use the rest")
    )
    parts = re.split(r"(?:,? or |\. If [^-]*?pass )(?:pass )?(?=--)", offered)
    return [shlex.split(part) for part in parts]


def csv(table, **options):
    return lambda: table.to_csv("a.csv", **{"index": False} | options)


def stacked_ranks(scale):
    species = COUNTS.assign(f=COUNTS["a"][::-1].to_numpy()).T
    species = species if scale is None else scale * species / species.sum()
    species.index = [f"f__F{j // 4}|g__G{j // 2}|s__S{j}" for j in range(6)]
    ranks = [species.groupby(lambda name, k=k: "|".join(name.split("|")[:k])).sum() for k in (1, 2, 3)]
    return csv(pd.concat(ranks).round(5).add_prefix("sample").rename_axis("clade"), index=True)


def emptied_by_a_filter(name):
    counts = COUNTS.assign(rare=0.0)
    counts.iloc[0] = [0, 0, 0, 0, 0, 3]
    return lambda: FILES[name](counts, Path(name))


def with_metadata():
    FILES["a.biom"](COUNTS, Path("a.biom"))
    Path("m.tsv").write_text("#SampleID\tsite\n" + "".join(f"s{i}\t{HALVES[i]}\n" for i in range(2, 120)))


def sorted_factors():
    table = pd.DataFrame(np.digitize(chain_data(2000, 4, 0.7), [-0.5, 0.3, 1.0]), columns=list("abcd"))
    table.map(SCALE.__getitem__).astype(pd.CategoricalDtype(sorted(SCALE), ordered=True)).to_parquet("a.parquet")


COMPARED = "--compare g --permutations 3"
CASES = {
    "gaps": (csv(Z.mask(np.eye(120, 5, dtype=bool))), "a.csv"),
    "gaps in counts": (csv(COUNTS.mask(np.eye(120, 5, dtype=bool))), "a.csv --transform clr"),
    "gaps in binary data": (csv((Z > 0).mask(np.eye(120, 5, dtype=bool))), "a.csv --method ising"),
    "a code among counts": (csv(COUNTS.mask(np.eye(120, 5, dtype=bool), 9999)), "a.csv --transform clr"),
    "a word among numbers": (
        csv(Z.astype(object).mask(np.eye(120, 5, dtype=bool) & (Z.columns == "a"), "--")),
        "a.csv",
    ),
    "a constant": (csv(Z.assign(f=1)), "a.csv"),
    "a constant with covariances": (csv(Z.assign(f=1)), "a.csv --no-standardize --no-penalize-diagonal"),
    "an empty column": (csv(Z.assign(f=np.nan)[list("afbcde")]), "a.csv --missing pairwise"),
    "an empty column among complete rows": (csv(Z.assign(f=np.nan)[list("afbcde")]), "a.csv --missing complete"),
    "a constant in one group": (
        csv(Z.assign(g=HALVES, f=Z["a"].where(Z.index % 2 == 0, 0) ** 2)),
        "a.csv --method joint --groups g",
    ),
    "a constant in a compared group": (
        csv(Z.assign(g=HALVES, f=Z["a"].where(Z.index % 2 == 0, 0) ** 2)),
        f"a.csv {COMPARED}",
    ),
    "a constant in the complete rows": (
        csv(Z.assign(a=Z["a"].where(FIRST_HALF | (Z.index > 69)), f=np.where(FIRST_HALF | (Z.index > 69), 0, Z["b"]))),
        "a.csv --missing complete",
    ),
    "a duplicate": (csv(Z.assign(f=Z["a"])), "a.csv --method tiger"),
    "imputed means": (
        csv(ITEMS.mask(np.eye(120, 5, dtype=bool)).pipe(lambda t: t.fillna(t.mean()))),
        "a.csv --transform polychoric",
    ),
    "no ordinal column": (csv((2 * Z).round()), "a.csv --transform polychoric"),
    "text answers": (csv(ITEMS.astype(int).map(SCALE.__getitem__)), "a.csv"),
    "levels sorted by name": (sorted_factors, "a.parquet"),
    "ordered numbers in Parquet": (
        lambda: ITEMS.astype(pd.CategoricalDtype(range(4), True)).to_parquet("a.parquet"),
        "a.parquet",
    ),
    "ordered text in Parquet": (
        lambda: (
            ITEMS.astype(int)
            .map(SCALE.__getitem__)
            .astype(pd.CategoricalDtype(SCALE, True))
            .to_parquet("a.parquet", use_dictionary=False)
        ),
        "a.parquet",
    ),
    "words that do not tell": (
        csv((Z > 0).assign(a=np.where(Z["a"] > 0, "-left, or", "right="))),
        "a.csv --method ising",
    ),
    "three values in a binary model": (csv((Z > 0).assign(a=ITEMS["a"])), "a.csv --method ising"),
    "nominal": (lambda: pyreadstat.write_sav(ITEMS, "a.sav", variable_measure={"b": "nominal"}), "a.sav"),
    "shares": (csv(COUNTS.div(COUNTS.sum(axis=1), axis=0)), "a.csv --transform clr"),
    "nested counts": (stacked_ranks(None), "a.csv --transpose --transform clr"),
    "nested shares": (stacked_ranks(100), "a.csv --transpose --transform mclr"),
    **{
        f"an emptied sample in {name}": (emptied_by_a_filter(name), f"{name} --transform clr --min-prevalence 0.5")
        for name in FILES
    },
    "a sample given as a variable": (emptied_by_a_filter("a.biom"), "a.biom --exclude s0"),
    "a group called None": (csv(Z.assign(g=["None", "Mild", "Severe"] * 40)), f"a.csv {COMPARED}"),
    "a code for a group": (csv(Z.assign(g=[1, 2] * 55 + [-99] * 10)), f"a.csv {COMPARED}"),
    "two spellings": (csv(Z.assign(g=["male", "female"] * 55 + ["Male", "Female"] * 5)), f"a.csv {COMPARED}"),
    "a code for a subject": (csv(Z.assign(who=[*range(110), *[-99] * 10])), "a.csv --subject who --bootstrap 3"),
    "a sequence sorted by name": (
        csv(Z.assign(g=np.repeat(["mid", "post", "pre"], 40))),
        "a.csv --method joint --groups g --coupling sequence",
    ),
    "a group too small": (csv(Z.assign(g=["x", "y"] * 59 + ["other"] * 2)), f"a.csv {COMPARED}"),
    "samples without metadata": (with_metadata, "a.biom --metadata m.tsv --compare site --permutations 3"),
    "a covariance": (csv(Z.cov()), "a.csv"),
    "no sample size": (csv(Z.cov()), "a.csv --covariance --select ebic"),
    "a short line": (lambda: Path("a.csv").write_text(Z.to_csv(index=False) + "1,2\n"), "a.csv"),
    "a matrix of either kind": (lambda: mmwrite("a.mtx", COUNTS.to_numpy()[:20]), "a.mtx"),
    "a label with a dash": (csv(Z.assign(**{"-x": "text"})), "a.csv"),
}
REPLACES = {"a sample given as a variable": "a.biom --drop-constant"}
ARGUMENTS = {"--n-samples": ["--n-samples", "120"]}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_the_advice_leads_to_a_fit(run, case):
    write, line = CASES[case]
    write()
    code, message = run(line)
    assert code in (2, 4), message
    for remedy in remedies(message.removesuffix(" along with the covariance")):
        if remedy == ["--levels", ",".join(sorted(SCALE))]:  # it asks for the lowest first
            remedy = ["--levels", ",".join(SCALE)]
        outcome = run(REPLACES.get(case, line), *ARGUMENTS.get(remedy[0], remedy))
        assert outcome[0] == 0, (message, remedy, outcome[1])


@pytest.mark.parametrize(
    ("line", "option", "values"),
    [
        ("two.rda", "--object", ["x", "y"]),
        ("two.xlsx", "--sheet", ["x", "y"]),
        ("latin.csv", "--encoding", ["cp1252"]),
        ("wide.csv", "--encoding", ["utf-16"]),
        ("a.csv --method mb --select ebic --bootstrap 2", "--select", ["cv", "stars", "ric"]),
        ("a.csv --method latent", "--rank", ["1"]),
    ],
)
def test_each_choice_that_is_offered_works(run, line, option, values):
    rdata.write_rda("two.rda", {"x": Z, "y": Z})
    with pd.ExcelWriter("two.xlsx") as book:
        Z.to_excel(book, sheet_name="x")
        Z.to_excel(book, sheet_name="y")
    Z.to_csv("a.csv")
    Z.add_prefix("é").to_csv("latin.csv", encoding="cp1252")
    Z.add_prefix("я").to_csv("wide.csv", encoding="utf-16")
    code, message = run(line)
    assert code == 2 and option in message
    assert [run(line, option, value)[0] for value in values] == [0] * len(values)


def _zip(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    Path("a.dat").write_bytes(packed.getvalue())


def _as_dat(name):
    FILES[name](COUNTS, Path(name))
    Path(name).rename("a.dat")


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda: Z.to_feather("a.dat"), "Feather"),
        (lambda: Path("a.dat").write_bytes(pickle.dumps(Z)), "pickle"),
        (lambda: savemat("a.dat", {"x": Z.to_numpy()}), "MATLAB"),
        (lambda: Z.to_sql("x", sqlite3.connect("a.dat")), "SQLite"),
        (lambda: h5py.File("a.dat", "w").close(), "HDF5"),
        (lambda: _zip(**{"x.npy": "1"}), "NumPy archive"),
        (lambda: _zip(**{"content.xml": "<a/>"}), "OpenDocument"),
        (lambda: Path("a.dat").write_bytes(np.random.default_rng(0).bytes(999)), "no text, nor a binary format"),
        (lambda: Path("a.dat").write_bytes(gzip.compress(Z.to_csv().encode())), "the ending .gz"),
        *(
            (lambda name=name: _as_dat(name), f"the ending {name[1:]}")
            for name in ("a.sav", "a.dta", "a.xpt", "a.xlsx", "a.parquet", "a.npy", "a.qza")
        ),
    ],
)
def test_a_binary_file_is_called_what_it_is(run, write, words):
    write()
    code, message = run("a.dat")
    assert code == 2 and words in message and "--encoding" not in message
    if ending := re.search(r"the ending (\.\w+)", message):
        assert run(Path("a.dat").rename("a" + ending[1]).name)[0] == 0


def test_another_artifact_is_named(run):
    write_qza("a.qza", "Phylogeny[Rooted]", "tree.nwk", "(a,b);")
    assert "artifact of Phylogeny[Rooted], and not of a feature table" in run("a.qza")[1]


@pytest.mark.parametrize("zero", [0.0, 16.0**-65, 5.4e-79])
@pytest.mark.parametrize("seed", range(4))
def test_people_without_symptoms_are_no_totals(run, zero, seed):
    items = pd.DataFrame(np.digitize(chain_data(400, 9, seed=seed), [0.8, 1.5, 2.0]).astype(float)).add_prefix("q")
    items.iloc[:8] = 0
    items.iloc[0] = np.nan
    items.iloc[50, seed] = 0.4 if seed % 2 else 0
    items.replace(0.0, zero).rename_axis("id").to_csv("a.csv")
    assert run("a.csv --missing pairwise")[0] == 0
