"""Installs the R package, bound to this Python."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hdglasso.r_compat._r_session import RUnavailableError

PACKAGE = Path(__file__).parents[1] / "rpackage"
SCRIPT = Path(__file__).with_name("install.R")


def _rscript() -> str:
    home = os.environ.get("R_HOME")
    if (found := shutil.which("Rscript", path=home and str(Path(home, "bin")))) is None:
        cause = f"R_HOME is {home}, which has no R" if home else "R is not on the PATH"
        raise RUnavailableError(f"{cause}: install R, or set R_HOME to its folder")
    return found


def bound_copy(folder: Path) -> Path:
    """The package's sources, with the path of this Python among them."""
    copy = Path(shutil.copytree(PACKAGE, folder / "hdglasso", copy_function=shutil.copyfile))
    (copy / "inst").mkdir()
    (copy / "inst" / "python").write_text(f"{sys.executable}\n", encoding="utf-8")
    return copy


def install_r_package(library: Path | None) -> str:
    """Into `library`, or where ``install.packages`` would. Returns that folder, once a first fit has worked."""
    rscript = _rscript()
    if library is not None:
        library.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        outcome = Path(folder, "outcome")
        command: list[str | Path] = [
            rscript,
            SCRIPT,
            bound_copy(Path(folder)),
            outcome,
            *([library.absolute()] if library else []),
        ]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace")
        told = outcome.read_text("utf-8").strip() if outcome.exists() else f"R failed: {run.stderr[-1000:]}"
    if run.returncode:
        raise RUnavailableError(told)
    return told
