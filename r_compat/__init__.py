"""R's glasso and huge, and qgraph's EBICglasso and cor_auto, with R's arguments, fields and random stream.

Dots in names become underscores, ``lambda`` becomes ``lambda_``, and every index is 0-based.
"""

from ._compare.verdict import compare_with_r
from ._cor_auto import cor_auto
from ._ebicglasso import EBICglasso
from ._evaluation import huge_inference, huge_roc
from ._generator import huge_generator
from ._glasso import glasso, glassopath
from ._huge import huge, huge_ct, huge_glasso, huge_mb, huge_tiger
from ._npn import huge_npn
from ._plot import huge_plot
from ._r_session import RSession, RUnavailableError
from ._random import set_seed
from ._select import huge_select
from ._stockdata import stockdata

__all__ = [
    "EBICglasso",
    "RSession",
    "RUnavailableError",
    "compare_with_r",
    "cor_auto",
    "glasso",
    "glassopath",
    "huge",
    "huge_ct",
    "huge_generator",
    "huge_glasso",
    "huge_inference",
    "huge_mb",
    "huge_npn",
    "huge_plot",
    "huge_roc",
    "huge_select",
    "huge_tiger",
    "set_seed",
    "stockdata",
]
