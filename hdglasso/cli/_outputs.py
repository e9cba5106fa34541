"""The files that hdglasso fit writes."""

import os
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from hdglasso._base.optional import optional_module
from hdglasso._base.writing import spreadsheet_text, staging_folder, swap_in
from hdglasso.cli._folder import RECORD, EarlierRun, earlier_run, in_the_way, write_record
from hdglasso.cli._graphml import write_graphml
from hdglasso.cli._input import FILTERS
from hdglasso.cli._outcome import Remarks
from hdglasso.cli._report import write_report
from hdglasso.cli._study import Study
from hdglasso.r_compat._rds import write_rds

FIGURE_FORMATS = ("png", "pdf", "svg")
# By the option that asks for them. A name with no ending is a figure.
WRITTEN: dict[str, tuple[str, ...]] = {
    "command": ("run.json", "path.csv", "edges.csv", "path"),
    "select": ("selection",),
    "graph": ("selected_edges.csv", "selected.graphml", "nodes.csv", "weights.csv", "network", "matrix", "centrality"),
    "groups": ("shared_edges.csv", "differing_edges.csv", "bootstrap_groups.csv"),
    **dict.fromkeys(("rank", "rank_penalty"), ("factors.csv",)),
    **dict.fromkeys(FILTERS, ("removed.csv",)),
    "bootstrap": (
        *("bootstrap_edges.csv", "bootstrap_nodes.csv", "strength_differences.csv"),
        *("edge_intervals", "strength_differences", "edge_differences"),
    ),
    "case_dropping": ("case_dropping.csv", "case_dropping"),
    "compare": ("comparison_edges.csv", "comparison_nodes.csv", "comparison"),
    "rds": ("path.rds",),
    "save": ("fit.npz",),
    "report": ("report.html",),
}
EDITABLE_TEXT = {"pdf.fonttype": 42, "svg.fonttype": "none"}  # journals refuse type 3 fonts


def _files(options: Any, formats: Any) -> list[str]:
    names = [name for option in options for name in WRITTEN[option]]
    return [
        file
        for name in dict.fromkeys(names)
        for file in ([name] if "." in name else (f"{name}.{each}" for each in formats))
    ]


def _earlier_run(folder: Path) -> EarlierRun:
    return earlier_run(folder, _files(WRITTEN, FIGURE_FORMATS))


def holds_earlier_run(folder: Path) -> bool:
    earlier = _earlier_run(folder)
    return bool(earlier.untouched or earlier.edited)


def _inputs(arguments: Namespace) -> list[Path]:
    names = arguments.file, arguments.node_attributes, arguments.sample_metadata, *arguments.node_groups
    return [Path(name).resolve() for name in names if name]


def check_folder(arguments: Namespace, has_graph: bool) -> None:
    """Only an earlier run's own files may be replaced."""
    folder = arguments.out
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise ValueError(f"--out must be a folder, but {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise ValueError(f"cannot write in {existing}")
    asked = [name for name in WRITTEN if vars(arguments).get(name, has_graph)]
    earlier = _earlier_run(folder)
    if lost := in_the_way(folder, _files(asked, arguments.figures), earlier, _inputs(arguments)):
        why = " was changed after the run that wrote it, and" if lost[0] in earlier.edited else ""
        raise ValueError(f"{folder / lost[0]}{why} would be lost; move it, or choose another --out")


def _put_in_place(staged: Path, arguments: Namespace, run: dict[str, Any], remarks: Remarks) -> Path:
    """The folder is looked at again, since the run may have taken hours. Returns where the files went."""
    folder, earlier = arguments.out, _earlier_run(arguments.out)
    names = [RECORD, *(file.name for file in staged.iterdir())]
    if lost := in_the_way(folder, names, earlier, _inputs(arguments)):
        aside = Path(tempfile.mkdtemp(prefix="run-", dir=folder))
        remarks.warn(f"{folder / lost[0]} appeared or changed during the run, so the results are in {aside}")
        folder, earlier = aside, EarlierRun()
    if removed := [name for name in earlier.untouched if name not in names]:
        remarks.note(f"removed the earlier run's {', '.join(removed)}")
    if earlier.edited:
        remarks.note(f"kept the earlier run's {', '.join(earlier.edited)}, which somebody has changed")
    write_record(staged, run)
    swap_in(staged, folder, earlier.untouched)
    return folder


def _write_table(stream: Any, table: pd.DataFrame, header: bool = True) -> None:
    text = {
        name: table[name].map(spreadsheet_text, na_action="ignore")
        for name in table
        if table[name].dtype.kind not in "biuf"
    }
    table.assign(**text).rename(columns=spreadsheet_text).to_csv(
        stream, index=False, header=header, lineterminator="\n"
    )


def _write_edges(file: Path, estimates: Any, without: tuple[str, ...] = ()) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        for number, estimate in enumerate(estimates):
            edges = estimate.edges().drop(columns=list(without), errors="ignore")
            edges.insert(0, "lambda", estimate.lam)
            _write_table(stream, edges, number == 0)


def _write_figures(arguments: Namespace, study: Study, run: dict[str, Any], folder: Path) -> None:
    with optional_module("matplotlib").rc_context(EDITABLE_TEXT):
        for name, figure in study.figures.items():
            for ending in arguments.figures:
                figure.savefig(folder / f"{name}.{ending}", dpi=200)
        if arguments.report and study.best is not None:
            write_report(folder / "report.html", study, run)
    for figure in study.figures.values():
        optional_module("matplotlib.pyplot").close(figure)


def write_outputs(arguments: Namespace, study: Study, run: dict[str, Any], remarks: Remarks) -> Path:
    """Returns the folder that holds the files."""
    selection = study.selection
    path = study.path if selection is None else selection.path
    with staging_folder(arguments.out) as folder:
        (selection or path).summary().to_csv(folder / "path.csv", index=False)
        _write_edges(folder / "edges.csv", path, ("stability",))  # not every lambda has one
        if study.best is not None:
            _write_edges(folder / "selected_edges.csv", [study.best])
            write_graphml(folder / "selected.graphml", study.best)
        for name, table in study.tables.items():
            _write_table(folder / f"{name}.csv", table)
        if (matrix := study.weight_matrix()) is not None:
            matrix.rename(index=spreadsheet_text, columns=spreadsheet_text).to_csv(folder / "weights.csv")
        if arguments.rds:
            write_rds(folder / "path.rds", path, selection)
        if arguments.save:
            (selection or path).save(folder / "fit.npz")
        if arguments.figures or arguments.report:
            _write_figures(arguments, study, run, folder)
        return _put_in_place(folder, arguments, run, remarks)
