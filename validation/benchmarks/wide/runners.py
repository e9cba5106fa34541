"""Times a Python function, a line of R or a command line."""

import contextlib
import io
import os
import re
import select
import shlex
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from hdglasso.r_compat._in_r.installing import install_r_package

from validation.benchmarks.measuring import TIME_LIMIT
from validation.benchmarks.wide.inputs import LAMBDA

ENOUGH_SECONDS = 0.1  # of repeats
FEWEST_RUNS = 3  # one garbage collection of R's can outlast ENOUGH_SECONDS

# Answers each line of code with its wall time and CPU time.
R_SERVER = """
lines <- file("stdin", "r"); pdf(NULL); options(warn = -1)
while (length(line <- readLines(lines, 1))) {
  code <- str2lang(line); sink(nullfile())
  cpu <- sum(proc.time()[1:2]); started <- Sys.time()
  suppressMessages(eval(code, globalenv()))
  spent <- c(as.numeric(Sys.time()) - as.numeric(started), sum(proc.time()[1:2]) - cpu)
  sink(); cat(spent, "\\n"); flush(stdout())
}
"""
# What a line of R may use.
R_INPUTS = (
    'x <- as.matrix(read.csv("{csv}")); s <- cor(x); n <- nrow(x); p <- ncol(x); rho <- {rho}',
    'items <- x[, 1:{n_items}]; answers <- as.matrix(read.table("{answers}"))',
    "precision <- glasso::glasso(s, rho)$wi; graph <- 1 * (precision != 0) - diag(p)",
    'delayedAssign("fit", huge::huge(x))',
    "halves <- seq_len(n) > n / 2; mixed <- as.data.frame(items); mixed[c(TRUE, FALSE)] <- items[, c(TRUE, FALSE)] > 0",
    'delayedAssign("path", hdglasso::glasso_path(x)); delayedAssign("item_path", hdglasso::glasso_path(items))',
    'delayedAssign("found", hdglasso::graph_at(hdglasso::glasso_path(x, lambdas = rho), 1))',
)


@dataclass(frozen=True)
class R:
    code: str


@dataclass(frozen=True)
class Python:
    """The arguments of a new Python process, in which {csv} and {out} stand for files."""

    arguments: str


class Timing(NamedTuple):
    seconds: float
    cores: float


def _best(run_once):
    """`run_once` gives a wall time and a CPU time. The first run may load code and inputs, so it does not count."""
    run_once()
    runs = []
    spent = 0
    while spent < ENOUGH_SECONDS or len(runs) < FEWEST_RUNS:
        runs.append(run_once())
        spent += runs[-1][0]
    walls, cpus = np.transpose(runs)
    return Timing(walls.min(), cpus.sum() / walls.sum())


def _cpu_seconds():
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def _clocked(work):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        cpu = _cpu_seconds()
        started = time.perf_counter()
        work()
        return time.perf_counter() - started, _cpu_seconds() - cpu


class _RProcess(contextlib.ExitStack):
    def __init__(self, folder, library):
        super().__init__()
        script = folder / "server.R"
        script.write_text(R_SERVER)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._process = self.enter_context(
            subprocess.Popen(["Rscript", script], env=os.environ | {"R_LIBS": library}, **pipes)
        )
        self.callback(self._process.kill)
        self._known = set()  # the inputs that it has read

    def _run(self, code):
        print(code, file=self._process.stdin, flush=True)
        has_answered = any(select.select([self._process.stdout], [], [], TIME_LIMIT))
        if not (answer := has_answered and self._process.stdout.readline()):
            raise RuntimeError(f"R failed or ran out of time at {code}")
        return tuple(map(float, answer.split()))

    def time(self, code, inputs):
        environment = inputs.size.name
        if inputs not in self._known:
            answers = inputs.file("answers.txt")
            np.savetxt(answers, inputs.answers)
            setup = "; ".join(R_INPUTS).format(csv=inputs.csv, answers=answers, n_items=inputs.size.n_items, rho=LAMBDA)
            self._run(f"{environment} <- local({{ {setup}; environment() }})")
            self._known.add(inputs)
        return _best(partial(self._run, f"evalq({code}, {environment})"))


class Bench(contextlib.ExitStack):
    """Keeps an R for each package, since the others' objects would slow its garbage collection."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._r = {}

    @cached_property
    def _library(self):
        library = self._folder / "library"
        library.mkdir()
        return install_r_package(library)

    def _time_in_r(self, code, inputs):
        package = re.search(r"(\w+)::", code)[1]
        if package not in self._r:
            self._r[package] = self.enter_context(_RProcess(self._folder, self._library))
        return self._r[package].time(code, inputs)

    def _time_process(self, arguments, inputs):
        words = [word.format(csv=inputs.csv, out=inputs.file("out")) for word in shlex.split(arguments)]
        # An installed package has its bytecode, so a checkout may keep it too.
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        run = partial(subprocess.run, [sys.executable, *words], env=environment, check=True, capture_output=True)
        return _best(partial(_clocked, run))

    def time(self, work, inputs):
        if isinstance(work, R):
            return self._time_in_r(work.code, inputs)
        if isinstance(work, Python):
            return self._time_process(work.arguments, inputs)
        return _best(partial(_clocked, partial(work, inputs)))
