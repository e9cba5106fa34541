"""hdglasso fit."""

import secrets
from argparse import Namespace
from typing import Any

import pandas as pd

import hdglasso as hg
from hdglasso._base.optional import optional_module
from hdglasso._core import MODELS, options_of
from hdglasso.cli._input import SELECTION_OPTIONS, defaults_of, model_options, read_input, selection_options
from hdglasso.cli._outcome import Exit, Remarks, say
from hdglasso.cli._outputs import check_folder, holds_earlier_run, write_outputs
from hdglasso.cli._record import describe_run, grid_of, print_summary
from hdglasso.r_compat._huge import HUGE_NAMES
from hdglasso.r_compat._rds import require_room_for_rds


def _check_outputs(arguments: Namespace) -> None:
    check_folder(arguments.out, arguments.file)
    if arguments.rds and arguments.method not in HUGE_NAMES:
        raise ValueError(f"--rds writes an object of R's huge, which has no {arguments.method} method")
    if arguments.plots:
        optional_module("matplotlib").use("Agg")
        optional_module("networkx")


def _fit(frame: pd.DataFrame, arguments: Namespace, options: dict[str, Any]) -> tuple[hg.GraphPath, Exit]:
    given = {"cov": frame, "n_samples": arguments.n_samples} if arguments.covariance else {"data": frame}
    try:
        path = MODELS[arguments.method][1](**given, **options, n_threads=arguments.threads, progress=arguments.progress)
    except (hg.NoSolutionError, hg.MemoryLimitError) as error:
        if not error.path:
            raise
        say(f"error: {error}")
        return error.path, Exit.NO_SOLUTION
    return path, Exit.SUCCESS if all(estimate.converged for estimate in path) else Exit.NOT_CONVERGED


def _fill_in_defaults(arguments: Namespace, path: hg.GraphPath, selection: hg.Selection | None) -> None:
    """So that the record says what was used, and not only what was typed. `path` is the one fitted first."""
    used = defaults_of(arguments.method)
    used |= dict.fromkeys(grid_of(path)) if arguments.lambdas else grid_of(path)
    for name, (owner, keyword) in SELECTION_OPTIONS.items():
        if selection is not None and owner == selection.criterion:
            used[name] = selection.details.get(keyword, options_of(owner)[keyword])
    for name, value in used.items():
        if name != "progress" and getattr(arguments, name, ...) is None:
            setattr(arguments, name, value)


def run(arguments: Namespace, remarks: Remarks) -> Exit:
    options, choosing = model_options(arguments), selection_options(arguments)
    _check_outputs(arguments)
    frame = read_input(arguments, remarks)
    if arguments.rds:
        require_room_for_rds(frame.shape[1], len(options.get("lambdas", ())) or options.get("n_lambdas", 10))
    if arguments.seed is None:
        arguments.seed = secrets.randbits(31)
    path, outcome = _fit(frame, arguments, options)
    selection, searched = None, path
    if arguments.select is not None and outcome != Exit.NO_SOLUTION:
        common = {"seed": arguments.seed, "n_jobs": arguments.threads, "progress": arguments.progress}
        selection = hg.select(path, arguments.select, refit=arguments.refit, **common, **choosing)
        searched = selection.path
        outcome = outcome if all(estimate.converged for estimate in (*searched, selection.best)) else Exit.NOT_CONVERGED
    if outcome != Exit.SUCCESS and holds_earlier_run(arguments.out):
        say(f"kept the earlier run in {arguments.out}, since this one fell short")
        return outcome
    _fill_in_defaults(arguments, path, selection)
    record = describe_run(arguments, frame, searched, selection) | vars(remarks) | {"status": outcome.name.lower()}
    write_outputs(arguments, searched, selection, record)
    print_summary(record, (selection or searched).summary())
    print(f"wrote {arguments.out}")
    return outcome
