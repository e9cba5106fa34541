"""Turns rows of cells into a `Table`. Where a file can be read in two ways, an error names the options that settle it.

`parse_records` takes these steps:

1. Take the first block of rows, the *top*, and drop any titles from it.
2. From the top, find the width of a row, the columns that are in use, and whether the first row is a header.
3. Find the decimal mark, which may take a pass over the whole file.
4. Convert the rows to numbers a block at a time, so that the cells are never all held as text.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from statistics import mode

import numpy as np
import pandas as pd

from hdglasso._data.identifiers import counts_up
from hdglasso._io.files.cells import MISSING, is_grouped, is_integer, is_number, is_text, to_numbers
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.qiime import CORNERS
from hdglasso._io.files.records import Record, Records
from hdglasso._io.files.table import Table, text_cells

CELLS_AT_A_TIME = 2**17  # larger blocks make fewer calls, and hold more text at once
ROW_OVERHEAD = 8  # a row counts as so many more cells, which keeps the blocks of a narrow file small too

# How much of the top is looked at. More would be surer, and slower.
FEWEST_TOP_ROWS = 8  # however wide the file is
PROBED_ROWS = 200
PROBED_COLUMNS = 200
ROWS_PROBED_FOR_FRACTIONS = 20

# For a first row of numbers. Lower values take more rows of data for names, or ask about them.
FEWEST_AFTER_CORNER = 3  # 0, 1, 2 after an empty corner are pandas' names
FEWEST_DEFAULT_NAMES = 11  # integers that count up so far are names, even over other integers
FEWEST_ON_AXIS = 3  # fewer numbers are in order by chance
FEWEST_LARGE_LABELS = 4  # fewer integers lie above their columns by chance
MOSTLY_OUTSIDE = 0.7  # the share of the first row that must lie outside the range of the rows below


def _blocks(records: Iterator[Record], fewest: int = 1) -> Iterator[list[Record]]:
    """The records in lists of about `CELLS_AT_A_TIME` cells, beyond the `fewest` rows that each begins with."""
    while block := list(islice(records, fewest)):
        more_rows = CELLS_AT_A_TIME // (len(block[-1].cells) + ROW_OVERHEAD)
        yield block + list(islice(records, more_rows))


def _drop_titles(top: list[Record], notes: list[str]) -> None:
    """Remove the leading rows that are titles or comments.

    A title fills far fewer cells than the rows below it, and is not a row of numbers with gaps.
    """
    last_rows = top[:-PROBED_ROWS:-1]
    typical = mode(sum(map(bool, record.cells)) for record in last_rows)  # the number of cells that a row fills
    while len(top) > 1:
        filled = list(filter(None, top[0].cells))
        # In a file of two columns, one word may be the header itself, unless a row of words follows it.
        above_header = typical > 2 or (typical > 1 and sum(map(is_text, top[1].cells)) > 1)
        is_title = len(filled) == 1 and is_text(filled[0]) and above_header
        is_comment = filled[0].startswith("#") and len(filled) < typical - 1
        if not (is_title or is_comment):
            break
        title = top.pop(0)
        notes.append(f"skipped line {title.line} as a title")


def _drop_comment_mark(top: list[Record]) -> None:
    """Remove the "# " that NumPy's savetxt puts before a header. Over a column of counts, "# visits" is a name."""
    first = top[0].cells
    below = top[-1].cells
    if first[0] == "#" and len(first) == len(below) + 1:
        del first[0]
        return
    is_marked_word = first[0].startswith("# ") and " " not in first[0][2:]
    if is_marked_word and not (top[0].first_quoted or is_integer(below[0])):
        first[0] = first[0][2:]


def _is_fraction(cell: str) -> bool:
    return bool(is_number(cell)) and not is_integer(cell)


def _columns_named_in_words(first: list[str], body: list[list[str]]) -> list[int]:
    """The columns in which the first row has a word that reads as a name."""
    named = []
    for j, cell in enumerate(first):
        if not is_text(cell):
            continue
        # Over a column of text, a cell is a name if the column never repeats it. Row names prove nothing.
        if not is_text(body[0][j]) or (j > 0 and all(row[j] != cell for row in body)):
            named.append(j)
    return named


def _has_empty_corner(first: list[str], body: list[list[str]]) -> bool:
    """Whether the first row is empty only above a column of row names, as R and pandas write a header."""
    if first[0] != "" or not all(first[1:]):
        return False
    names = first[1:]
    if len(names) >= FEWEST_AFTER_CORNER and names == list(map(str, range(len(names)))):
        return True
    row_names = [row[0] for row in body]
    if not all(is_text(cell) or is_integer(cell) for cell in row_names):
        return False
    return is_text(row_names[0]) or len(set(row_names)) == len(row_names)


def _are_numbers_names(first: list[str], body: list[list[str]]) -> bool | None:
    """Whether a first row of numbers names the columns, or None if it could be either names or data."""
    cells = np.array([first, *body], dtype=object)
    if is_text(body[0][0]):  # row names
        cells = cells[:, 1:]
    with_points = np.array([cell.replace(",", ".") for cell in cells.flat], object)
    numbers = to_numbers(with_points)[0].reshape(cells.shape)
    head = numbers[0]
    below = numbers[1:]

    are_distinct_integers = len(set(head)) == len(head) > 1 and all(map(is_integer, cells[0]))
    over_fractions = any(map(_is_fraction, cells[1 : 1 + ROWS_PROBED_FOR_FRACTIONS, 1:].flat))
    if are_distinct_integers and counts_up(head) and (over_fractions or len(head) >= FEWEST_DEFAULT_NAMES):
        return True  # pandas' default column names

    is_above = head > np.fmax.reduce(below)
    is_outside = is_above | (head < np.fmin.reduce(below))
    is_in_order = len(head) >= FEWEST_ON_AXIS and abs(np.sign(np.diff(head)).sum()) == len(head) - 1
    if is_in_order and any(map(_is_fraction, first)) and is_outside.mean() > MOSTLY_OUTSIDE:
        return None  # perhaps an axis, such as wavelengths
    are_large = len(head) >= FEWEST_LARGE_LABELS and is_above.mean() > MOSTLY_OUTSIDE
    if are_distinct_integers and (counts_up(head) or over_fractions or are_large):
        return None  # perhaps labels, such as years
    return False


def _has_header(top: list[Record], span: slice) -> bool:
    """Whether the first row names the columns. Raises a ValueError if it could be either names or data."""
    first, *body = (record.cells[span][:PROBED_COLUMNS] for record in top[:PROBED_ROWS])
    if first[0].lower() in CORNERS:  # its samples may have names like 10317.000000001
        return True
    n_words = sum(map(is_text, first))
    if not body or any(len(row) < len(first) for row in body):
        return n_words > 0

    question = f"line {top[0].line} could be column names or data; pass --header or --no-header"
    named = _columns_named_in_words(first, body)
    n_fractions = sum(map(_is_fraction, first))
    if any(j > 0 for j in named):
        if n_fractions > n_words:
            raise ValueError(f"{question} (it mixes numbers with {first[named[-1]]!r})")
        return True
    # From here on, at most the first cell is a name.
    if named and (n_fractions == 0 or top[0].last_quoted):
        return True
    is_quoted_over_numbers = top[0].last_quoted and not top[1].last_quoted and is_number(body[0][-1])
    if is_quoted_over_numbers or _has_empty_corner(first, body):
        return True
    if named:
        raise ValueError(question)
    are_names = _are_numbers_names(first, body)
    if are_names is None:
        raise ValueError(question)
    return are_names


def _columns_with_bare_numbers(records: Records, start: int) -> set[int]:
    """The columns that hold a whole number of two or three digits, from line `start` on."""
    rows = (record.cells for record in records() if record.line >= start)
    return {j for row in rows for j, cell in enumerate(row) if cell.isdecimal() and 9 < float(cell) < 1000}


def decimal_mark(records: Records, start: int, excluded: set[int], delimiter: str | None) -> str:
    """The decimal mark of the rows from line `start` on, outside the `excluded` columns.

    1,234 and 1.234 may each be a fraction, or a thousand and more. Any plain fraction settles it.
    """
    doubtful: dict[tuple[str, int], tuple[int, str]] = {}  # the first such line and cell, by mark and column
    for mark in ",.":
        for line, cells, *_ in records():
            if line < start or mark not in "".join(cells):
                continue
            for j, cell in enumerate(cells):
                if mark in cell and j not in excluded and is_number(cell):
                    if not is_grouped(cell):
                        return mark
                    doubtful.setdefault((mark, j), (line, cell))
    if not doubtful:
        return "."
    bare = _columns_with_bare_numbers(records, start)
    for (mark, j), (line, cell) in doubtful.items():
        if mark == "," or delimiter == ";" or j in bare:  # three decimals are common, but not beside a bare 575
            raise ValueError(
                f"{cell!r} in line {line} could be a fraction or have a thousands separator; "
                f"pass --decimal {mark} or --thousands {mark}"
            )
    return "."


def declared_decimal_mark(options: ReadOptions) -> str | None:
    """The mark that --decimal gives, or the one that --thousands leaves."""
    other_mark = {".": ",", ",": "."}
    return options.decimal or other_mark.get(options.thousands or "")


def _as_written(cells: np.ndarray, sources: list[str]) -> np.ndarray:
    """A column of labels, with "" for its gaps. R quotes all its text, so beside quoted labels a bare NA is a gap."""
    is_quoted = np.array([f'"{cell}"' in source for cell, source in zip(cells, sources)])
    is_word = np.array([cell.lower() in MISSING for cell in cells])
    if is_quoted[~is_word].all():
        return np.where(is_word & ~is_quoted, "", cells)
    return cells


def _table_of_labels(everything: Records, wanted: Sequence[str]) -> Table:
    """A table that is all text, as sample metadata are. Its header is the first row to name a `wanted` column."""
    records = [record for record in everything() if any(record.cells)]
    top = next((k for k, record in enumerate(records) if set(record.cells) & set(wanted)), 0)
    body = records[top + 1 :]
    if not body:
        raise ValueError("it holds no data")
    header = records[top].cells
    if len(header) + 1 == mode(len(record.cells) for record in body):  # as write.table leaves it
        header = ["", *header]
    padding = [""] * len(header)
    cells = np.array([(record.cells + padding)[: len(header)] for record in body], dtype=object)
    sources = [record.source for record in body]
    lines = np.array([record.line for record in body])
    written = {j: _as_written(column, sources) for j, column in enumerate(cells.T)}
    no_text = text_cells(lines[:0], 0, lines[:0])
    return Table(
        values=np.full(cells.shape, np.nan),
        text=no_text,
        lines=lines,
        header=header,
        first_column=cells[:, 0].tolist(),
        written=written,
    )


@dataclass(frozen=True)
class _Shape:
    """Which fields of a row are its cells."""

    width: int  # the number of fields in most rows
    ends_empty: bool  # whether those rows end with a delimiter, so that their last field may be left off
    span: slice  # the columns from the first to the last that the top uses

    def cells_of(self, record: Record) -> list[str]:
        """The record's cells within the span. Raises a ValueError if it is too short, or has others."""
        cells = record.cells
        span = self.span
        fewest = self.width - 1 if self.ends_empty else self.width
        if len(cells) < fewest or any(cells[span.stop :]) or any(cells[: span.start]):
            raise ValueError(
                f"line {record.line} has {len(cells)} fields, but most lines have {self.width}; "
                f"correct it, or pass --drop-lines {record.line}"
            )
        return [*cells, ""][span]


def _used_columns(top: list[Record], width: int) -> slice:
    """The columns from the first to the last that has any cell. A spreadsheet's table may lie anywhere on it."""

    def is_used(j: int) -> bool:
        return any(j < len(record.cells) and record.cells[j] for record in top)

    used = list(filter(is_used, range(width))) or [0]
    return slice(used[0], used[-1] + 1)


def _convert_rows(
    records: Iterator[Record], shape: _Shape, header: list[str] | None, decimal: str, options: ReadOptions
) -> Table:
    """The table of these rows of data, converted a block at a time."""
    values = bytearray()  # it grows in place, where joining arrays would hold the numbers twice
    lines = array("q")
    text = []
    first_column: list[str] = []
    labelling = [j for j, name in enumerate(header or []) if options.is_label(name)]
    labels = []
    sources = []
    for block in _blocks(records):
        cells = np.array(list(map(shape.cells_of, block)), dtype=object)
        numbers, textual = to_numbers(cells.ravel(), decimal, options.thousands, options.level_words)
        rows, columns = np.nonzero(textual.reshape(cells.shape))
        text.append(text_cells(rows + len(lines), columns, cells[rows, columns]))
        values += numbers.data
        lines.extend(record.line for record in block)
        first_column.extend(cells[:, 0])
        if labelling:
            labels.append(cells[:, labelling])
            sources += [record.source for record in block]
    written = {}
    for k, j in enumerate(labelling):
        column = np.concatenate([some[:, k] for some in labels])
        written[j] = _as_written(column, sources)
    return Table(
        values=np.frombuffer(values).reshape(len(lines), -1),
        text=pd.concat(text),
        lines=np.asarray(lines),
        header=header,
        first_column=first_column,
        written=written,
    )


def parse_records(everything: Records, delimiter: str | None, options: ReadOptions, notes: list[str]) -> Table:
    """The table in a text file or a sheet. Each decision that the options left open is added to `notes`."""
    if options.all_labels:
        return _table_of_labels(everything, options.groups)
    unwanted = set(options.drop_lines)
    empty_lines = set()  # those with delimiters and nothing else, as they are met

    def records() -> Iterator[Record]:
        for record in everything():
            if record.line in unwanted:
                continue
            if any(record.cells):
                yield record
            elif len(record.cells) > 1:
                empty_lines.add(record.line)

    # 1. The top, without its titles.
    rest = records()
    top = next(_blocks(rest, FEWEST_TOP_ROWS), [])
    if not top:
        raise ValueError("it holds no data")
    _drop_titles(top, notes)
    _drop_comment_mark(top)

    # 2. The shape of a row, and the header.
    width = mode(len(record.cells) for record in top[1:] or top)
    ends_empty = not any(record.cells[-1] for record in top[1:] if len(record.cells) == width)
    is_short_header = len(top[0].cells) == width - 1 and not ends_empty  # as write.table leaves it
    if is_short_header:
        top[0].cells.insert(0, "")
    shape = _Shape(width=width, ends_empty=ends_empty, span=_used_columns(top, width))
    first_row = shape.cells_of(top[0])
    has_header = options.header
    if has_header is None:
        has_header = is_short_header or _has_header(top, shape.span)
        if not has_header:
            notes.append("found no header, so the first row is data")
        elif not any(map(is_text, first_row)):
            notes.append(f"read the numbers in line {top[0].line} as column names")
    header = None
    if has_header:
        header = first_row
        del top[0]
    if not top:
        raise ValueError("it has a header but no data")

    # 3. The decimal mark, on which the columns that are no variables have no say.
    decimal = declared_decimal_mark(options)
    if decimal is None:
        names = {*options.exclude, *",".join(options.exclude).split(","), *options.factors} - {""}
        excluded = {j for j, name in enumerate(first_row, shape.span.start) if name in names}
        decimal = decimal_mark(records, top[0].line, excluded, delimiter)

    # 4. The numbers.
    table = _convert_rows(chain(top, rest), shape, header, decimal, options)
    table.first_is_quoted = all(record.first_quoted and not record.last_quoted for record in top)
    table.skipped_lines = sorted(empty_lines | unwanted)
    first_line = int(table.lines[0])
    last_line = int(table.lines[-1])
    skipped = [line for line in empty_lines if first_line < line < last_line]
    if skipped:
        noun = "row" if len(skipped) == 1 else "rows"
        notes.append(f"skipped {len(skipped)} {noun} of empty cells, the first in line {min(skipped)}")
    return table
