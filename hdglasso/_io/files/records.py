"""Delimited text and spreadsheets, as a stream of rows of cells.

pandas.read_csv cannot cut the lines: it pads short ones in silence, and spends kilobytes on each column.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from hdglasso._base.optional import optional_module
from hdglasso._base.resources import require_memory
from hdglasso._io.files.cells import is_number
from hdglasso._io.files.limits import check_cells
from hdglasso._io.files.options import ReadOptions

# The delimiter is chosen from the last lines, which no title is among. More would be surer, and slower.
PROBED_LINES = 8
PROBED_CHARACTERS = 20_000  # of each line
LEAST_CELLS_PER_LINE = 1.5  # on average; a delimiter that gives no more has not cut most lines


class Record(NamedTuple):
    """One row of a file. In a spreadsheet, a cell of text counts as quoted."""

    line: int  # from 1
    cells: list[str]
    first_quoted: bool  # whether the first cell stands in quotes
    last_quoted: bool
    source: str = ""  # the line, if it was text


Records = Callable[[], Iterator[Record]]  # each call starts again at the top of the file


def _quotes_are_text(line: str, delimiter: str) -> bool:
    """Whether a cell goes on after its closing quote, as in the label: "big" five."""
    mark = re.escape(delimiter)
    return bool(re.search(rf'(^|{mark})"[^"\\{mark}]+" *[^"\s{mark}]', line))


def _is_standard_csv(line: str, delimiter: str) -> bool:
    """Whether each cell has no quotes, or else stands in quotes and doubles those within it."""
    mark = re.escape(delimiter)
    return bool(re.fullmatch(rf'(?:(?:"(?:[^"]|"")*+"|[^"{mark}]*+)(?:{mark}|\s*$))++', line))


def _with_doubled_quotes(line: str) -> str:
    """R's write.table puts a backslash before a quote within a cell, where the csv module expects another quote."""
    return re.sub(r'(?<!\\)"(?:\\"|[^"])*"', lambda cell: cell[0].replace('\\"', '""'), line)


def _cut(line: str, more: Iterator[str], delimiter: str) -> list[str]:
    """The cells of a line. A quoted cell may go on in `more` lines, which are then used up."""
    if '"' not in line or _quotes_are_text(line, delimiter):
        if delimiter == " ":
            return list(filter(None, line.strip().split(" ")))
        return line.split(delimiter)
    if '\\"' in line and not _is_standard_csv(line, delimiter):
        line = _with_doubled_quotes(line)
    if delimiter == " ":
        line = line.strip() + "\n"
    return next(csv.reader(chain([line], more), delimiter=delimiter, skipinitialspace=delimiter != "\t"))


def _choose_delimiter(lines: Iterator[str]) -> str:
    """The first delimiter that cuts the last lines into the largest share of numbers."""
    last = deque((line[:PROBED_CHARACTERS] for line in lines if line.strip(" \t\n,;")), maxlen=PROBED_LINES)

    def merit(delimiter: str) -> tuple[bool, float]:
        cells = [cell.strip() for line in last for cell in _cut(line, iter(()), delimiter)]
        cuts_the_lines = len(cells) > LEAST_CELLS_PER_LINE * len(last)
        n_numbers = sum(bool(is_number(cell)) for cell in cells)
        n_uncut = sum("\t" in cell or ";" in cell for cell in cells)  # these are seldom part of a cell
        return cuts_the_lines, (n_numbers - n_uncut) / max(len(cells), 1)

    return max("\t;,| ", key=merit)


def delimited_records(content: bytes, options: ReadOptions) -> tuple[Records, str]:
    """The rows of a text file, and its delimiter."""

    def lines() -> Iterator[str]:
        return islice(io.TextIOWrapper(io.BytesIO(content), options.encoding), options.skip_rows, None)

    def records() -> Iterator[Record]:
        numbered = enumerate(lines(), options.skip_rows + 1)
        more = (line for _, line in numbered)
        for number, line in numbered:
            if "\0" in line:  # as UTF-16 has, when it is read in a narrower encoding
                raise UnicodeError
            try:
                cells = list(map(str.strip, _cut(line, more, delimiter)))
            except csv.Error as error:
                raise ValueError(f"line {number} cannot be read ({error}); is a quote left open?") from None
            first_quoted = line.lstrip().startswith('"')
            last_quoted = line.rstrip().endswith('"')
            yield Record(number, cells, first_quoted, last_quoted, line)

    delimiter = options.delimiter or _choose_delimiter(lines())
    if delimiter != " ":  # spaces may also pad
        require_memory(8.0 * content.count(delimiter.encode()), "its table")
    return records, delimiter


def _sheet_value(written: Any, computed: Any) -> Any:
    """A formula gives its stored result, even an empty one. Without any it is text: pandas saves the label "=x" so."""
    if computed.value is not None or computed.data_type == "str":
        return computed.value
    return getattr(written.value, "text", written.value)


def _has_two_rows(sheet: Any) -> bool:
    filled_rows = filter(any, sheet.values)
    return len(list(islice(filled_rows, 2))) == 2


def _chosen_sheet(workbook: Any, wanted: str | None) -> str:
    """The name of the `wanted` sheet, or else of the only one that holds a table."""
    filled = [sheet.title for sheet in workbook.worksheets if _has_two_rows(sheet)]
    name = wanted or (filled or workbook.sheetnames)[0]
    if name not in workbook.sheetnames or (wanted is None and len(filled) > 1):
        raise ValueError(f"its sheets are {', '.join(map(repr, workbook.sheetnames))}; choose one with --sheet")
    return name


def spreadsheet_records(content: bytes, options: ReadOptions) -> Records:
    """The rows of a sheet of an Excel workbook, all of one width."""
    load = optional_module("openpyxl").load_workbook
    written = load(io.BytesIO(content), read_only=True, data_only=False)  # with the formulas
    computed = load(io.BytesIO(content), read_only=True, data_only=True)  # with their stored results
    for sheet in (*written.worksheets, *computed.worksheets):
        sheet.reset_dimensions()  # some programs write a wrong size
    name = _chosen_sheet(written, options.sheet)
    rows = []
    width = 0
    for written_row, computed_row in zip(written[name].rows, computed[name].rows):
        rows.append(list(map(_sheet_value, written_row, computed_row)))
        width = max(width, len(rows[-1]))
        check_cells(len(rows), width)  # one far cell makes every row that wide
    records = []
    for line, values in enumerate(rows, 1):
        if values and line > options.skip_rows:
            cells = ["" if value is None else str(value).strip() for value in values]
            cells += [""] * (width - len(values))
            first_quoted = isinstance(values[0], str)
            last_quoted = isinstance(values[-1], str)
            records.append(Record(line, cells, first_quoted, last_quoted))
    return lambda: iter(records)
