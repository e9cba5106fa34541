"""The files that hdglasso fit writes."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hdglasso as hg
from hdglasso._base.writing import staging_folder, swap_in
from hdglasso._io.graphml import write_graphml
from hdglasso._io.tables import write_edges, write_table, write_weights
from hdglasso._models import MODELS
from hdglasso._paths.method import Method
from hdglasso._study.report.figures import drawn
from hdglasso._study.report.page import write_report
from hdglasso._study.study import Provenance
from hdglasso.cli._folder import RECORD, EarlierRun, earlier_run, in_the_way, write_record
from hdglasso.cli._outcome import Remarks
from hdglasso.cli._plan import FILTERS, Plan
from hdglasso.r_compat._rds import write_rds

MOST_IN_MATRIX = 2000  # variables; the edge list says the same in far less room
FIGURE_FORMATS = ("png", "pdf", "svg")
FIGURE_DPI = 200
# The files by the option that asks for them, apart from a model's own. A name with no ending is a figure.
WRITTEN: dict[str, tuple[str, ...]] = {
    "command": ("run.json", "path.csv", "edges.csv", "path"),
    "select": ("selection",),
    "graph": (
        "selected_edges.csv",
        "selected.graphml",
        "nodes.csv",
        "weights.csv",
        "network",
        "matrix",
        "centrality",
        "measures",
    ),
    **dict.fromkeys(FILTERS, ("removed.csv",)),
    "bootstrap": (
        *(
            "bootstrap_edges.csv",
            "bootstrap_nodes.csv",
            "strength_differences.csv",
            "communities.csv",
            "dimensions.csv",
        ),
        *("edge_intervals", "strength_differences", "edge_differences"),
    ),
    "case_dropping": ("case_dropping.csv", "case_dropping"),
    "compare": ("comparison_edges.csv", "comparison_nodes.csv", "comparison_measures.csv", "comparison"),
    "rds": ("path.rds",),
    "save": ("fit.npz",),
    "report": ("report.html",),
}


@dataclass(frozen=True)
class Results:
    fitted: hg.GraphPath  # before selection continued it
    study: hg.Study | None  # None if no graph was chosen
    provenance: Provenance

    @property
    def path(self) -> hg.GraphPath:
        return self.fitted if self.study is None else self.study.path

    @property
    def selection(self) -> hg.Selection | None:
        return None if self.study is None else self.study.selection

    @property
    def searched(self) -> hg.Selection | hg.GraphPath:
        """The path, with its scores if it has any."""
        return self.selection or self.path


def _files(options: Iterable[str], methods: Iterable[type[Method]], formats: Iterable[str]) -> list[str]:
    """The names of the files that these options ask for, of these models, with figures in these formats."""
    options = list(options)
    names = [name for option in options for name in WRITTEN[option]]
    for method in methods:
        if "graph" in options:
            names += [f"{table}.csv" for table in method.tables]
        if "bootstrap" in options and method.part_noun is not None:
            names.append(f"bootstrap_{method.part_noun}s.csv")
    files = []
    for name in dict.fromkeys(names):
        files += [name] if "." in name else [f"{name}.{ending}" for ending in formats]
    return files


def _earlier_run(folder: Path) -> EarlierRun:
    return earlier_run(folder, _files(WRITTEN, (model.method for model in MODELS.values()), FIGURE_FORMATS))


def holds_earlier_run(folder: Path) -> bool:
    earlier = _earlier_run(folder)
    return bool(earlier.untouched or earlier.edited)


def _inputs(plan: Plan) -> list[Path]:
    names = plan.input.file, plan.node_attributes, plan.input.options.sample_metadata, *plan.node_groups
    return [Path(name).resolve() for name in names if name]


def check_folder(plan: Plan) -> None:
    """Only an earlier run's own files may be replaced."""
    folder = plan.output.folder
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise ValueError(f"--out must be a folder, but {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise ValueError(f"cannot write in {existing}")
    asked = [name for name in WRITTEN if plan.typed.get(name, plan.study is not None)]
    earlier = _earlier_run(folder)
    if lost := in_the_way(
        folder, _files(asked, [plan.model.model.method], plan.output.figure_formats), earlier, _inputs(plan)
    ):
        why = " was changed after the run that wrote it, and" if lost[0] in earlier.edited else ""
        raise ValueError(f"{folder / lost[0]}{why} would be lost; move it, or choose another --out")


def _put_in_place(staged: Path, plan: Plan, run: dict[str, Any], remarks: Remarks) -> Path:
    """The folder is looked at again, since the run may have taken hours. Returns where the files went."""
    folder = plan.output.folder
    earlier = _earlier_run(folder)
    names = [RECORD, *(file.name for file in staged.iterdir())]
    if lost := in_the_way(folder, names, earlier, _inputs(plan)):
        aside = Path(tempfile.mkdtemp(prefix="run-", dir=folder))
        remarks.warn(f"{folder / lost[0]} appeared or changed during the run, so the results are in {aside}")
        folder = aside
        earlier = EarlierRun()
    if removed := [name for name in earlier.untouched if name not in names]:
        remarks.note(f"removed the earlier run's {', '.join(removed)}")
    if earlier.edited:
        remarks.note(f"kept the earlier run's {', '.join(earlier.edited)}, which somebody has changed")
    write_record(staged, run)
    swap_in(staged, folder, earlier.untouched)
    return folder


def _write_graph(folder: Path, study: hg.Study) -> None:
    write_edges(folder / "selected_edges.csv", [study.best])
    write_graphml(folder / "selected.graphml", study.best)
    for name, table in study.tables.items():
        write_table(folder / f"{name}.csv", table)
    if study.best.n_variables <= MOST_IN_MATRIX:
        write_weights(folder / "weights.csv", study.best)


def _write_figures(folder: Path, plan: Plan, results: Results) -> None:
    study = results.study
    with drawn(lambda: {"path": results.path.plot()} if study is None else study.figures()) as figures:
        for name, figure in figures.items():
            for ending in plan.output.figure_formats:
                figure.savefig(folder / f"{name}.{ending}", dpi=FIGURE_DPI)
        if plan.output.report and study is not None:
            write_report(folder / "report.html", study, figures)


def write_outputs(plan: Plan, results: Results, run: dict[str, Any], remarks: Remarks) -> Path:
    """Write all the files aside, and then put them in place. Returns the folder that holds them."""
    output = plan.output
    with staging_folder(output.folder) as folder:
        results.searched.summary().to_csv(folder / "path.csv", index=False)
        write_edges(folder / "edges.csv", results.path, without=("stability",))  # not every lambda has one
        if results.provenance.removed is not None:
            write_table(folder / "removed.csv", results.provenance.removed.rename_axis("variable").reset_index())
        if results.study is not None:
            _write_graph(folder, results.study)
        if output.rds:
            write_rds(folder / "path.rds", results.path, results.selection)
        if output.save:
            results.searched.save(folder / "fit.npz")
        if output.figure_formats or output.report:
            _write_figures(folder, plan, results)
        return _put_in_place(folder, plan, run, remarks)
