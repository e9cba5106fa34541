"""hdglasso install-r."""

import sys
from argparse import Namespace

from hdglasso.cli._outcome import Exit, Remarks
from hdglasso.r_compat._in_r.installing import install_r_package


def run(arguments: Namespace, _remarks: Remarks) -> Exit:
    library = install_r_package(arguments.library)
    print(f"installed the R package hdglasso in {library}, bound to {sys.executable}")
    print("In R, library(hdglasso) loads it" + (", once that folder is in .libPaths()." if arguments.library else "."))
    return Exit.SUCCESS
