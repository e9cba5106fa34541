"""How large a file may be, packed and unpacked. Each reader asks before it unpacks anything."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from typing import IO, Any

SIZE_LIMIT = 512 * 2**20  # bytes
MOST_NAMES = 5_000_000  # of the rows or of the columns of a sparse matrix; each name takes about 100 bytes
BYTES_PER_READ = 2**20  # the limit is checked after each read, so it is passed by no more than this
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def check_size(size: float) -> None:
    if size > SIZE_LIMIT:
        raise ValueError(f"it is over the size limit of {SIZE_LIMIT >> 20} MiB; load such data in Python instead")


def check_cells(n_rows: int, n_columns: int) -> None:
    """Raise a ValueError if a dense table of this declared shape would be over the size limit."""
    check_size(8.0 * n_rows * n_columns)


def check_sparse_shape(shape: Any) -> None:
    if max(shape) > MOST_NAMES:
        size = " x ".join(f"{length:,}" for length in shape)
        raise ValueError(f"it is {size}, over the limit of {MOST_NAMES:,} on a side; load such data in Python instead")


def drain(stream: IO[bytes]) -> bytes:
    """All that the stream gives, unless that is too much."""
    with stream, io.BytesIO() as content:
        while content.write(stream.read(BYTES_PER_READ)):
            check_size(content.tell())
        return content.getvalue()
