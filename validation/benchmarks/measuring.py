"""Times a piece of work, here or in a process of its own."""

import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

TIME_LIMIT = float(os.environ.get("BENCHMARK_TIME_LIMIT", 150))
ENOUGH_SECONDS = 4  # repeats stop after this much work, or after seven runs
TABLES = []  # the lines of each that has been printed


@dataclass
class Run:
    seconds: float
    result: object = None
    megabytes: float = np.nan  # the rise of the peak resident memory during the first run


def _status_megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(work, *args, repeats=7, **options):
    """The best of several runs. The machine's noise only ever adds time."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, times, rise = _status_megabytes("VmRSS"), [], None
    while len(times) < repeats and sum(times) < ENOUGH_SECONDS:
        result = None
        started = time.perf_counter()
        result = work(*args, **options)
        times.append(time.perf_counter() - started)
        rise = _status_megabytes("VmHWM") - before if rise is None else rise
    return Run(min(times), result, rise)


def _measure_and_extract(work, extract, args, options):
    run = measure(work, *args, **options)
    return Run(run.seconds, extract(run.result), run.megabytes)


def measure_apart(work, extract, *args, **options):
    """In a fresh process, for a true memory figure and a time limit. Infinite seconds if it runs out."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_measure_and_extract, (work, extract, args, options)).get(TIME_LIMIT)
        except multiprocessing.TimeoutError:
            return Run(np.inf)


R_HARNESS = """
folder <- commandArgs(TRUE)
input <- function(name, rows) matrix(readBin(file.path(folder, name), "double", 1e9 / 8), rows)
status <- function(field)
  as.numeric(gsub("\\\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024
%s
invisible(gc()); cat("5", file = "/proc/self/clear_refs"); before <- status("VmRSS"); times <- c()
while (length(times) < 7 && sum(times) < %g) {
  started <- Sys.time(); result <- work(); times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
  if (length(times) == 1) rise <- status("VmHWM") - before
}
if (exists("extract")) result <- extract(result)
writeBin(c(min(times), rise, unlist(result, use.names = FALSE)), file.path(folder, "result"))
"""


def measure_in_r(code, rscript="Rscript", **inputs):
    """`code` defines work(), reading matrices by input(name, rows). The result comes back flat."""
    with tempfile.TemporaryDirectory() as folder:
        for name, values in inputs.items():
            np.asarray(values, dtype=float).ravel(order="F").tofile(Path(folder, name))
        script = Path(folder, "script.R")
        script.write_text(R_HARNESS % (code, ENOUGH_SECONDS))
        try:
            subprocess.run([rscript, script, folder], check=True, timeout=TIME_LIMIT, stdout=subprocess.DEVNULL)
        except subprocess.TimeoutExpired:
            return Run(np.inf)
        output = np.fromfile(Path(folder, "result"))
    return Run(output[0], output[2:], output[1])


def seconds(run):
    if run.seconds == np.inf:
        return f"over {TIME_LIMIT:g} s"
    return f"{run.seconds * 1000:.3g} ms" if run.seconds < 0.9995 else f"{run.seconds:.3g} s"


def speedup(ours, peer):
    return f"over {TIME_LIMIT // ours.seconds:.0f}" if peer.seconds == np.inf else f"{peer.seconds / ours.seconds:.1f}"


def print_header(*columns):
    print()
    TABLES.append([])
    print_row(*columns)
    _print_line(f"|{'---|' * len(columns)}")


def print_row(*cells):
    _print_line(f"| {' | '.join(map(str, cells))} |")


def _print_line(line):
    TABLES[-1].append(line)
    print(line, flush=True)
