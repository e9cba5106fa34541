"""Finds the title, the header and the row names in a grid. What cannot be told apart is asked, not guessed."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from hdglasso._files.cells import as_integers, counts_up, is_missing, is_number, is_text
from hdglasso._files.grid import Grid
from hdglasso._files.options import ReadOptions

# What R, readr and pandas call a column of row names when they read it back as data.
LEFTOVER_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|row\.?names?")
ID_NAME = re.compile(r"(.*[ _.])?(id|index|row|obs|subject|participant|sample|case|no|nr|#)\.?", re.IGNORECASE)
SUMMARY_NAME = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
ROWS_TO_INSPECT = 200


@dataclass
class Layout:
    header: list[str] | None
    row_names: list[str] | None
    rows: list[list[str]]
    lines: list[int]


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _drop_titles(grid: Grid, notes: list[str]) -> None:
    """A title fills far fewer cells than the rows below it, and is not a row of numbers with gaps."""
    typical = Counter(map(_filled, grid.rows[-ROWS_TO_INSPECT:])).most_common(1)[0][0]
    while len(grid.rows) > 1:
        first = grid.rows[0]
        lone_text = _filled(first) == 1 and typical > 1 and any(map(is_text, first))
        above_header = typical > 2 or sum(map(is_text, grid.rows[1])) > 1
        comment = first[0].startswith("#") and _filled(first) < typical - 1
        if not ((lone_text and above_header) or comment):
            return
        notes.append(f"skipped line {grid.lines[0]} as a title")
        grid.drop(0)


def _square_up(grid: Grid) -> bool:
    """Make the rows equally long, less the empty columns at either side. True if the header was one short."""
    rows = grid.rows
    width = Counter(map(len, rows[1:] or rows)).most_common(1)[0][0]
    ends_empty = not any(row[-1] for row in rows[1:] if len(row) == width)
    short_header = len(rows[0]) == width - 1 and not ends_empty
    if len(rows[0]) == width - 1:
        rows[0].insert(0 if short_header else width, "")
    for row, line in zip(rows, grid.lines):
        if (len(row) < width and not ends_empty) or any(row[width:]) or len(row) < width - 1:
            hint = "; if it is a title, pass --skip-rows" if row is rows[0] else ""
            raise ValueError(f"line {line} has {len(row)} fields, but most lines have {width}{hint}")
        row[width:] = []
        row.extend([""] * (width - len(row)))
    for side in (-1, 0):
        while not any(row[side] for row in rows):
            for row in rows:
                del row[side]
    return short_header


def _has_fractions(rows: list[list[str]]) -> bool:
    return any(is_number(cell) and as_integers([cell]) is None for row in rows[:20] for cell in row[1:200])


def _first_row_is_header(grid: Grid) -> bool:
    first, body = grid.rows[0], grid.rows[1 : ROWS_TO_INSPECT + 1]
    if not body:
        return any(map(is_text, first))
    textual = [j for j, cell in enumerate(first) if is_text(cell)]
    # Over a column of text, a cell is a name if the column never repeats it; row names prove nothing.
    names = [j for j in textual if not is_text(body[0][j]) or (j > 0 and all(row[j] != first[j] for row in body))]
    fractions = sum(is_number(cell) and as_integers([cell]) is None for cell in first)
    problem = f"line {grid.lines[0]} could be column names or data; pass --header or --no-header"
    if names and fractions > len(textual) and names != [0]:
        raise ValueError(f"{problem} (it mixes numbers with {first[names[-1]]!r})")
    if names and (names != [0] or not fractions or grid.quoted[0][1]):
        return True
    if grid.quoted[0][1] and not grid.quoted[1][1] and is_number(grid.rows[1][-1]):
        return True
    labelled_rows = all(is_text(row[0]) for row in body)
    if first[0] == "" and all(first[1:]) and _could_name_rows([row[0] for row in body]):
        return True
    if names or (labelled_rows and ID_NAME.fullmatch(first[0])):
        raise ValueError(problem)
    values = as_integers(first[1:] if labelled_rows else first)
    if values is None or len(values) < 2 or len(set(values.tolist())) < len(values):
        return False
    if counts_up(values) and (_has_fractions(body) or len(values) > 10):
        return True  # pandas' default column names
    integers = [as_integers(row[len(first) - len(values) :]) for row in body]
    stands_out = all(row is not None for row in integers) and (values > np.max(integers, axis=0)).mean() > 0.7  # type: ignore[arg-type]
    if counts_up(values) or _has_fractions(body) or (stands_out and len(values) > 3):
        raise ValueError(problem)
    return False


def _could_name_rows(cells: list[str]) -> bool:
    return all(cells) and (
        all(map(is_text, cells)) or (len(set(cells)) == len(cells) and as_integers(cells) is not None)
    )


def _first_column_names_rows(name: str | None, rows: list[list[str]], quoted: bool, options: ReadOptions) -> bool:
    cells = [row[0] for row in rows]
    if name is not None and LEFTOVER_NAME.fullmatch(name):
        return True
    if len(rows[0]) < 2:
        return False
    distinct, values = len(set(cells)) == len(cells), as_integers(cells)
    if values is None:
        mostly_text = sum(map(is_text, cells)) > 0.9 * len(cells) and not any(map(is_missing, cells[:1]))
        return mostly_text and (distinct or options.transpose)
    if not distinct or len(cells) < 3:
        return False
    if quoted or (name is not None and ID_NAME.fullmatch(name)) or (counts_up(values) and len(cells) > 4):
        return True
    numbered = counts_up(np.sort(values)) or (len(cells) >= 10 and bool((np.diff(values) > 0).all()))
    if numbered or (name in (None, "X") and len(cells) >= 10 and _has_fractions(rows)):
        label = "the first column" if name is None else f"the first column, {name!r},"
        raise ValueError(f"{label} could be row numbers or a variable; pass --row-names or --no-row-names")
    return False


def _holds_old_row_names(name: str, rows: list[list[str]]) -> bool:
    """A file that was read and written again has them as its next column."""
    numbered = name in ("X", "X.1", "index", "level_0") and counts_up(as_integers([row[0] for row in rows]))
    return numbered or LEFTOVER_NAME.fullmatch(name) is not None


def find_layout(grid: Grid, options: ReadOptions, notes: list[str]) -> Layout:
    if not grid.rows:
        raise ValueError("it holds no data")
    _drop_titles(grid, notes)
    short_header = _square_up(grid)
    has_header = options.header
    if has_header is None:
        has_header = short_header or _first_row_is_header(grid)
        if not has_header:
            notes.append("found no header, so the first row is data")
        elif not any(map(is_text, grid.rows[0])):
            notes.append(f"read the numbers in line {grid.lines[0]} as column names")
    header = grid.drop(0) if has_header else None
    if not grid.rows:
        raise ValueError("it has a header but no data")
    rows, row_names = grid.rows, None
    quoted = all(first and not last for first, last in grid.quoted)
    named = options.row_names
    if named is None:
        excluded = header is not None and header[0] in options.exclude and not options.transpose
        named = not excluded and _first_column_names_rows(header[0] if header else None, rows, quoted, options)
        if named and (header is None or header[0]):
            notes.append(f"read the first column{f', {header[0]!r},' if header else ''} as row names")
    while named and len(rows[0]) > 1:
        names, header = [row.pop(0) for row in rows], header and header[1:]
        row_names = names if row_names is None or as_integers(names) is None else row_names
        named = bool(header and _holds_old_row_names(header[0], rows))
    if row_names and not options.transpose and len(rows) > 3 and SUMMARY_NAME.fullmatch(row_names[-1]):
        raise ValueError(f"line {grid.lines[-1]} is a summary row ({row_names[-1]!r}), not a sample; remove it")
    return Layout(header, row_names, rows, grid.lines)
