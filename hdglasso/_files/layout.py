"""Finds the title, the header and the row names in a grid. What cannot be told apart is asked, not guessed."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from hdglasso._files.cells import as_integers, counts_up, is_number, is_text, to_numbers
from hdglasso._files.grid import Grid
from hdglasso._files.options import ReadOptions

# What R, readr and pandas call a column of row names when they read it back as data.
LEFTOVER_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|row\.?names?")
REREAD_NAME = re.compile(r"X(\.\d+)?|index|level_\d")
ID_NAME = re.compile(r".*[a-z]I[Dd]|(?i:(.*[ _.])?(id|index|row|obs|subject|participant|sample|case|no|nr|#)\.?)")
FORMATTED_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?\d[\d,.'\s]*[%€)]?")
DOTTED_DATE = re.compile(r"\d+\.\d\d?\.\d+")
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


def _is_an_axis(first: list[str], body: list[list[str]]) -> bool:
    """Such as wavelengths: fractions in order, and mostly outside the range of the values below them."""
    if len(first) < 3 or as_integers(first) is not None:
        return False
    top, *below = (to_numbers([cell.replace(",", ".") for cell in row[:200]], ".")[0] for row in [first, *body])
    outside = (top > np.fmax.reduce(below)) | (top < np.fmin.reduce(below))
    return abs(np.sign(np.diff(top)).sum()) == len(top) - 1 and outside.mean() > 0.7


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
    if _is_an_axis(first[labelled_rows:], [row[labelled_rows:] for row in body]):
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


def _is_label(cell: str) -> bool:
    return is_text(cell) and (DOTTED_DATE.fullmatch(cell) is not None or FORMATTED_NUMBER.fullmatch(cell) is None)


def _holds_row_numbers(name: str | None, cells: list[str]) -> bool:
    values = as_integers(cells)
    if values is None or len(set(cells)) < len(cells) or len(cells) < 3:
        return False
    return (name is not None and ID_NAME.fullmatch(name) is not None) or (counts_up(values) and len(cells) > 4)


def _first_column_names_rows(name: str | None, rows: list[list[str]], quoted: bool, options: ReadOptions) -> bool:
    cells = [row[0] for row in rows]
    if name is not None and LEFTOVER_NAME.fullmatch(name):
        return True
    distinct, values = len(set(cells)) == len(cells), as_integers(cells)
    if values is None:
        return sum(map(_is_label, cells)) > 0.9 * len(cells) and (distinct or options.transpose)
    if not distinct or len(cells) < 3:
        return False
    if quoted or _holds_row_numbers(name, cells):
        return True
    numbered = counts_up(np.sort(values)) or (len(cells) >= 10 and bool((np.diff(values) > 0).all()))
    if numbered or (name in (None, "X") and len(cells) >= 10 and _has_fractions(rows)):
        label = "the first column" if name is None else f"the first column, {name!r},"
        raise ValueError(f"{label} could be row numbers or a variable; pass --row-names or --no-row-names")
    return False


def _more_row_names(name: str, cells: list[str]) -> bool:
    """After the row names may come an id column, or the row names of a file that was read and written again."""
    old_names = REREAD_NAME.fullmatch(name) and len(set(cells)) == len(cells) and _could_name_rows(cells)
    return bool(LEFTOVER_NAME.fullmatch(name) or old_names or _holds_row_numbers(name, cells))


def count_label_columns(
    header: list[str] | None, rows: list[list[str]], quoted: bool, options: ReadOptions, notes: list[str]
) -> int:
    """How many leading columns name the rows. An option that was given settles it at one or none."""
    if options.row_names is not None or len(rows[0]) < 2:
        return int(bool(options.row_names))
    count = 0
    while count < len(rows[0]) - 1:
        name, cells = header[count] if header else None, [row[count] for row in rows]
        if name in options.exclude and not options.transpose:
            break
        if count and (name is None or not _more_row_names(name, cells)):
            break
        if not count and not _first_column_names_rows(name, rows, quoted, options):
            break
        count += 1
        if name != "" or not (all(map(is_text, cells)) or as_integers(cells) is not None):
            notes.append(f"read column {repr(name) if name else count} as row names")
    return count


def _drop_comment_mark(grid: Grid) -> None:
    """NumPy's savetxt puts one before the header."""
    first = grid.rows[0]
    if first[0] == "#" and len(first) == len(grid.rows[-1]) + 1:
        del first[0]
    first[0] = first[0].removeprefix("# ")


def find_layout(grid: Grid, options: ReadOptions, notes: list[str]) -> Layout:
    if not grid.rows:
        raise ValueError("it holds no data")
    _drop_titles(grid, notes)
    _drop_comment_mark(grid)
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
    if gaps := [line for line in grid.empty_rows if grid.lines[0] < line < grid.lines[-1]]:
        notes.append(f"skipped {len(gaps)} row{'s' * (len(gaps) > 1)} of empty cells, the first in line {gaps[0]}")
    rows, row_names = grid.rows, None
    count = count_label_columns(header, rows, all(first and not last for first, last in grid.quoted), options, notes)
    for _ in range(count):
        names = [row.pop(0) for row in rows]
        row_names = names if row_names is None or as_integers(names) is None else row_names
    if row_names and not options.transpose and len(rows) > 3 and SUMMARY_NAME.fullmatch(row_names[-1]):
        raise ValueError(f"line {grid.lines[-1]} is a summary row ({row_names[-1]!r}), not a sample; remove it")
    return Layout(header and header[count:], row_names, rows, grid.lines)
