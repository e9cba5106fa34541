"""One table of every public feature, through each interface that has it, beside a peer or a floor.

A floor is work that the feature cannot do without, or a multiple of a simpler call, so the ratio to it shows overhead.
Both sides run with their defaults. Their accuracy is measured in the other benchmarks; here a fit that misses its
tolerance is an error. "Cores" is CPU time over wall time.
"""

import re
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np

import hdglasso as hg
from validation.benchmarks.measuring import print_header, print_row, seconds
from validation.benchmarks.wide.inputs import LARGE, SMALL, Inputs
from validation.benchmarks.wide.rows import ROWS
from validation.benchmarks.wide.runners import Bench


def _cells(ours, peer):
    times = [f"{seconds(timing)} ({timing.cores:.1f})" for timing in (ours, peer)]
    ratio = np.format_float_positional(ours.seconds / peer.seconds, precision=2, fractional=False, trim="-")
    return [*times, ratio]


def run_wide(options):
    chosen = [row for row in ROWS if re.search(options.rows or "", f"{row.interface} {row.feature}")]
    sizes = [SMALL] if options.quick else [SMALL, LARGE]
    columns = [column for size in sizes for column in (f"{size.name} (cores)", "peer (cores)", "ours over peer")]
    print(*(f"\n{size}" for size in sizes))
    print_header("feature", "through", "peer or floor", *columns)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(), Bench(Path(folder)) as bench:
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", hg.ConvergenceWarning)
        inputs = [Inputs(size, Path(folder, size.name), options.seed or 0) for size in sizes]
        time = cache(bench.time)  # many rows share a peer
        for row in chosen:
            cells = [cell for given in inputs for cell in _cells(time(row.work, given), time(row.peer.work, given))]
            print_row(f"`{row.feature}`", row.interface, row.peer.name, *cells)
