"""Rows that are read a block at a time: sparse matrices, memory maps, Dask arrays and large arrays.

Reading has two levels. A *part* is a run of rows that is fetched from the source at once, such as a Dask chunk. A
*block* is cut from the picked rows of a part and converted to float64. Only one of each is held at a time.
"""

import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.optional import optional_module
from hdglasso._base.resources import require_memory
from hdglasso._data.cleaning import as_float, with_quiet_gaps

ENTRIES_PER_BLOCK = 2**19  # larger blocks make fewer calls, and take more memory
FEWEST_ROWS_PER_BLOCK = 512  # fewer would spend the time on adding up p x p products
BLOCKS_PER_READ = 8  # from a file: more make fewer reads, and take more memory
LARGEST_HELD_DENSE = 2**26  # bytes; a larger array is read in blocks, to spare its copies in float64


def is_elsewhere(values: Any) -> bool:
    """Whether the values lie on a disk or a cluster, as memory maps and the arrays of Dask, HDF5 and Zarr do."""
    return isinstance(values, np.memmap) or hasattr(values, "chunks") or hasattr(values, "to_memory")


def suits_blocks(values: Any) -> bool:
    """Whether to read these values in blocks: they are tall and numeric, and are large, sparse or not in memory.

    Wide data are not read so. Their dense form is smaller than S, which they can do without.
    """
    shape: Any = getattr(values, "shape", ())
    if len(shape) != 2 or hasattr(values, "columns") or np.ma.isMaskedArray(values):
        return False
    n, p = shape
    if not n > p > 0 or np.dtype(values.dtype).kind not in "biuf":
        return False
    is_large = 8 * n * p > LARGEST_HELD_DENSE
    return is_large or sparse.issparse(values) or is_elsewhere(values)


def _mapped(place: tuple[Any, ...], picked: np.ndarray | None) -> "RowBlocks":
    """Unpickle a memory map, from the arguments of `np.memmap`."""
    return RowBlocks(np.memmap(*place), picked)


def _reopened(file: str, name: str, picked: np.ndarray | None) -> "RowBlocks":
    """A matrix in an HDF5 file, as a backed AnnData has it: a dense one is a dataset, and a sparse one a group."""
    stored = optional_module("h5py").File(file, "r", locking=False)[name]
    if not hasattr(stored, "shape"):
        stored = optional_module("anndata.io").sparse_dataset(stored)
    return RowBlocks(stored, picked)


@dataclass(frozen=True, eq=False)
class RowBlocks:
    """The rows of `source` or, in any order and with repeats, those `picked`."""

    source: Any
    picked: np.ndarray | None = None

    @classmethod
    def of(cls, values: Any, *, private: bool = True) -> "RowBlocks":
        """All the rows of `values`. If `private`, values in memory are copied, so that later changes do not show."""
        if sparse.issparse(values):
            rows = sparse.csr_array(values, copy=private)
            if private:
                rows.sort_indices()  # once, or else in every pass
            return cls(rows)
        if private and not is_elsewhere(values):
            return cls(np.array(values, order="C"))
        return cls(values)

    def __reduce__(self) -> Any:
        """A whole memory map, or a matrix in an HDF5 file, travels to workers as its file's name."""
        source = self.source
        stored = getattr(source, "group", source)
        if type(stored).__module__.startswith("h5py"):
            return _reopened, (os.path.abspath(stored.file.filename), stored.name, self.picked)
        is_whole_map = isinstance(source, np.memmap) and isinstance(source.base, mmap.mmap)
        if not is_whole_map or source.mode == "c":  # a copy-on-write map may differ from its file
            return RowBlocks, (source, self.picked)
        order = "C" if source.flags.c_contiguous else "F"
        place = (source.filename, source.dtype, "r", source.offset, source.shape, order)
        return _mapped, (place, self.picked)

    @property
    def shape(self) -> tuple[int, int]:
        n = self.source.shape[0] if self.picked is None else len(self.picked)
        return n, self.source.shape[1]

    def take(self, rows: np.ndarray) -> "RowBlocks":
        return replace(self, picked=rows if self.picked is None else self.picked[rows])

    def shuffled(self, rng: np.random.Generator) -> "RowBlocks | None":
        """A copy with each column shuffled on its own. Rows that are not in memory cannot be, and give None."""
        if is_elsewhere(self.source):
            return None
        rows = self.source if self.picked is None else self.source[self.picked]
        if not sparse.issparse(rows):
            return RowBlocks(rng.permuted(rows, axis=0))
        columns = rows.tocsc()
        for first, end in pairwise(columns.indptr):
            columns.indices[first:end] = rng.choice(rows.shape[0], end - first, replace=False)
        return RowBlocks(columns.tocsr())

    def _bounds(self, step: int) -> list[int]:
        """The first row of each part, and then the number of rows. A block has `step` rows."""
        n = self.source.shape[0]
        chunks = getattr(self.source, "chunks", None)
        if chunks and isinstance(chunks[0], tuple):  # Dask would compute a whole chunk for any part of it
            return [0, *np.cumsum(chunks[0]).tolist()]
        if isinstance(self.source, np.ndarray) or sparse.issparse(self.source):
            return [0, n]
        return [*range(0, n, BLOCKS_PER_READ * step), n]

    def _read(self, first: int, end: int) -> Any:
        """The part between two neighbouring bounds, as a CSR array or a NumPy array."""
        if sparse.issparse(self.source):  # it is a single part, and slicing would copy it
            return sparse.csr_array(self.source)
        part = self.source[first:end]
        if hasattr(part, "compute"):
            part = part.compute()
        if sparse.issparse(part):
            return sparse.csr_array(part)
        return np.asanyarray(part)  # which keeps a mask

    def blocks(self, *, keep_sparse: bool = False) -> Iterator[Any]:
        """The rows as fresh float64 matrices, in the order of the source. They are dense unless `keep_sparse`."""
        n, entries_per_row = self.source.shape
        if keep_sparse and sparse.issparse(self.source):
            entries_per_row = 1 + self.source.nnz // n
        step = max(FEWEST_ROWS_PER_BLOCK, ENTRIES_PER_BLOCK // entries_per_row)
        picked = self._sorted()
        for first, end in pairwise(self._bounds(step)):
            low, high = picked.searchsorted([first, end])
            rows = picked[low:high] - first
            if not len(rows):
                continue
            part = self._read(first, end)
            for start in range(0, len(rows), step):
                block = part[rows[start : start + step]]
                if not sparse.issparse(block):
                    yield with_quiet_gaps(np.asarray(as_float(block)))
                    continue
                entries = with_quiet_gaps(as_float(block.data))
                block = sparse.csr_array((entries, block.indices, block.indptr), block.shape)
                block.sum_duplicates()
                yield block if keep_sparse else block.toarray()

    def placed_blocks(self, *, keep_sparse: bool = False) -> Iterator[tuple[np.ndarray, Any]]:
        """Each of the `blocks`, after the positions that its rows have among those picked."""
        places = np.arange(self.shape[0]) if self.picked is None else np.argsort(self.picked, kind="stable")
        done = 0
        for block in self.blocks(keep_sparse=keep_sparse):
            yield places[done : done + block.shape[0]], block
            done += block.shape[0]

    def signature(self) -> np.ndarray:
        """Two sums of each column: of its sizes, and of its values under weights that differ from row to row."""
        sums = np.zeros((2, self.shape[1]))
        done = 0
        for block in self.blocks():
            block = np.nan_to_num(block, copy=False) / self.shape[0]
            sums[0] += np.abs(block).sum(axis=0)
            sums[1] += np.einsum("i,ij->j", np.cos(done + np.arange(len(block))), block)
            done += len(block)
        return sums

    def _sorted(self) -> np.ndarray:
        return np.arange(self.source.shape[0]) if self.picked is None else np.sort(self.picked)

    def dense(self, purpose: str) -> np.ndarray:
        """All the rows as one array, in the order picked. `purpose` is named if memory does not allow that."""
        require_memory(8.0 * self.shape[0] * self.shape[1], purpose)
        matrix = np.empty(self.shape)
        for places, block in self.placed_blocks():
            matrix[places] = block
        return matrix
