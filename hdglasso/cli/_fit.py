"""hdglasso fit."""

import secrets
from argparse import Namespace
from typing import Any

import hdglasso as hg
from hdglasso._base.optional import optional_module
from hdglasso._core import MODELS, name_columns, options_of
from hdglasso.cli._files.reading import Reading
from hdglasso.cli._input import (
    SELECTION_OPTIONS,
    defaults_of,
    model_options,
    read_input,
    searched_penalties,
    selection_options,
)
from hdglasso.cli._node_groups import node_attributes, read_node_groups
from hdglasso.cli._outcome import Exit, Remarks, say
from hdglasso.cli._outputs import check_folder, holds_earlier_run, write_outputs
from hdglasso.cli._record import describe_run, describe_study, grid_of, print_summary
from hdglasso.cli._study import Study, analyse, check_study_options, wants_a_graph
from hdglasso.r_compat._huge import HUGE_NAMES
from hdglasso.r_compat._rds import require_room_for_rds


def _fill_in_implied(arguments: Namespace) -> None:
    arguments.figures = list(dict.fromkeys(arguments.figures + ["png"] * arguments.plots))
    has_one_lambda = sum(map(len, arguments.lambdas or ())) == 1
    if arguments.select is None and (
        searched_penalties(arguments) or (wants_a_graph(arguments) and not has_one_lambda)
    ):
        arguments.select = "ebic"


def _check_outputs(arguments: Namespace) -> None:
    check_folder(arguments, arguments.select is not None or wants_a_graph(arguments))
    if arguments.rds and arguments.method not in HUGE_NAMES:
        raise ValueError(f"--rds writes an object of R's huge, which has no {arguments.method} method")
    if arguments.figures or arguments.report:
        optional_module("matplotlib").use("Agg")
    if arguments.report:
        optional_module("jinja2")


def _fit(reading: Reading, arguments: Namespace, options: dict[str, Any]) -> tuple[hg.GraphPath, Exit]:
    given = (
        {"cov": reading.data, "n_samples": arguments.n_samples}
        if arguments.covariance
        else {"data": reading.for_the_library()}
    )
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
    _fill_in_implied(arguments)
    options, choosing = model_options(arguments), selection_options(arguments)
    check_study_options(arguments)
    _check_outputs(arguments)
    reading = read_input(arguments, remarks)
    frame, factors = reading.data, reading.factors
    for name in filter(None, (arguments.compare, arguments.groups)):
        if name != arguments.groups or arguments.coupling != "sequence":
            factors[name] = factors[name].as_ordered()  # the reader has checked their spelling, as the library would
    if arguments.groups:
        options["groups"] = factors[arguments.groups]
    attributes = node_attributes(reading, arguments.node_attributes, arguments.encoding)
    node_groups = read_node_groups(arguments.node_groups, list(frame), arguments.encoding)
    grouped = {name for members in node_groups.values() for name in members}
    if node_groups and (others := [j for j, name in enumerate(frame) if name not in grouped]):
        remarks.note(f"--node-groups gives no group to {name_columns(others, list(frame))}")
    if arguments.rds:
        require_room_for_rds(frame.shape[1], len(options.get("lambdas", ())) or options.get("n_lambdas", 10))
    if arguments.seed is None:
        arguments.seed = secrets.randbits(31)
    path, outcome = _fit(reading, arguments, options)
    selection, searched = None, path
    if arguments.select is not None and outcome != Exit.NO_SOLUTION:
        common = {"seed": arguments.seed, "n_jobs": arguments.threads, "progress": arguments.progress}
        common |= (
            {"groups": factors[arguments.subject]} if arguments.subject and arguments.select in ("cv", "stars") else {}
        )
        selection = hg.select(path, arguments.select, refit=arguments.refit, **common, **choosing)
        searched = selection.path
        outcome = outcome if all(estimate.converged for estimate in (*searched, selection.best)) else Exit.NOT_CONVERGED
    if outcome != Exit.SUCCESS and holds_earlier_run(arguments.out):
        say(f"kept the earlier run in {arguments.out}, since this one fell short")
        return outcome
    is_fixed = arguments.select is None and wants_a_graph(arguments)
    best = path[0] if is_fixed else None if selection is None else selection.best
    study = Study(path, selection, best, node_groups, attributes, reading.removed)
    analyse(study, arguments, factors, choosing, remarks)
    _fill_in_defaults(arguments, path, selection)
    record = describe_run(arguments, reading.n_rows, searched, selection) | describe_study(study)
    record |= vars(remarks) | {"status": outcome.name.lower()}
    folder = write_outputs(arguments, study, record, remarks)
    print_summary(record, (selection or searched).summary())
    print(f"wrote {folder}")
    return outcome
