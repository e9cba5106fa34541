"""The user's R, in a child process: it can hang or crash without taking Python along."""

import importlib.util
import os
import pickle
import select
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

STARTUP_SECONDS = 60


class RUnavailableError(RuntimeError):
    """R, rpy2 or an R package is not installed. The message says what to install."""


class RError(RuntimeError):
    """R raised an error."""


class RTimeoutError(RError):
    """R did not return in time."""


class RCrashError(RError):
    """The R process died."""


class RSession:
    """Starts R when it is first needed, and again after a hang or a crash. R_HOME chooses the R."""

    def __init__(self, timeout: float = 60) -> None:
        self.timeout = timeout
        self._process: Any = None

    def __enter__(self) -> "RSession":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process is not None:
            process, self._process = self._process, None
            process.kill()
            with suppress(BrokenPipeError), process:  # closes the pipes, and waits
                pass

    def _start(self) -> None:
        missing = []
        if "R_HOME" not in os.environ and shutil.which("R") is None:
            missing.append('R is not on the PATH: install it, and in it run install.packages(c("glasso", "huge"))')
        if importlib.util.find_spec("rpy2") is None:
            missing.append("rpy2 is not installed: install hdglasso with its [r] extra, or `pip install rpy2==3.5.17`")
        if missing:
            raise RUnavailableError("; ".join(missing))
        command = [sys.executable, "-P", str(Path(__file__).with_name("_r_worker.py"))]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        try:
            self._receive(STARTUP_SECONDS)
        except RError as error:
            self.close()
            raise RUnavailableError(f"rpy2 could not start R ({error}); install R, then reinstall rpy2") from None

    def _receive(self, timeout: float) -> Any:
        try:
            if not select.select([self._process.stdout], [], [], timeout)[0]:
                raise RTimeoutError(f"R did not return within {timeout:g} s")
            succeeded, value = pickle.load(self._process.stdout)
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError | pickle.UnpicklingError):
                raise RCrashError("R crashed") from None
            raise
        if not succeeded:
            raise RError(value)
        return value

    def run(self, code: str, /, **variables: Any) -> Any:
        """The value of R code. Data go in as variables and never as text, so they cannot become code.

        Numbers come back as floats or float arrays, and lists as lists or, if they have names, dicts.
        """
        if self._process is None:
            self._start()
        with suppress(BrokenPipeError):  # the missing reply reports it
            pickle.dump((code, variables), self._process.stdin)
            self._process.stdin.flush()
        return self._receive(self.timeout)

    def call(self, package: str, function: str, arguments: dict[str, Any]) -> Any:
        code = "suppressMessages(library(package, character.only = TRUE)); do.call(name, arguments)"
        return self.run(code, package=package, name=function, arguments=arguments)

    def versions(self, *packages: str) -> dict[str, str]:
        """Of R and of these packages, which must be installed."""
        limit, self.timeout = self.timeout, STARTUP_SECONDS
        try:
            found = {"R": self.run("as.character(getRversion())")}
            for package in packages:
                if not self.run("suppressMessages(requireNamespace(name, quietly = TRUE))", name=package):
                    raise RUnavailableError(
                        f'the R package {package} is missing: in R, run install.packages("{package}")'
                    )
                found[package] = self.run("as.character(packageVersion(name))", name=package)
        finally:
            self.timeout = limit
        return found
