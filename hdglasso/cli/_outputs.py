"""The files that hdglasso fit writes."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from hdglasso._base.optional import optional_module
from hdglasso._base.writing import replacing_files, spreadsheet_text
from hdglasso.cli._graphml import write_graphml
from hdglasso.cli._input import FILTERS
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


def _earlier_files(folder: Path) -> list[str]:
    """What an earlier run says that it wrote here."""
    try:
        listed = json.loads((folder / "run.json").read_text("utf-8"))["files"]
        return [name for name in _files(WRITTEN, FIGURE_FORMATS) if name in listed]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def holds_earlier_run(folder: Path) -> bool:
    return bool(_earlier_files(folder))


def check_folder(arguments: Namespace, has_graph: bool) -> None:
    """Only an earlier run's own files may be replaced."""
    folder = arguments.out
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise ValueError(f"--out must be a folder, but {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise ValueError(f"cannot write in {existing}")
    earlier, asked = _earlier_files(folder), [name for name in WRITTEN if vars(arguments).get(name, has_graph)]
    inputs = [
        Path(name).resolve() for name in (arguments.file, arguments.node_attributes, *arguments.node_groups) if name
    ]
    for name in (*_files(asked, arguments.figures), *earlier):
        if (folder / name).exists() and (name not in earlier or (folder / name).resolve() in inputs):
            raise ValueError(f"{folder / name} would be lost; move it, or choose another --out")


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


def write_outputs(arguments: Namespace, study: Study, run: dict[str, Any]) -> None:
    selection = study.selection
    path = study.path if selection is None else selection.path
    with replacing_files(arguments.out, _earlier_files(arguments.out)) as folder:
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
        files = sorted(["run.json", *(file.name for file in folder.iterdir())])
        (folder / "run.json").write_text(
            json.dumps(run | {"files": files}, indent=2, ensure_ascii=False) + "\n", "utf-8", "backslashreplace"
        )
