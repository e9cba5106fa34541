"""Exit codes, and messages on standard error."""

import re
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


def _reworded(message: str) -> str:
    """One line, with the library's advice put in the command line's words."""
    message = re.sub(r'\bmissing="(\w+)"', r"--missing \1", re.sub(r"\s*\n\s*", " ", message))
    message = re.sub(r"\. The (\d+) larger lambdas are in \.path", r". The \1 larger lambdas were solved", message)
    message = re.sub(r"(?<= )(lambda_min_ratio|n_lambdas|max_iter)\b", lambda found: flag(found[0]), message)
    return message.replace("cv asks for", "--folds asks for")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def say(message: str) -> None:
    print(f"hdglasso: {_reworded(message)}", file=sys.stderr)


@dataclass
class Remarks:
    """Says each note and warning at once, and keeps it for the record of the run."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        self.notes.append(_reworded(message))
        say(f"note: {message}")

    def warn(self, message: str) -> None:
        self.warnings.append(_reworded(message))
        say(f"warning: {message}")
