"""The commands. A command's options come from the library's registries, so they are loaded only once it is chosen."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from hdglasso import __version__
from hdglasso.cli._outcome import Exit, say


class _Parser(argparse.ArgumentParser):
    def __init__(self, add_options: Callable[[argparse.ArgumentParser], None] | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self._add_options = add_options

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        if self._add_options is not None:
            self._add_options(self)
            self._add_options = None
        return super().parse_known_args(*args, **kwargs)

    def error(self, message: str) -> NoReturn:
        say(f"error: {message} (see {self.prog} --help)")
        self.exit(Exit.BAD_INPUT)


def _add_fit_options(parser: argparse.ArgumentParser) -> None:
    from hdglasso.cli._options import add_fit_options

    add_fit_options(parser)


def _add_check_options(parser: argparse.ArgumentParser) -> None:
    from hdglasso.cli._options import add_check_options

    add_check_options(parser)


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hdglasso", description="Fast, certified sparse graphical models.")
    parser.add_argument("--version", action="version", version=f"hdglasso {__version__}")
    add = parser.add_subparsers(dest="command", required=True).add_parser
    add("demo", help="fit a path to a data set that scikit-learn ships")
    add("fit", help="fit a path to a file", description="Fit a path of graphs to a file.", add_options=_add_fit_options)
    description = "Fit a file here and in your R, and audit both answers."
    add("check", help="compare with R on a file", description=description, add_options=_add_check_options)
    install = add("install-r", help="install the R package, bound to this Python")
    install.add_argument("--library", type=Path, metavar="DIR", help="R's library (default: where R installs packages)")
    return parser
