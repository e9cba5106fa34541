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
from hdglasso.cli._files.cells import is_number
from hdglasso.cli._files.limits import check_cells
from hdglasso.cli._files.options import ReadOptions


class Record(NamedTuple):
    line: int
    cells: list[str]
    first_quoted: bool
    last_quoted: bool
    source: str = ""  # the line, if it was text


Records = Callable[[], Iterator[Record]]


def _cut(line: str, more: Iterator[str], delimiter: str) -> list[str]:
    """A quoted cell may go on in more lines."""
    mark = re.escape(delimiter)
    if '"' not in line or re.search(rf'(^|{mark})"[^"\\{mark}]+" *[^"\s{mark}]', line):  # a label like "big" five
        return list(filter(None, line.strip().split(" "))) if delimiter == " " else line.split(delimiter)
    if '\\"' in line and not re.fullmatch(rf'(?:(?:"(?:[^"]|"")*+"|[^"{mark}]*+)(?:{mark}|\s*$))++', line):
        line = re.sub(
            r'(?<!\\)"(?:\\"|[^"])*"', lambda cell: cell[0].replace('\\"', '""'), line
        )  # as write.table quotes
    line = line.strip() + "\n" if delimiter == " " else line
    return next(csv.reader(chain([line], more), delimiter=delimiter, skipinitialspace=delimiter != "\t"))


def _choose_delimiter(lines: Iterator[str]) -> str:
    """The first that cuts the last lines into the largest share of numbers."""
    last = deque((line[:20_000] for line in lines if line.strip(" \t\n,;")), maxlen=8)

    def merit(delimiter: str) -> tuple[bool, float]:
        cells = [cell.strip() for line in last for cell in _cut(line, iter(()), delimiter)]
        score = sum(bool(is_number(cell)) - ("\t" in cell or ";" in cell) for cell in cells)
        return len(cells) > 1.5 * len(last), score / max(len(cells), 1)

    return max("\t;,| ", key=merit)


def delimited_records(content: bytes, options: ReadOptions) -> tuple[Records, str]:
    def lines() -> Iterator[str]:
        return islice(io.TextIOWrapper(io.BytesIO(content), options.encoding), options.skip_rows, None)

    def records() -> Iterator[Record]:
        numbered = enumerate(lines(), options.skip_rows + 1)
        more = (line for _, line in numbered)
        for number, line in numbered:
            if "\0" in line:
                raise UnicodeError
            try:
                cells = list(map(str.strip, _cut(line, more, delimiter)))
            except csv.Error as error:
                raise ValueError(f"line {number} cannot be read ({error}); is a quote left open?") from None
            yield Record(number, cells, line.lstrip().startswith('"'), line.rstrip().endswith('"'), line)

    delimiter = options.delimiter or _choose_delimiter(lines())
    if delimiter != " ":  # spaces may also pad
        require_memory(8.0 * content.count(delimiter.encode()), "its table")
    return records, delimiter


def _sheet_value(written: Any, computed: Any) -> Any:
    """A formula gives its stored result, even an empty one. Without any it is text: pandas saves the label "=x" so."""
    stored = computed.value is not None or computed.data_type == "str"
    return computed.value if stored else getattr(written.value, "text", written.value)


def spreadsheet_records(content: bytes, options: ReadOptions) -> Records:
    load = optional_module("openpyxl").load_workbook
    written, computed = (load(io.BytesIO(content), read_only=True, data_only=only) for only in (False, True))
    for sheet in (*written.worksheets, *computed.worksheets):
        sheet.reset_dimensions()  # some programs write a wrong size
    filled = [sheet.title for sheet in written.worksheets if list(islice(filter(any, sheet.values), 1, 2))]
    name = options.sheet or (filled or written.sheetnames)[0]
    if name not in written.sheetnames or (options.sheet is None and len(filled) > 1):
        raise ValueError(f"its sheets are {', '.join(map(repr, written.sheetnames))}; choose one with --sheet")
    rows, widest = [], 0
    for pair in zip(written[name].rows, computed[name].rows):
        rows.append(list(map(_sheet_value, *pair)))
        widest = max(widest, len(rows[-1]))
        check_cells(len(rows), widest)  # one far cell makes every row that wide
    records, width = [], max(map(len, rows), default=0)
    for line, values in enumerate(rows, 1):
        if values and line > options.skip_rows:
            cells = ["" if value is None else str(value).strip() for value in values] + [""] * (width - len(values))
            records.append(Record(line, cells, isinstance(values[0], str), isinstance(values[-1], str)))
    return lambda: iter(records)
