"""Delimited text and spreadsheets, as rows of text cells."""

import csv
import io
import re
from dataclasses import dataclass, field
from typing import Any

from hdglasso._files.cells import is_number
from hdglasso._files.options import ReadOptions
from hdglasso._optional import optional_module

DELIMITERS = ("\t", ";", ",", "|", " ")
LINES_TO_SNIFF = 8


@dataclass
class Grid:
    """Blank rows are left out. Each row keeps its line number, and whether its end cells were quoted."""

    rows: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    quoted: list[tuple[bool, bool]] = field(default_factory=list)
    delimiter: str | None = None
    empty_rows: list[int] = field(default_factory=list)  # lines that hold delimiters alone

    def add(self, cells: list[str], line: int, quoted: tuple[bool, bool]) -> None:
        if any(cells):
            self.rows.append(cells)
            self.lines.append(line)
            self.quoted.append(quoted)
        elif len(cells) > 1:
            self.empty_rows.append(line)

    def drop(self, position: int) -> list[str]:
        del self.lines[position], self.quoted[position]
        return self.rows.pop(position)


def _reader(lines: list[str], delimiter: str) -> Any:
    escaped_quote = re.compile(rf'\\"(?!{re.escape(delimiter)}|$)')  # as R's write.table writes one
    cleaned = (escaped_quote.sub('""', line.strip() + "\n" if delimiter == " " else line) for line in lines)
    return csv.reader(cleaned, delimiter=delimiter, skipinitialspace=delimiter != "\t")


def _choose_delimiter(lines: list[str]) -> str:
    """The first that cuts the last lines into the largest share of numbers."""
    last = [line[:20_000] for line in lines[-50 * LINES_TO_SNIFF :] if line.strip(" \t\r\n,;")][-LINES_TO_SNIFF:]

    def merit(delimiter: str) -> tuple[bool, float]:
        cells = [cell.strip() for line in last for cell in next(_reader([line], delimiter), [])]
        foreign = sum(any(mark in cell for mark in "\t;") for cell in cells)
        return len(cells) > 1.5 * len(last), (sum(map(is_number, cells)) - foreign) / max(len(cells), 1)

    return max(DELIMITERS, key=merit)


def read_delimited(content: bytes, options: ReadOptions) -> Grid:
    try:
        text = content.decode(options.encoding)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"it is not {options.encoding.removesuffix('-sig')} text (byte {error.start}); "
            "save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except LookupError:
        raise ValueError(f"--encoding {options.encoding} is not a known text encoding") from None
    if "\0" in text:
        raise ValueError("it holds NUL bytes, so it is not UTF-8 text; if it is UTF-16, pass --encoding utf-16")
    lines = io.StringIO(text, newline=None).readlines()[options.skip_rows :]
    grid = Grid(delimiter=options.delimiter or _choose_delimiter(lines))
    assert grid.delimiter is not None
    reader, first = _reader(lines, grid.delimiter), 0
    try:
        for cells in reader:
            quoted = lines[first].lstrip().startswith('"'), lines[reader.line_num - 1].rstrip().endswith('"')
            grid.add(list(map(str.strip, cells)), options.skip_rows + first + 1, quoted)
            first = reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"line {options.skip_rows + first + 1} cannot be read ({error}); is a quote left open?"
        ) from None
    return grid


def _sheet_rows(content: bytes, only: str | None, computed: bool) -> dict[str, list[tuple[Any, ...]]]:
    book = optional_module("openpyxl").load_workbook(io.BytesIO(content), read_only=True, data_only=computed)
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if only is not None and only not in sheets:
        raise ValueError(f"it has no sheet {only!r}, only {', '.join(map(repr, sheets))}")
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs write a wrong size
    return {name: list(sheet.values) for name, sheet in sheets.items() if only in (None, name)}


def read_spreadsheet(content: bytes, options: ReadOptions) -> Grid:
    """A formula gives its stored value. Without one it stays text: pandas saves the label "=x" like that."""
    sheets = _sheet_rows(content, options.sheet, False)
    sheets = {name: rows for name, rows in sheets.items() if sum(map(any, rows)) > 1}
    if len(sheets) > 1:
        raise ValueError(f"it has several sheets ({', '.join(map(repr, sheets))}); choose one with --sheet")
    name, rows = next(iter(sheets.items()), ("", []))
    if any(isinstance(cell, str) and cell.startswith("=") for row in rows for cell in row):
        computed = _sheet_rows(content, name, True)[name]
        rows = [tuple(a if b is None else b for a, b in zip(*pair)) for pair in zip(rows, computed)]
    grid, width = Grid(), max(map(len, rows), default=0)
    for line, values in enumerate(rows, 1):
        if line > options.skip_rows and values:
            cells = ["" if value is None else str(value).strip() for value in values]
            grid.add(
                cells + [""] * (width - len(cells)), line, (isinstance(values[0], str), isinstance(values[-1], str))
            )
    return grid
