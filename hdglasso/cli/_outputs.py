"""The files that hdglasso fit writes."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import hdglasso as hg
from hdglasso._base.writing import replacing_files, spreadsheet_text
from hdglasso.cli._graphml import write_graphml
from hdglasso.r_compat._rds import write_rds

FILES = (
    "run.json",
    "path.csv",
    "edges.csv",
    "selected_edges.csv",
    "selected.graphml",
    "path.rds",
    "path.png",
    "selection.png",
)


def _earlier_files(folder: Path) -> list[str]:
    """What an earlier run says that it wrote here."""
    try:
        return [name for name in json.loads((folder / "run.json").read_text("utf-8"))["files"] if name in FILES]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def holds_earlier_run(folder: Path) -> bool:
    return bool(_earlier_files(folder))


def check_folder(folder: Path, input_file: Path) -> None:
    """Only an earlier run's own files may be replaced."""
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise ValueError(f"--out must be a folder, but {existing} is a file")
    if not os.access(existing, os.W_OK):
        raise ValueError(f"cannot write in {existing}")
    earlier = _earlier_files(folder)
    for name in FILES:
        if (folder / name).exists() and (name not in earlier or (folder / name).resolve() == input_file.resolve()):
            raise ValueError(f"{folder / name} would be lost; move it, or choose another --out")


def _write_edges(file: Path, estimates: Any, labels: list[Any]) -> None:
    as_text = {label: spreadsheet_text(label) for label in labels}
    with file.open("w", encoding="utf-8", newline="") as stream:
        for number, estimate in enumerate(estimates):
            edges = estimate.edges()
            edges.insert(0, "lambda", estimate.lam)
            for end in ("source", "target"):
                edges[end] = edges[end].map(as_text)
            edges.to_csv(stream, index=False, header=number == 0, lineterminator="\n")


def write_outputs(
    arguments: Namespace, path: hg.GraphPath, selection: hg.Selection | None, run: dict[str, Any]
) -> None:
    with replacing_files(arguments.out, _earlier_files(arguments.out)) as folder:
        (selection or path).summary().to_csv(folder / "path.csv", index=False)
        _write_edges(folder / "edges.csv", path, path.labels)
        if selection is not None:
            _write_edges(folder / "selected_edges.csv", [selection.best], path.labels)
            write_graphml(folder / "selected.graphml", selection.best)
        if arguments.rds:
            write_rds(folder / "path.rds", path, selection)
        if arguments.plots:
            path.plot().savefig(folder / "path.png", dpi=200)
        if arguments.plots and selection is not None:
            selection.plot().savefig(folder / "selection.png", dpi=200)
        files = sorted(["run.json", *(file.name for file in folder.iterdir())])
        (folder / "run.json").write_text(
            json.dumps(run | {"files": files}, indent=2, ensure_ascii=False) + "\n", "utf-8", "backslashreplace"
        )
