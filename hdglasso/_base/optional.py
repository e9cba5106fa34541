"""Imports of optional dependencies, with a message that says what to install."""

import importlib
from typing import Any

EXTRAS = {"matplotlib": "plot", "jinja2": "plot", "rdata": "files", "openpyxl": "files", "pyreadstat": "files"}
EXTRAS |= {"pyarrow": "files", "anndata": "omics", "biom": "omics", "h5py": "omics"}


def optional_module(name: str) -> Any:
    package = name.partition(".")[0]
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        project = "biom-format" if package == "biom" else package
        raise ImportError(
            f"this needs the package {project}: run `pip install {project}`, "
            f"or install hdglasso with its [{EXTRAS[package]}] extra"
        ) from error
