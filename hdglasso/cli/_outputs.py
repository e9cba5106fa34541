"""The files that hdglasso fit writes."""

import hashlib
import json
import os
import platform
import re
from argparse import Namespace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

import hdglasso as hg
from hdglasso._files.writing import replacing_files, spreadsheet_text
from hdglasso.cli._outcome import Exit
from hdglasso.r_compat._rds import write_rds

FORMAT_VERSION = 1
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
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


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


def path_table(path: hg.GraphPath, selection: hg.Selection | None) -> pd.DataFrame:
    table = path.summary()
    if selection is not None and selection.index is not None:
        by_node = selection.scores.ndim == 2
        table[selection.criterion] = selection.scores.sum(axis=1) if by_node else selection.scores
        if not by_node:
            table["selected"] = table.index == selection.index
    return table


def _write_edges(file: Path, estimates: Any, labels: list[Any]) -> None:
    as_text = {label: spreadsheet_text(label) for label in labels}
    with file.open("w", encoding="utf-8", newline="") as stream:
        for number, estimate in enumerate(estimates):
            edges = estimate.edges()
            edges.insert(0, "lambda", estimate.lam)
            for end in ("source", "target"):
                edges[end] = edges[end].map(as_text)
            edges.to_csv(stream, index=False, header=number == 0, lineterminator="\n")


def _write_graphml(file: Path, estimate: hg.Estimate) -> None:
    """By hand, so that fit needs no optional package."""
    ids = {label: NOT_IN_XML.sub(lambda found: repr(found[0])[1:-1], str(label)) for label in estimate.labels}
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    ElementTree.SubElement(root, "key", {"id": "weight", "for": "edge", "attr.name": "weight", "attr.type": "double"})
    graph = ElementTree.SubElement(root, "graph", edgedefault="undirected")
    for name in ids.values():
        ElementTree.SubElement(graph, "node", id=name)
    for source, target, weight in estimate.edges().itertuples(index=False):
        edge = ElementTree.SubElement(graph, "edge", source=ids[source], target=ids[target])
        ElementTree.SubElement(edge, "data", key="weight").text = repr(weight)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _describe_run(arguments: Namespace, path: hg.GraphPath, selection: hg.Selection | None) -> dict[str, Any]:
    digest = None
    if arguments.file.is_file():  # a pipe cannot be read twice
        with arguments.file.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas")}
    options = {name: value for name, value in vars(arguments).items() if name not in ("command", "file", "out")}
    chosen = selection and {
        "criterion": selection.criterion,
        "lambda": selection.best.lam,
        "edges": selection.best.n_edges,
    }
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"hdglasso": hg.__version__, "python": platform.python_version(), **libraries},
        "input": {
            "file": str(arguments.file),
            "sha256": digest,
            "n_samples": path.n_samples,
            "n_variables": len(path.labels),
        },
        "options": options | {"lambdas": arguments.lambdas and [lam for some in arguments.lambdas for lam in some]},
        "seed": arguments.seed,
        "selection": chosen,
    }


def write_outputs(arguments: Namespace, path: hg.GraphPath, selection: hg.Selection | None, outcome: Exit) -> None:
    with replacing_files(arguments.out, _earlier_files(arguments.out)) as folder:
        path_table(path, selection).to_csv(folder / "path.csv", index=False)
        _write_edges(folder / "edges.csv", path, path.labels)
        if selection is not None:
            _write_edges(folder / "selected_edges.csv", [selection.best], path.labels)
            _write_graphml(folder / "selected.graphml", selection.best)
        if arguments.rds:
            write_rds(folder / "path.rds", path, selection)
        if arguments.plots:
            path.plot().savefig(folder / "path.png", dpi=200)
        if arguments.plots and selection is not None:
            selection.plot().savefig(folder / "selection.png", dpi=200)
        files = sorted(["run.json", *(file.name for file in folder.iterdir())])
        run = _describe_run(arguments, path, selection) | {"status": outcome.name.lower(), "files": files}
        (folder / "run.json").write_text(
            json.dumps(run, indent=2, ensure_ascii=False) + "\n", "utf-8", "backslashreplace"
        )
