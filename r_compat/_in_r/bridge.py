"""Answers one call from R: its value, with what was printed, warned and raised, in R's terms."""

import io
import re
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from contextvars import Context
from functools import partial
from typing import Any, TextIO

import numpy as np
from hdglasso.r_compat._random import stream
from hdglasso.r_compat._result import python_name, r_name

import hdglasso
from hdglasso import _ext
from hdglasso._base.errors import column_spelling
from hdglasso._base.resources import default_threads, serial_blas
from hdglasso._solvers.plain import single_solver

from .functions import FUNCTIONS
from .wire import from_r, to_r

Exchange = Callable[[bytearray], bytearray]

BETWEEN_NAMES = "\x1f"  # the columns' names come as one text, since only a message needs them
R_WORDS = {"True": "TRUE", "False": "FALSE", "None": "NULL", "nan": "NA", "NaN": "NA"}
CONDITION_CLASSES: dict[type, str] = {
    hdglasso.NoSolutionError: "hdglasso_no_solution",
    hdglasso.MemoryLimitError: "hdglasso_memory_limit",
    hdglasso.ConvergenceWarning: "hdglasso_convergence",
}


class _DrawsOfR:
    """R draws for us, so its generator may be of any kind."""

    def __init__(self, ask: Exchange) -> None:
        self._ask = ask

    def _draw(self, function: str, *arguments: int) -> np.ndarray:
        return np.atleast_1d(from_r(self._ask(to_r([function, list(map(float, arguments))]))))

    def uniforms(self, count: int) -> np.ndarray:
        return self._draw("runif", count)

    def sample(self, n: int, count: int) -> np.ndarray:
        return self._draw("sample.int", n, count) - 1


class _OnOneThread(io.StringIO):
    """In RStudio, standard error leads into R, which other threads must not enter. Their text waits."""

    def __init__(self, target: TextIO) -> None:
        super().__init__()
        self._target, self._owner = target, threading.get_ident()

    def flush(self) -> None:
        if threading.get_ident() == self._owner and (text := self.getvalue()):
            self.seek(0)
            self.truncate()
            self._target.write(text)
            self._target.flush()


def _condition(problem: BaseException, spell: Callable[[str], str]) -> dict[str, Any]:
    """Quoted text is the user's, and stays as it is."""
    message = re.sub(r"^[\w.]+\(\) got an unexpected keyword argument", "there is no argument", str(problem))
    message = re.sub(r"(?<!\w)'[^']*'|\w+", lambda word: R_WORDS.get(word[0], spell(word[0])), message)
    return {"message": message or type(problem).__name__, "class": CONDITION_CLASSES.get(type(problem))}


def _name_column(joined: str | None, j: int) -> str:
    names = [] if joined is None else joined.split(BETWEEN_NAMES)
    return repr(names[j]) if j < len(names) else str(j + 1)


def _value(call: dict[str, Any], ask: Exchange) -> Any:
    arguments = {python_name(name): value for name, value in call["arguments"].items()}
    if not call["is_study"]:
        return FUNCTIONS[call["name"]](**arguments)
    from .study import answer_study  # which needs pandas, as a plain fit does not

    def call_r(number: int, graph: Any) -> Any:
        return from_r(ask(to_r(["statistic", [number, graph]])))

    return answer_study(call["name"], arguments, call_r)


def _answer(call: dict[str, Any], ask: Exchange) -> dict[str, Any]:
    column_spelling.set(partial(_name_column, call.get("labels")))
    default_threads.set(call.get("threads"))
    stream.set(_DrawsOfR(ask))
    spell = str if call["is_study"] else r_name  # a study's arguments have Python's names
    reply: dict[str, Any] = {}
    with (
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned,
        redirect_stdout(io.StringIO()) as printed,
        redirect_stderr(_OnOneThread(sys.stderr)) as shown,
    ):
        try:
            with serial_blas:  # once, and not for each step
                reply["value"] = _value(call, ask)
        except (ValueError, TypeError, MemoryError, OSError, ImportError) as error:
            reply["error"] = _condition(error, spell)
        finally:
            shown.flush()
    if warned:
        reply["warnings"] = [_condition(each.message, spell) for each in warned]  # type: ignore[arg-type]
    return reply | {"printed": printed.getvalue()}


def kernel_file() -> str:
    """The library whose `hdglasso_glasso` R may call from now on, with no Python between."""
    single_solver().serve_r()
    return _ext.__file__


def connect(version: str, ask: Exchange) -> Exchange:
    """The function through which R makes all its calls. `ask` leads back, for R's draws and its functions."""
    if version != hdglasso.__version__:
        raise ImportError(f"the R package is hdglasso {version}, but Python has {hdglasso.__version__}")

    def exchange(request: bytearray) -> bytearray:
        try:
            return to_r(Context().run(_answer, from_r(request), ask))
        except KeyboardInterrupt:
            return to_r({"interrupted": True})

    return exchange
