"""One HTML page that tells a whole study, and needs no other file."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hdglasso._base.optional import optional_module
from hdglasso._data.rows import Rows, WithheldRows
from hdglasso._data.streamed import BlockRows
from hdglasso._study.report.methods import count_rows_read, describe_methods
from hdglasso._study.study import Study

MOST_ROWS = 500  # of a table; its CSV file has them all
MOST_UNBROKEN_ROWS = 30  # a longer table scrolls on a screen, and may span printed pages
LONGEST_UNBROKEN_CELL = 12  # characters; longer text may wrap anywhere
MOST_COLUMNS = 10  # that fit across a printed page
MOST_DRAWN_AS_LINES = 5000  # edges; more would make the page too heavy, so they become a picture


def _inline_svg(figure: Any) -> str:
    """The figure as an element of the page. matplotlib escapes the text in it."""
    for lines in (each for ax in figure.axes for each in ax.collections):
        lines.set_rasterized(len(lines.get_paths()) > MOST_DRAWN_AS_LINES)
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = text.getvalue()
    return document[document.index("<svg") :]


def _cells(column: pd.Series) -> list[str]:
    """All the numbers of a column get the same decimals."""
    if column.dtype.kind == "b":
        return ["yes" if value else "no" for value in column]
    if column.dtype.kind != "f":
        return ["" if pd.isna(value) else str(value) for value in column]
    decimals = 0
    if (column % 1).any():  # three, or as many as give the largest three digits
        decimals = int(np.clip(2 - np.floor(np.log10(column.abs().max())), 3, 12))
    return ["" if np.isnan(value) else f"{value:.{decimals}f}" for value in column]


def _block(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "columns": [str(name).replace("_", " ") for name in table],
        "numeric": [dtype.kind in "iuf" for dtype in table.dtypes],
        "rows": list(zip(*(_cells(column) for _, column in table.items()))),
    }


def _count_key_columns(table: pd.DataFrame) -> int:
    """How many of its first columns name a row: up to an edge's target, a statistic and a node, or else one."""
    if "target" in table:
        return list(table).index("target") + 1
    return 2 if "statistic" in table else 1


def _shown(table: pd.DataFrame) -> dict[str, Any]:
    """A table too wide for a page comes in blocks of columns, each with those that name the rows."""
    head = table.head(MOST_ROWS)
    n_keys = _count_key_columns(table)
    others = np.arange(n_keys, table.shape[1])
    n_blocks = max(1, math.ceil(len(others) / (MOST_COLUMNS - n_keys)))
    blocks = [_block(head.iloc[:, [*range(n_keys), *some]]) for some in np.array_split(others, n_blocks)]
    return {"blocks": blocks, "n_shown": len(head), "count": len(table), "is_short": len(head) <= MOST_UNBROKEN_ROWS}


def _variables(study: Study) -> pd.DataFrame:
    given = study.path.input
    table = pd.DataFrame({"variable": study.path.labels})
    if "description" in study.best.attributes:
        table["description"] = study.best.attributes["description"]
    read_as = study.path.variables().reset_index(drop=True)
    table["treated as"] = read_as["kind"]
    if read_as["levels"].notna().any():
        links = np.where(read_as["kind"] == "categorical", ", ", " < ").tolist()
        table["levels"] = [own and link.join(map(str, own)) for own, link in zip(read_as["levels"], links)]
    if "reversed" in read_as:
        table["reversed"] = read_as["reversed"]
    if not isinstance(given, Rows) or isinstance(getattr(given, "pooled", given), BlockRows | WithheldRows):
        return table
    data = pd.DataFrame(given.rows[:, :MOST_ROWS])
    summary = {"observed": data.count(), "values": data.nunique(), "least": data.min(), "greatest": data.max()}
    table = table.assign(**summary, mean=data.mean(), SD=data.std())
    table.loc[read_as["kind"] == "categorical", ["least", "greatest", "mean", "SD"]] = np.nan
    return table


def _tables(study: Study) -> dict[str, pd.DataFrame]:
    tables = study.tables | {"variables": _variables(study), "selected_edges": study.best.edges()}
    tables["nodes"] = tables["nodes"].drop(columns="description", errors="ignore")
    if study.provenance.removed is not None:
        tables["removed"] = study.provenance.removed.rename_axis("variable").reset_index()
    return tables


def write_report(file: Path, study: Study, figures: dict[str, Any]) -> None:
    jinja2 = optional_module("jinja2")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text("utf-8"))
    paragraph, references = describe_methods(study)
    name = study.provenance.name
    page = template.render(
        title=f"Network analysis of {name}" if name else "Network analysis",
        study=study,
        source=study.provenance,
        method=study.path.estimator,
        n_rows_read=count_rows_read(study),
        warnings=dict.fromkeys([*study.provenance.warnings, *study.warnings]),
        longest_unbroken_cell=LONGEST_UNBROKEN_CELL,
        methods=paragraph,
        references=references,
        tables={name: _shown(table) for name, table in _tables(study).items()},
        figures={name: _inline_svg(figure) for name, figure in figures.items()},
    )
    file.write_text(page, "utf-8", "backslashreplace")
