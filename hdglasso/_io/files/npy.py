"""NumPy's npy files."""

import io

import numpy as np
import pandas as pd

from hdglasso._io.files.limits import check_size
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.table import Table, table_of_frame


def read_npy(content: bytes, options: ReadOptions) -> Table:
    """The table in an npy file: a 2-D array, or a structured one. Its declared size is checked first."""
    npy = np.lib.format
    stream = io.BytesIO(content)
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    check_size(np.prod(shape, dtype=float) * dtype.itemsize)
    if dtype.names is None and len(shape) != 2:
        raise ValueError(f"it must hold a 2-D array, not one of shape {shape}")
    array = npy.read_array(io.BytesIO(content), allow_pickle=False)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)  # pandas needs the machine's own byte order
    return table_of_frame(pd.DataFrame(array, copy=False), options)
