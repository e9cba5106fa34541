"""Imports of optional dependencies, with a message that says what to install."""

import importlib
from typing import Any

EXTRAS = {"matplotlib": "plot", "jinja2": "plot", "rdata": "files", "openpyxl": "files", "pyreadstat": "files"}


def optional_module(name: str) -> Any:
    package = name.partition(".")[0]
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs the package {package}: run `pip install {package}`, "
            f"or install hdglasso with its [{EXTRAS[package]}] extra"
        ) from error
