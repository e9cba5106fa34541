"""huge's S&P 500 prices. They are under the GPL, so they are read from the user's own copy."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from hdglasso._base.optional import optional_module

from ._result import RList

HOW_TO_GET_IT = (
    'stockdata comes with the R package huge. Install R and run install.packages("huge"), or download '
    "huge's source from CRAN and call stockdata(path) with its file data/stockdata.rda"
)
EXPORT = """
data(stockdata, package = "huge")
files <- commandArgs(TRUE)
writeBin(as.double(stockdata$data), files[1])
writeLines(as.character(stockdata$info), files[2], useBytes = TRUE)
"""


def _from_installed_r() -> tuple[np.ndarray, np.ndarray]:
    if shutil.which("Rscript") is None:
        raise FileNotFoundError(f"Rscript is not on the PATH. {HOW_TO_GET_IT}")
    with tempfile.TemporaryDirectory() as folder:
        script, prices, info = Path(folder, "export.R"), Path(folder, "prices"), Path(folder, "info")
        script.write_text(EXPORT)
        if subprocess.run(["Rscript", script, prices, info], capture_output=True, timeout=120).returncode:
            raise FileNotFoundError(f"R could not load the data. {HOW_TO_GET_IT}")
        return np.fromfile(prices), np.array(info.read_text("utf-8").splitlines())


def _from_file(path: Path) -> tuple[np.ndarray, np.ndarray]:
    if path.is_dir():
        path = next(path.glob("**/stockdata.[rR][dD]*"), path / "stockdata.rda")
    if not path.is_file():
        raise FileNotFoundError(f"{path} does not exist. {HOW_TO_GET_IT}")
    try:
        content = optional_module("rdata").read_rda(path, default_encoding="utf-8")
        content = content.get("stockdata", content)
        return np.ravel(content["data"], order="F"), np.ravel(content["info"], order="F")
    except (KeyError, AttributeError, ValueError, NotImplementedError):
        raise ValueError(f"{path} does not hold huge's stockdata. {HOW_TO_GET_IT}") from None


def stockdata(path: Any = None) -> RList:
    """The daily closing prices of 452 stocks of the S&P 500, from 2003 to 2008.

    Parameters
    ----------
    path : path, optional
        huge's file ``stockdata.rda``, or a folder that holds it. By default an installed R is asked.

    Returns
    -------
    RList
        ``data``, of shape (1258, 452), and ``info``, with each stock's ticker, sector and name in a row.

    Examples
    --------
    >>> from hdglasso.r_compat import stockdata
    >>> stockdata().data.shape
    (1258, 452)
    """
    prices, info = _from_installed_r() if path is None else _from_file(Path(path))
    info = info.astype(str).reshape(3, -1).T
    return RList({"data": prices.astype(float).reshape(len(info), -1).T, "info": info})
