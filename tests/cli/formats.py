"""One table of numbers, written to every format that the command reads and held in every container of the library."""

import json
import zipfile

import anndata
import biom
import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import rdata
from scipy import sparse
from scipy.io import mmwrite

import hdglasso as hg

R_NA = np.array([0x7FF00000000007A2], np.uint64).view(float)[0]  # a signalling NaN


def with_r_gaps(table):
    return np.where(table.isna(), R_NA, table)


def _named(table):
    return table.set_axis([f"s{i}" for i in range(len(table))])


def _biom(table):
    return biom.Table(table.to_numpy().T, table.columns, _named(table).index)


def write_hdf5_biom(table, file):
    with h5py.File(file, "w") as stored:
        _biom(table).to_hdf5(stored, "tests")


def write_qza(file, kind, name, payload):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("0f5c/metadata.yaml", f"uuid: 0f5c\ntype: {kind}\n")
        archive.writestr(f"0f5c/data/{name}", payload)


def _write_qza(table, file):
    write_hdf5_biom(table, inner := file.with_suffix(".inner"))
    write_qza(file, "FeatureTable[Frequency]", "feature-table.biom", inner.read_bytes())


def _write_json_biom(table, file):
    document = json.loads(_biom(table.fillna(-1)).to_json("tests"))
    document["data"] = [[j, i, table.iloc[i, j]] for j, i, _ in document["data"]]  # biom would round them
    file.write_text(json.dumps(document))


def _write_mtx(table, file):
    mmwrite(file, sparse.coo_array(table.to_numpy().T), precision=17)
    file.with_name("features.tsv").write_text("".join(f"{name}\n" for name in table))
    file.with_name("barcodes.tsv").write_text("".join(f"{name}\n" for name in _named(table).index))


def _write_sav(table, file):
    pyreadstat.write_sav(table.fillna(-7), file, missing_ranges={name: [-7] for name in table})


# Samples are called s0, s1, ... wherever the format has names.
FILES = {
    "a.csv": lambda table, file: _named(table).to_csv(file),
    "a.tsv.gz": lambda table, file: _named(table).to_csv(file, sep="\t", na_rep="NA"),
    "qiime.tsv": lambda table, file: _named(table).T.to_csv(file, sep="\t", index_label="#OTU ID"),
    "a.xlsx": lambda table, file: _named(table).to_excel(file),
    "a.parquet": lambda table, file: _named(table).to_parquet(file),
    "a.sav": _write_sav,
    "a.dta": pyreadstat.write_dta,
    "a.xpt": pyreadstat.write_xport,
    "a.rds": lambda table, file: rdata.write_rds(file, pd.DataFrame(with_r_gaps(table), columns=table.columns)),
    "a.npy": lambda table, file: np.save(file, with_r_gaps(table)),
    "a.h5ad": lambda table, file: anndata.AnnData(_named(table)).write_h5ad(file),
    "a.biom": write_hdf5_biom,
    "json.biom": _write_json_biom,
    "a.qza": _write_qza,
    "matrix.mtx": _write_mtx,
}


def _masked(table):
    return np.ma.masked_array(table.fillna(-99).to_numpy(), table.isna().to_numpy())


def _memory_map(table, folder):
    np.save(folder / "map.npy", with_r_gaps(table))
    return np.load(folder / "map.npy", mmap_mode="r")


def _backed(table, folder):
    anndata.AnnData(sparse.csr_matrix(table.to_numpy())).write_h5ad(folder / "backed.h5ad")
    return anndata.read_h5ad(folder / "backed.h5ad", backed="r")


CONTAINERS = {
    "array with R's gaps": lambda table, _: with_r_gaps(table),
    "lists": lambda table, _: table.to_numpy().tolist(),
    "masked array": lambda table, _: _masked(table),
    "sparse": lambda table, _: sparse.csc_array(with_r_gaps(table)),
    "memory map": _memory_map,
    "Dask array": lambda table, _: da.from_array(with_r_gaps(table), (25, 3)),
    "masked Dask array": lambda table, _: da.from_array(_masked(table), (25, 3)),
    "Dask DataFrame": lambda table, _: dd.from_pandas(table, npartitions=3),
    "nullable DataFrame": lambda table, _: table.convert_dtypes(),
    "DataFrame of objects": lambda table, _: table.astype(object).where(table.notna(), None),
    "DataFrame with an id": lambda table, _: table.rename_axis("id").reset_index(),
    "polars": lambda table, _: pl.from_pandas(table),
    "pyarrow": lambda table, _: pa.Table.from_pandas(table.convert_dtypes()),
    "AnnData": lambda table, _: anndata.AnnData(_named(table)),
    "backed AnnData": _backed,
    "BIOM": lambda table, _: _biom(table),
    "LabelledMatrix": lambda table, _: hg.LabelledMatrix(with_r_gaps(table), table.columns),
}
