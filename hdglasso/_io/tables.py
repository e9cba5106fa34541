"""Writes tables as CSV files, in which text stays text when a spreadsheet opens them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from hdglasso._base.writing import spreadsheet_text
from hdglasso._paths.estimate import Estimate


def write_table(target: Any, table: pd.DataFrame, *, header: bool = True) -> None:
    """To a file or an open stream, without the index."""
    text = {
        name: column.map(spreadsheet_text, na_action="ignore")
        for name, column in table.items()
        if column.dtype.kind not in "biuf"
    }
    safe = table.assign(**text).rename(columns=spreadsheet_text)
    safe.to_csv(target, index=False, header=header, lineterminator="\n")


def write_edges(file: Path, estimates: Iterable[Estimate], *, without: tuple[str, ...] = ()) -> None:
    """The edges of each estimate in turn, with its lambda."""
    with file.open("w", encoding="utf-8", newline="") as stream:
        for number, estimate in enumerate(estimates):
            edges = estimate.edges().drop(columns=list(without), errors="ignore")
            edges.insert(0, "lambda", estimate.lam)
            write_table(stream, edges, header=number == 0)


def write_weights(file: Path, estimate: Estimate) -> None:
    """The whole matrix, with the labels on both sides."""
    labels = [spreadsheet_text(label) for label in estimate.labels]
    pd.DataFrame(estimate.weights.toarray(), labels, labels).to_csv(file)
