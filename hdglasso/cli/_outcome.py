"""Exit codes, and messages on standard error."""

import re
import sys
from enum import IntEnum


class Exit(IntEnum):
    SUCCESS = 0
    DIFFERS_UNEXPLAINED = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    NO_SOLUTION = 4
    NOT_INSTALLED = 5
    INTERRUPTED = 130


def say(message: str) -> None:
    """One line, with the library's advice put in the command line's words."""
    message = re.sub(r'\bmissing="(\w+)"', r"--missing \1", " ".join(message.split()))
    message = re.sub(r"\. The (\d+) larger lambdas are in \.path", r". The \1 larger lambdas were solved", message)
    message = message.replace("cv asks for", "--folds asks for")
    print(f"hdglasso: {message}", file=sys.stderr)
