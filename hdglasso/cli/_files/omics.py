"""The sparse formats of AnnData, BIOM and Matrix Market. They are read from their paths, and stay sparse."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hdglasso import LabelledMatrix
from hdglasso._base.optional import optional_module
from hdglasso._core import unwrapped
from hdglasso.cli._files.options import ReadOptions

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
FEATURE_FILES = ("features.tsv", "features.tsv.gz", "genes.tsv", "genes.tsv.gz")


class Annotated(NamedTuple):
    matrix: LabelledMatrix
    of_samples: pd.DataFrame
    of_variables: pd.DataFrame


def taxonomy_table(lineages: Iterable[Any], labels: Any) -> pd.DataFrame:
    """A column for each rank, from lists or from text like ``k__Bacteria; p__Firmicutes``."""
    parts: list[Any] = [each.split(";") if isinstance(each, str) else each for each in lineages]
    parts = [each if np.iterable(each) else [] for each in parts]
    names = [[part.strip().split("__", 1)[-1] or None for part in each[: len(RANKS)]] for each in parts]
    return pd.DataFrame(names, labels).rename(columns=dict(enumerate(RANKS))).dropna(axis=1, how="all")


def _read_h5ad(path: Path, options: ReadOptions, _notes: list[str]) -> Annotated:
    data = optional_module("anndata").read_h5ad(path)
    return Annotated(unwrapped(data, options.layer), data.obs, data.var)


def _read_biom(path: Path, _options: ReadOptions, _notes: list[str]) -> Annotated:
    table = optional_module("biom").load_table(str(path))
    matrix = unwrapped(table)
    samples, variables = (
        pd.DataFrame(map(dict, table.metadata(axis=axis) or ())) for axis in ("sample", "observation")
    )
    lineage = next((variables[name] for name in variables if name.lower() == "taxonomy"), None)
    return Annotated(matrix, samples, pd.DataFrame() if lineage is None else taxonomy_table(lineage, matrix.labels))


def _read_mtx(path: Path, options: ReadOptions, notes: list[str]) -> Annotated:
    """Cell Ranger lists the rows, which are genes, in a file beside the matrix."""
    from scipy.io import mmread

    values, prefix = sparse.csr_array(mmread(path)), path.name.partition("matrix.mtx")[0]
    beside = [file for name in FEATURE_FILES if (file := path.with_name(prefix + name)).is_file()]
    if not beside or options.transpose is False:
        if options.transpose is None:
            raise ValueError("it does not say whether its rows are variables; pass --transpose or --no-transpose")
        values = values.T if options.transpose else values
        return Annotated(LabelledMatrix(values, [f"V{j + 1}" for j in range(values.shape[1])]), *[pd.DataFrame()] * 2)
    features = pd.read_csv(beside[0], sep="\t", header=None, dtype=str, keep_default_na=False, index_col=0)
    if len(features) != values.shape[0]:
        raise ValueError(f"it has {values.shape[0]:,} rows, but {beside[0].name} lists {len(features):,}")
    notes.append(f"read its rows as the variables that {beside[0].name} lists")
    described = features.iloc[:, :2].rename(columns={1: "symbol", 2: "type"})
    return Annotated(LabelledMatrix(values.T, features.index), pd.DataFrame(), described)


SPARSE_READERS = {".h5ad": _read_h5ad, ".biom": _read_biom, ".mtx": _read_mtx, ".mtx.gz": _read_mtx}


def sparse_format(path: Path) -> str | None:
    return next((ending for ending in SPARSE_READERS if path.name.lower().endswith(ending)), None)


def read_annotated(path: Path, ending: str, options: ReadOptions, notes: list[str]) -> Annotated:
    if options.covariance or options.drop_lines or options.na_values or (options.transpose and "mtx" not in ending):
        raise ValueError(f"--covariance, --drop-lines, --na-values and --transpose do not apply to {ending} files")
    path.stat()  # so that a missing file gets the usual message
    try:
        with warnings.catch_warnings(action="ignore"):
            return SPARSE_READERS[ending](path, options, notes)
    except (OSError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"it is not a whole {ending} file ({error})") from None
