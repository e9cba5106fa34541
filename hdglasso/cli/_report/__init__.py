"""One HTML page that tells a whole study, and needs no other file."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._base.optional import optional_module
from hdglasso.cli._report.methods import describe_methods
from hdglasso.cli._study import Study

MOST_ROWS = 500  # of a table; its CSV file has them all
MOST_DRAWN_AS_LINES = 5000  # edges; more would make the page too heavy, so they become a picture


def _inline_svg(figure: Any) -> str:
    """matplotlib escapes the text in it."""
    for lines in (each for ax in figure.axes for each in ax.collections):
        lines.set_rasterized(len(lines.get_paths()) > MOST_DRAWN_AS_LINES)
    figure.savefig(
        text := io.StringIO(), format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return text.getvalue()[text.getvalue().index("<svg") :]


def _cells(column: pd.Series) -> list[str]:
    """All the numbers of a column get the same decimals."""
    if column.dtype.kind == "b":
        return ["yes" if value else "no" for value in column]
    if column.dtype.kind != "f":
        return ["" if pd.isna(value) else str(value) for value in column]
    largest = column.abs().max()
    decimals = 0 if not (column % 1).any() else int(np.clip(2 - np.floor(np.log10(largest)), 3, 12))
    return ["" if np.isnan(value) else f"{value:.{decimals}f}" for value in column]


def _rows(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "columns": list(table),
        "numeric": [dtype.kind in "iuf" for dtype in table.dtypes],
        "rows": list(zip(*(_cells(column) for _, column in table.head(MOST_ROWS).items()))),
        "count": len(table),
    }


def _variables(study: Study) -> pd.DataFrame:
    given = study.path.problem.input
    table = pd.DataFrame({"variable": study.path.labels})
    if "description" in study.attributes:
        table["description"] = table["variable"].map(study.attributes["description"])
    read_as = study.path.variables().reset_index(drop=True)
    table["treated as"] = read_as["kind"]
    if read_as["levels"].notna().any():
        table["levels"] = read_as["levels"].map(lambda levels: " < ".join(map(str, levels)), na_action="ignore")
    if given.data is None:
        return table
    data = pd.DataFrame(given.data[:, :MOST_ROWS])
    summary = {"observed": data.count(), "values": data.nunique(), "least": data.min(), "greatest": data.max()}
    return table.assign(**summary, mean=data.mean(), SD=data.std())


def write_report(file: Path, study: Study, run: dict[str, Any]) -> None:
    jinja2, tables = optional_module("jinja2"), study.tables | {"variables": _variables(study)}
    assert study.best is not None
    tables |= {
        "selected_edges": study.best.edges(),
        "nodes": tables["nodes"].drop(columns="description", errors="ignore"),
    }
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    paragraph, references = describe_methods(study, run)
    page = template.render(
        run=run,
        name=Path(run["input"]["file"]).name,
        weight_name=study.path.problem.method.weight_name,
        study=study,
        methods=paragraph,
        references=references,
        tables={name: _rows(table) for name, table in tables.items()},
        figures={name: _inline_svg(figure) for name, figure in study.figures.items()},
    )
    file.write_text(page, "utf-8", "backslashreplace")
