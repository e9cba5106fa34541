"""The settings that a model or a criterion offers on the command line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """It is typed as its `name`, with dashes. It takes one of its `choices`, or else a number."""

    name: str
    help: str
    check: Callable[[str, Any], Any] | None = None  # of the number; one of those in `arguments`
    choices: Sequence[str] | None = None
    metavar: str | None = None
    passed_as: str | None = None  # the library's keyword, if that is not its name

    @property
    def keyword(self) -> str:
        return self.passed_as or self.name
