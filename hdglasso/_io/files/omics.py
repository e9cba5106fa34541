"""The sparse formats of AnnData, BIOM, QIIME 2 and Matrix Market. They stay sparse."""

import io
import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from scipy import sparse

from hdglasso._base.optional import optional_module
from hdglasso._base.resources import require_memory
from hdglasso._data.containers import GENES, LabelledMatrix, matrix_of_anndata, unwrapped
from hdglasso._io.files.formats import reject_binary
from hdglasso._io.files.limits import OPENERS, check_size, check_sparse_shape, drain
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.qiime import payload_of_artifact, taxonomy_table

BYTES_PER_ENTRY = 16  # of a matrix that is read from text


class Annotated(NamedTuple):
    """A sparse file's matrix, and what the file says of its samples and of its variables."""

    matrix: LabelledMatrix
    of_samples: pd.DataFrame
    of_variables: pd.DataFrame


def _check_hdf5(file: Any, matrix: str) -> None:
    """Check the size of an HDF5 file's arrays and the shape of its `matrix`, which may be packed or only declared."""
    sizes: list[int] = []
    file.visititems(lambda _name, item: sizes.append(getattr(item, "nbytes", 0)))
    require_memory(2.0 * sum(sizes), "unpacking it")
    holder = file.get(matrix)
    if holder is not None:
        check_sparse_shape(getattr(holder, "shape", None) or holder.attrs["shape"])


def _read_h5ad(path: Path, options: ReadOptions, _notes: list[str]) -> Annotated:
    anndata = optional_module("anndata")
    with optional_module("h5py").File(path, "r") as file:
        _check_hdf5(file, "X")
    data = anndata.read_h5ad(path)
    return Annotated(matrix=matrix_of_anndata(data, options.layer), of_samples=data.obs, of_variables=data.var)


def _biom_table(source: Path | io.BytesIO) -> Any:
    """A BIOM table from HDF5, or from JSON or tab-separated text that may be packed by gzip."""
    biom = optional_module("biom")
    h5py = optional_module("h5py")
    opened = source.open("rb") if isinstance(source, Path) else source
    with opened as stream:
        start = stream.read(4)
        stream.seek(0)
        if start == b"\x89HDF":
            with h5py.File(stream, "r") as file:
                _check_hdf5(file, "/")
                return biom.Table.from_hdf5(file)
        is_packed = start.startswith(b"\x1f\x8b")
        content = drain(OPENERS[".gz"](stream) if is_packed else stream)
    reject_binary(content, ReadOptions.encoding)
    text = content.decode(ReadOptions.encoding)
    if not text.lstrip().startswith("{"):
        return biom.Table.from_tsv(text.splitlines(), None, None, lambda lineage: lineage)
    document = json.loads(text)
    check_sparse_shape(document["shape"])
    return biom.Table.from_json(document)


def _annotated_biom(table: Any) -> Annotated:
    matrix = unwrapped(table)
    samples = pd.DataFrame(map(dict, table.metadata(axis="sample") or ()))
    variables = pd.DataFrame(map(dict, table.metadata(axis="observation") or ()))
    lineage = next((variables[name] for name in variables if name.lower() == "taxonomy"), None)
    taxonomy = pd.DataFrame() if lineage is None else taxonomy_table(lineage, matrix.labels)
    return Annotated(matrix=matrix, of_samples=samples, of_variables=taxonomy)


def _read_biom(path: Path, _options: ReadOptions, _notes: list[str]) -> Annotated:
    return _annotated_biom(_biom_table(path))


def _read_qza(path: Path, _options: ReadOptions, _notes: list[str]) -> Annotated:
    payload = payload_of_artifact(path, ".biom", "a feature table")
    return _annotated_biom(_biom_table(io.BytesIO(payload)))


def _unpacked(path: Path) -> io.BytesIO:
    opener = OPENERS.get(path.suffix.lower(), open)
    return io.BytesIO(drain(opener(path, "rb")))


def _list_beside(path: Path, length: int, *stems: str) -> pd.DataFrame | None:
    """The list of names that Cell Ranger writes beside its matrix, under one of these `stems`, if there is one."""
    prefix = path.name.partition("matrix.mtx")[0]
    files = (path.with_name(f"{prefix}{stem}.tsv{packed}") for stem in stems for packed in ("", ".gz"))
    file = next((file for file in files if file.is_file()), None)
    if file is None:
        return None
    listed = pd.read_csv(_unpacked(file), sep="\t", header=None, dtype=str, keep_default_na=False).set_index(0)
    if len(listed) != length:
        raise ValueError(f"{file.name} lists {len(listed):,} names, but the matrix has {length:,}")
    return listed.rename_axis(None)


def _read_mtx(path: Path, options: ReadOptions, notes: list[str]) -> Annotated:
    from scipy.io import mminfo, mmread

    content = _unpacked(path)
    n_rows, n_columns, n_entries, *_ = mminfo(content)
    check_sparse_shape((n_rows, n_columns))
    check_size(n_entries)  # each takes at least a byte, so more are only declared
    require_memory(2.0 * BYTES_PER_ENTRY * n_entries, "its matrix")
    content.seek(0)
    values = sparse.csr_array(mmread(content))
    features = None
    if options.transpose is not False:
        features = _list_beside(path, n_rows, "features", "genes")
    if features is None:
        if options.transpose is None:
            raise ValueError("it does not say whether its rows are variables; pass --transpose or --no-transpose")
        if options.transpose:
            values = values.T
        labels: Any = [f"V{j + 1}" for j in range(values.shape[1])]
        return Annotated(matrix=LabelledMatrix(values, labels), of_samples=pd.DataFrame(), of_variables=pd.DataFrame())
    notes.append("read its rows as the variables that the file beside it lists")
    cells = _list_beside(path, n_columns, "barcodes")
    barcodes = None if cells is None else cells.index
    matrix = LabelledMatrix(values=values.T, labels=features.index, row_names=barcodes)
    of_variables = features.iloc[:, :2].rename(columns={1: "symbol", 2: "type"})
    return Annotated(matrix=matrix, of_samples=pd.DataFrame(), of_variables=of_variables)


def of_other_types(of_variables: pd.DataFrame, wanted: Any, notes: list[str]) -> set[str]:
    """The features of a 10x matrix that are not of the `wanted` types, which by default are its genes."""
    types = of_variables.get("feature_types", of_variables.get("type"))
    present = [] if types is None else sorted(set(map(str, types)))
    if unknown := [name for name in wanted if name not in present]:
        listed = ", ".join(map(repr, present)) or "not given"
        raise ValueError(f"it has no features of type {unknown[0]!r}; its types are {listed}")
    if types is None or not (wanted or GENES in present):
        return set()
    others = types[~types.isin(wanted or [GENES])]
    if len(others):
        left_out = ", ".join(map(repr, sorted(set(others))))
        notes.append(f"left out its {len(others):,} features of type {left_out}; --feature-types chooses others")
    return set(map(str, others.index))


SPARSE_READERS = {".h5ad": _read_h5ad, ".biom": _read_biom, ".qza": _read_qza, ".mtx": _read_mtx, ".mtx.gz": _read_mtx}


def sparse_format(path: Path) -> str | None:
    """The ending of the file's sparse format, or None for any other file."""
    return next((ending for ending in SPARSE_READERS if path.name.lower().endswith(ending)), None)


def read_annotated(path: Path, ending: str, options: ReadOptions, notes: list[str]) -> Annotated:
    if options.drop_lines:
        raise ValueError(f"{ending} files have no lines; --drop-samples and --exclude take names")
    if options.covariance or (options.transpose and "mtx" not in ending):
        raise ValueError(f"--covariance and --transpose do not apply to {ending} files")
    path.stat()  # so that a missing file gets the usual message
    try:
        with warnings.catch_warnings(action="ignore"):
            return SPARSE_READERS[ending](path, options, notes)
    except (OSError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise ValueError(f"it is not a whole {ending} file ({error})") from None
