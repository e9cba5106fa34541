"""The user's R, in a child process: it can hang or crash without taking Python along."""

import importlib.util
import os
import pickle
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

STARTUP_SECONDS = 60


class RUnavailableError(RuntimeError):
    """R, rpy2 or an R package is not installed. The message says what to install."""


class RError(RuntimeError):
    """R raised an error."""


class RTimeoutError(RError):
    """R did not return in time."""


class RCrashError(RError):
    """The R process died."""


def _kill(process: subprocess.Popen) -> None:
    """With whatever R has forked, which would keep the pipes open."""
    forks: list[psutil.Process] = []
    with suppress(psutil.Error):
        forks = psutil.Process(process.pid).children(recursive=True) if process.returncode is None else []
    for victim in (process, *forks):
        with suppress(psutil.Error):
            victim.kill()


class RSession:
    """Starts R when it is first needed, and again after a hang or a crash. R_HOME chooses the R.

    Parameters
    ----------
    timeout : float
        The most seconds that one call may take.

    Examples
    --------
    >>> from hdglasso.r_compat import RSession
    >>> with RSession() as r:
    ...     r.run("sum(x)", x=[1, 2])
    3.0
    """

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
            _kill(process)
            with suppress(BrokenPipeError), process:  # closes the pipes, and waits
                pass

    def _start(self) -> None:
        missing = []
        if "R_HOME" not in os.environ and shutil.which("R") is None:
            missing.append('R is not on the PATH: install it, and in it run install.packages(c("glasso", "huge"))')
        if importlib.util.find_spec("rpy2") is None:
            missing.append("rpy2 is not installed: install hdglasso with its [r] extra")
        if missing:
            raise RUnavailableError("; ".join(missing))
        command = [sys.executable, "-P", str(Path(__file__).with_name("_r_worker.py"))]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        try:
            self._exchange(None, STARTUP_SECONDS)
        except RError as error:
            self.close()
            raise RUnavailableError(
                f'rpy2 could not start R ({error}). With an R older than 4.5, run `pip install "rpy2<3.6"`; '
                "otherwise install R, then reinstall rpy2"
            ) from None

    def _exchange(self, request: Any, timeout: float) -> Any:
        """Send the request, if any, and read the reply. Killing R ends the wait at whichever step it has reached."""
        process, late = self._process, threading.Event()

        def give_up() -> None:
            late.set()
            _kill(process)

        watchdog = threading.Timer(min(timeout, threading.TIMEOUT_MAX), give_up)
        watchdog.daemon = True
        try:
            watchdog.start()
            if request is not None:
                with suppress(BrokenPipeError):  # the missing reply reports it
                    pickle.dump(request, process.stdin)
                    process.stdin.flush()
            succeeded, value = pickle.load(process.stdout)
        except BaseException as error:
            self.close()
            if not isinstance(error, EOFError | pickle.UnpicklingError):
                raise
            if late.is_set():
                raise RTimeoutError(f"R did not return within {timeout:g} s") from None
            raise RCrashError("R crashed") from None
        finally:
            watchdog.cancel()
        if late.is_set():  # the reply came as R was being killed
            self.close()
        if not succeeded:
            raise RError(value)
        return value

    def run(self, code: str, /, **variables: Any) -> Any:
        """The value of R code. Data go in as variables and never as text, so they cannot become code.

        Numbers come back as floats or float arrays, and lists as lists or, if they have names, dicts.
        """
        if self._process is None:
            self._start()
        return self._exchange((code, variables), self.timeout)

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
