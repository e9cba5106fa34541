"""NumPy's npy files."""

import io

import numpy as np
import pandas as pd

from hdglasso.cli._files.limits import check_size
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.table import Table, table_of_frame


def read_npy(content: bytes, options: ReadOptions) -> Table:
    stream, npy = io.BytesIO(content), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    check_size(np.prod(shape, dtype=float) * dtype.itemsize)
    if dtype.names is None and len(shape) != 2:
        raise ValueError(f"it must hold a 2-D array, not one of shape {shape}")
    array = npy.read_array(io.BytesIO(content), allow_pickle=False)
    return table_of_frame(pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False), options)
