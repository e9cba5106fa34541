"""Exit codes, and messages on standard error."""

import sys
from dataclasses import dataclass, field
from enum import IntEnum


class Exit(IntEnum):
    SUCCESS = 0
    DIFFERS_UNEXPLAINED = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    NO_SOLUTION = 4
    NOT_INSTALLED = 5
    INTERRUPTED = 130


def flag(name: str, value: str | None = None) -> str:
    """The library's keyword, as an option."""
    name = {"cv": "folds", "criterion": "select", "paired": "subject"}.get(name, name)
    return f"--{name.replace('_', '-')} {value or ''}".strip()


def say(message: str) -> None:
    print("hdglasso:", *message.splitlines(), file=sys.stderr)


@dataclass
class Remarks:
    """Says each note and warning at once, and keeps it for the record of the run."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        self.notes.append(message)
        say(f"note: {message}")

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            say(f"warning: {message}")
