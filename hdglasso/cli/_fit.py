"""hdglasso fit: a plan from the options, the library's study, and its files."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import pandas as pd

import hdglasso as hg
from hdglasso._base.optional import optional_module
from hdglasso._data.tables import as_data, name_columns
from hdglasso._data.transforms.answers import find_ordinal
from hdglasso._io.files.reading import Reading
from hdglasso._paths.grids import N_LAMBDAS
from hdglasso._study.running import Choice, analyse, choose_graph
from hdglasso._study.study import LOCAL, Provenance, affordable_centralities
from hdglasso.cli._advice import advising_on_groups
from hdglasso.cli._design import design_keywords
from hdglasso.cli._folder import checksum
from hdglasso.cli._input import read_input
from hdglasso.cli._node_groups import node_attributes, read_node_groups
from hdglasso.cli._outcome import Exit, Remarks, say
from hdglasso.cli._outputs import MOST_IN_MATRIX, Results, check_folder, holds_earlier_run, write_outputs
from hdglasso.cli._plan import Plan, plan_fit
from hdglasso.cli._record import describe_run
from hdglasso.cli._summary import print_summary
from hdglasso.r_compat._huge import HUGE_NAMES
from hdglasso.r_compat._rds import require_room_for_rds


def _check_outputs(plan: Plan) -> None:
    """So that no long run is lost to a folder or a library that is not there."""
    check_folder(plan)
    name = plan.model.model.name
    if plan.output.rds and name not in HUGE_NAMES:
        raise ValueError(f"--rds writes an object of R's huge, which has no {name} method")
    if plan.output.figure_formats or plan.output.report:
        optional_module("matplotlib").use("Agg")
    if plan.output.report:
        optional_module("jinja2")


def _has_ordinal_columns(reading: Reading) -> bool:
    table = reading.for_the_library()
    values, labels = as_data(table, allow_missing=True)
    return bool(table.levels) or bool(find_ordinal(values, [], labels).any())


def _groups(reading: Reading, name: str, *, needs_order: bool = False) -> pd.Series:
    """Ordered levels are taken as they are spelled, which the reader has checked as the library would."""
    factor = reading.factors[name]
    return pd.Series(factor if needs_order else factor.as_ordered(), name=name)


def _read_node_groups(plan: Plan, names: list[Any], remarks: Remarks) -> dict[str, list[str]]:
    node_groups = read_node_groups(plan.node_groups, names, plan.input.options.encoding)
    grouped = {name for members in node_groups.values() for name in members}
    others = [j for j, name in enumerate(names) if name not in grouped]
    if node_groups and others:
        remarks.note(f"--node-groups gives no group to {name_columns(others, names)}")
    return node_groups


def _fit(plan: Plan, reading: Reading, design: dict[str, Any]) -> tuple[hg.GraphPath, Exit]:
    model = plan.model.model
    keywords = dict(plan.model.keywords) | design
    if plan.input.options.covariance:
        keywords |= {"cov": reading.data, "n_samples": plan.input.n_samples}
    else:
        keywords["data"] = reading.for_the_library()
    if "groups" in keywords:
        keywords["groups"] = _groups(reading, keywords["groups"], needs_order=model.needs_order_of_groups(keywords))
    if plan.output.rds:
        n_lambdas = len(keywords.get("lambdas", ())) or keywords.get("n_lambdas", N_LAMBDAS)
        require_room_for_rds(reading.data.shape[1], n_lambdas)
    try:
        path = model.fit(**keywords, n_threads=plan.n_threads, progress=plan.progress)
    except (hg.NoSolutionError, hg.MemoryLimitError) as error:
        if not error.path:
            raise
        say(f"error: {error}")
        return error.path, Exit.NO_SOLUTION
    return path, Exit.SUCCESS if all(estimate.converged for estimate in path) else Exit.NOT_CONVERGED


def _provenance(plan: Plan, reading: Reading, remarks: Remarks) -> Provenance:
    file = plan.input.file
    return Provenance(
        name=file.name,
        sha256=checksum(file) if file.is_file() else None,  # a pipe cannot be read twice
        n_rows=reading.n_rows,
        removed=reading.removed,
        min_prevalence=plan.input.filters.get("min_prevalence"),
        notes=remarks.notes,
        warnings=remarks.warnings,
    )


def _study(plan: Plan, choice: Choice, reading: Reading, of_nodes: dict[str, Any], remarks: Remarks) -> hg.Study:
    compare = None if plan.compare is None else _groups(reading, plan.compare)
    with advising_on_groups(plan.compare or plan.model.keywords.get("groups")):
        study = analyse(choice, compare, **of_nodes)
    if affordable_centralities(study.best) == LOCAL:
        remarks.note("closeness and betweenness are left out, since so large a graph takes long; nodes() gives them")
    if study.best.n_variables > MOST_IN_MATRIX:
        remarks.note(f"weights.csv is written for up to {MOST_IN_MATRIX:,} variables; selected_edges.csv has the same")
    return study


def run(arguments: Namespace, remarks: Remarks) -> Exit:
    plan = plan_fit(arguments)
    _check_outputs(plan)
    reading = read_input(plan.input, remarks)
    if arguments.preset is not None:
        plan = plan_fit(arguments, has_ordinal_columns=plan.input.options.covariance or _has_ordinal_columns(reading))
    attributes = node_attributes(reading, plan.node_attributes, plan.input.options.encoding)
    of_nodes = {
        "attributes": attributes if attributes.size else None,
        "node_groups": _read_node_groups(plan, list(reading.data), remarks),
    }

    design = design_keywords(plan, reading, attributes, remarks)
    if "variation" in design:  # for the record of the run
        plan = replace(plan, typed={**plan.typed, "variation": design["variation"]})
    path, outcome = _fit(plan, reading, design)
    choice = None
    if plan.study is not None and outcome != Exit.NO_SOLUTION:
        choice = choose_graph(path, plan.study)
        if not all(estimate.converged for estimate in (*choice.path, choice.best)):
            outcome = Exit.NOT_CONVERGED
    if outcome != Exit.SUCCESS and holds_earlier_run(plan.output.folder):
        say(f"kept the earlier run in {plan.output.folder}, since this one fell short")
        return outcome

    provenance = _provenance(plan, reading, remarks)
    study = None
    if choice is not None:
        study = replace(_study(plan, choice, reading, of_nodes, remarks), provenance=provenance)
    results = Results(path, study, provenance)
    record = describe_run(plan, results) | vars(remarks) | {"status": outcome.name.lower()}
    folder = write_outputs(plan, results, record, remarks)
    print_summary(record, results.searched.summary())
    print(f"wrote {folder}")
    return outcome
