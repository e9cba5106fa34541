"""Imports of optional dependencies, with a message that says what to install."""

import importlib
from typing import Any

# The extra of hdglasso that installs each package.
EXTRAS = {
    "matplotlib": "plot",
    "jinja2": "plot",
    "rdata": "files",
    "openpyxl": "files",
    "pyreadstat": "files",
    "pyarrow": "files",
    "anndata": "omics",
    "biom": "omics",
    "h5py": "omics",
}


def optional_module(name: str) -> Any:
    """Import a module of an optional package, or raise an ImportError that says how to install it."""
    package = name.partition(".")[0]
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        project = "biom-format" if package == "biom" else package
        raise ImportError(
            f"this needs the package {project}: run `pip install {project}`, "
            f"or install hdglasso with its [{EXTRAS[package]}] extra"
        ) from error
