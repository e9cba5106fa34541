"""The outcome of a comparison with R, as text, Markdown or JSON."""

import json
import math
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hdglasso._base.writing import write_text

from .faults import Fault
from .rows import Choice, Row

FORMAT_VERSION = 1
AGREES, KNOWN_FAULT, UNEXPLAINED = "agrees", "known fault", "unexplained"
HEADLINES = {AGREES: "agrees", KNOWN_FAULT: "differs through a known fault of R", UNEXPLAINED: "differs unexplained"}
COLUMNS = (
    "lambda",
    "largest difference",
    "edges that differ",
    "objective here",
    "objective in R",
    "residual here",
    "residual in R",
)
EDGES_SHOWN = 8


def _markdown_text(text: object) -> str:
    """Line breaks go, and whatever Markdown or HTML could read as markup is escaped."""
    return re.sub(r"([\\`*_\[\]<>|&#!~$])", r"\\\1", " ".join(str(text).split()))


def _jsonable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _differing_edges(where: str, compared: Row | Choice) -> list[str]:
    lines, faint = [], " (within the tolerance)" if compared.agrees else ""
    for side, edges in (("here", compared.edges_only_here), ("in R", compared.edges_only_in_r)):
        if edges:
            more = f", and {len(edges) - EDGES_SHOWN} more" if len(edges) > EDGES_SHOWN else ""
            named = ", ".join(f"{a} - {b}" for a, b in edges[:EDGES_SHOWN])
            lines.append(f"{where}, only {side}{faint}: {named}{more}.")
    return lines


def _describe_choice(choice: Choice) -> list[str]:
    seed = "" if choice.seed is None else f" with seed {choice.seed}"
    in_r = "nothing" if choice.n_edges_in_r is None else f"lambda = {choice.lam_in_r:.6g}, {choice.n_edges_in_r} edges"
    weights = "" if math.isnan(choice.difference) else f" Their weights differ by at most {choice.difference:.1e}."
    here = f"lambda = {choice.lam_here:.6g}, {choice.n_edges_here} edges"
    line = f"Chosen by {choice.criterion}{seed}: here {here}; in R {in_r}.{weights}"
    return [line, *_differing_edges("In the chosen graph", choice)]


def report_format(path: Path) -> str:
    if path.suffix.lower() not in (".md", ".json"):
        raise ValueError(f"a report's name must end in .md or .json, unlike {path}")
    return path.suffix.lower()


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare_with_r`. Printing it shows the report.

    Attributes
    ----------
    verdict : {"agrees", "known fault", "unexplained"}
        "known fault" means that confirmed faults of R explain every difference. Where a graph is chosen, a fault
        that leaves the choice as it is does not count, and is among the notes.
    function : str
        What was called.
    versions : dict
        Of hdglasso, R and the R package.
    tolerance : float
        On each row's ``relative_difference``.
    rows : list of Row
        One for each lambda.
    faults : list of Fault
        Each has a ``code``, a ``description`` and its ``evidence``.
    notes : list of str
        Failures of either side, faults without effect, and what remains unexplained.
    choice : Choice or None
        For `EBICglasso` and `huge_select`: ``lam_here``, ``lam_in_r``, ``edges_only_here``, ``edges_only_in_r``,
        ``agrees`` and more.
    """

    verdict: str
    function: str
    versions: dict[str, str]
    tolerance: float
    rows: list[Row]
    faults: list[Fault]
    notes: list[str]
    choice: Choice | None = None

    def _table(self) -> list[tuple[str, ...]]:
        def cells(row: Row) -> tuple[str, ...]:
            figures = (
                f"{row.objective_here:.9g}",
                f"{row.objective_in_r:.9g}",
                f"{row.residual_here:.1e}",
                f"{row.residual_in_r:.1e}",
            )
            edges = len(row.edges_only_here) + len(row.edges_only_in_r)
            return (
                f"{row.lam:.6g}",
                f"{row.difference:.1e}",
                str(edges),
                *(text.replace("nan", "-") for text in figures),
            )

        return [COLUMNS, *map(cells, self.rows)] if self.rows else []

    def _remarks(self) -> list[str]:
        remarks = [
            f"{fault.code}: {fault.description}. Confirmed: {fault.evidence}." for fault in self.faults
        ] + self.notes
        for row in self.rows:
            remarks += _differing_edges(f"At lambda = {row.lam:.6g}", row)
        return remarks + (_describe_choice(self.choice) if self.choice else [])

    def _title(self) -> str:
        return f"{self.function}: " + ", ".join(f"{name} {version}" for name, version in self.versions.items())

    def _verdict_line(self) -> str:
        codes = (
            f" ({', '.join(dict.fromkeys(fault.code for fault in self.faults))})" if self.verdict == KNOWN_FAULT else ""
        )
        return f"Verdict: {HEADLINES[self.verdict]}{codes}"

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table)]
        lines = ["  ".join(cell.rjust(width) for cell, width in zip(cells, widths)) for cells in table]
        return "\n".join([self._title(), *lines, *self._remarks(), self._verdict_line()])

    def to_markdown(self) -> str:
        """The report as a Markdown page."""
        table = [f"| {' | '.join(cells)} |" for cells in self._table()]
        table[1:1] = ["|" + "---:|" * len(COLUMNS)] if table else []
        remarks = [f"- {_markdown_text(remark)}" for remark in self._remarks()]
        parts = [
            f"# {_markdown_text(self._title())}",
            f"**{self._verdict_line()}**",
            "\n".join(table),
            "\n".join(remarks),
        ]
        return "\n\n".join(part for part in parts if part) + "\n"

    def to_json(self) -> str:
        """Every field, with null for a number that is not finite."""
        content = _jsonable({"format_version": FORMAT_VERSION, **asdict(self)})
        return json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n"

    def save(self, path: str | Path) -> None:
        """Write Markdown to a ``.md`` file, or JSON to a ``.json`` file."""
        write_text(Path(path), self.to_json() if report_format(Path(path)) == ".json" else self.to_markdown())
