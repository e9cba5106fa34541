"""Finds the titles, the header and the decimal mark among rows of cells. What cannot be told apart is asked."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import mode

import numpy as np
import pandas as pd

from hdglasso._core import counts_up
from hdglasso.cli._files.cells import MISSING, is_grouped, is_integer, is_number, is_text, to_numbers
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.qiime import CORNERS
from hdglasso.cli._files.records import Record, Records
from hdglasso.cli._files.table import Table, text_cells

CELLS_AT_A_TIME = 2**17


def _blocks(records: Iterator[Record], fewest: int = 1) -> Iterator[list[Record]]:
    while block := list(islice(records, fewest)):
        yield block + list(islice(records, CELLS_AT_A_TIME // (len(block[-1].cells) + 8)))


def _drop_titles(top: list[Record], notes: list[str]) -> None:
    """A title fills far fewer cells than the rows below it, and is not a row of numbers with gaps."""
    typical = mode(sum(map(bool, record.cells)) for record in top[:-200:-1])
    while len(top) > 1:
        filled = list(filter(None, top[0].cells))
        above_header = typical > 2 or (typical > 1 and sum(map(is_text, top[1].cells)) > 1)
        comment = filled[0].startswith("#") and len(filled) < typical - 1
        if not (comment or (len(filled) == 1 and is_text(filled[0]) and above_header)):
            break
        notes.append(f"skipped line {top.pop(0).line} as a title")
    first, below = top[0].cells, top[-1].cells  # NumPy's savetxt puts "# " before the header, but "# visits" is a name
    if first[0] == "#" and len(first) == len(below) + 1:
        del first[0]
    elif first[0].startswith("# ") and " " not in first[0][2:] and not (top[0].first_quoted or is_integer(below[0])):
        first[0] = first[0][2:]


def _has_header(top: list[Record], span: slice) -> bool:
    first, *body = (record.cells[span][:200] for record in top[:200])
    textual = [j for j, cell in enumerate(first) if is_text(cell)]
    if first[0].lower() in CORNERS:  # its samples may have names like 10317.000000001
        return True
    if not body or any(len(row) < len(first) for row in body):
        return bool(textual)
    # Over a column of text, a cell is a name if the column never repeats it; row names prove nothing.
    names = [j for j in textual if not is_text(body[0][j]) or (j > 0 and all(row[j] != first[j] for row in body))]
    fractions = sum(bool(is_number(cell)) and not is_integer(cell) for cell in first)
    question = f"line {top[0].line} could be column names or data; pass --header or --no-header"
    if names not in ([], [0]) and fractions > len(textual):
        raise ValueError(f"{question} (it mixes numbers with {first[names[-1]]!r})")
    quoted_numbers = top[0].last_quoted and not top[1].last_quoted and is_number(body[0][-1])
    empty_corner = first[0] == "" and all(first[1:]) and all(is_text(row[0]) or is_integer(row[0]) for row in body)
    if (names and (names != [0] or not fractions or top[0].last_quoted)) or quoted_numbers:
        return True
    if first == ["", *map(str, range(len(first) - 1))] and len(first) > 3:
        return True
    if empty_corner and (is_text(body[0][0]) or len({row[0] for row in body}) == len(body)):
        return True
    cells = np.array([first, *body], dtype=object)[:, int(is_text(body[0][0])) :]
    numbers = to_numbers(np.array([cell.replace(",", ".") for cell in cells.flat], object))[0].reshape(cells.shape)
    head, below = numbers[0], numbers[1:]
    numbered = len(set(head)) == len(head) > 1 and all(map(is_integer, cells[0]))
    over_fractions = any(is_number(cell) and not is_integer(cell) for cell in cells[1:21, 1:].flat)
    if numbered and counts_up(head) and (over_fractions or len(head) > 10) and not names:
        return True  # pandas' default column names
    above, beneath = head > np.fmax.reduce(below), head < np.fmin.reduce(below)
    in_order = len(head) > 2 and abs(np.sign(np.diff(head)).sum()) == len(head) - 1
    an_axis = in_order and fractions and (above | beneath).mean() > 0.7  # such as wavelengths
    labels = numbered and (counts_up(head) or over_fractions or (len(head) > 3 and above.mean() > 0.7))
    if names or an_axis or labels:
        raise ValueError(question)
    return False


def _decimal_mark(records: Records, start: int, excluded: set[int], delimiter: str | None) -> str:
    """1,234 and 1.234 may each be a fraction, or a thousand and more. Any plain fraction settles it."""
    doubtful: dict[tuple[str, int], tuple[int, str]] = {}
    for mark in ",.":
        for line, cells, *_ in records():
            for j, cell in enumerate(cells) if line >= start and mark in "".join(cells) else ():
                if mark in cell and j not in excluded and is_number(cell):
                    if not is_grouped(cell):
                        return mark
                    doubtful.setdefault((mark, j), (line, cell))
    rows = (record.cells for record in records() if record.line >= start) if doubtful else ()
    bare = {j for row in rows for j, cell in enumerate(row) if cell.isdecimal() and 9 < float(cell) < 1000}
    for (mark, j), (line, cell) in doubtful.items():
        if mark == "," or delimiter == ";" or j in bare:  # three decimals are common, but not beside a bare 575
            raise ValueError(
                f"{cell!r} in line {line} could be a fraction or have a thousands separator; "
                f"pass --decimal {mark} or --thousands {mark}"
            )
    return "."


def _as_written(cells: np.ndarray, sources: list[str]) -> np.ndarray:
    """A column of labels. R quotes all its text, so beside quoted labels a bare NA is a gap."""
    is_quoted = np.array([f'"{cell}"' in source for cell, source in zip(cells, sources)])
    is_word = np.array([cell.lower() in MISSING for cell in cells])
    return np.where(is_word & ~is_quoted, "", cells) if is_quoted[~is_word].all() else cells


def _table_of_labels(everything: Records, wanted: Sequence[str]) -> Table:
    """Only the `wanted` columns will be used, so the header is the first row to name one, and all is text."""
    records = [record for record in everything() if any(record.cells)]
    top = next((k for k, record in enumerate(records) if set(record.cells) & set(wanted)), 0)
    header, body = (records[top].cells if records else []), records[top + 1 :]
    if not body:
        raise ValueError("it holds no data")
    if len(header) + 1 == mode(len(record.cells) for record in body):  # as write.table leaves it
        header = ["", *header]
    cells = np.array([(record.cells + [""] * len(header))[: len(header)] for record in body], dtype=object)
    sources, lines = [record.source for record in body], np.array([record.line for record in body])
    written = {j: _as_written(column, sources) for j, column in enumerate(cells.T)}
    no_text = text_cells(lines[:0], 0, lines[:0])
    return Table(np.full(cells.shape, np.nan), no_text, lines, header, cells[:, 0].tolist(), written=written)


def parse_records(everything: Records, delimiter: str | None, options: ReadOptions, notes: list[str]) -> Table:
    if options.all_labels:
        return _table_of_labels(everything, options.groups)
    empty, unwanted = set(), set(options.drop_lines)

    def records() -> Iterator[Record]:
        for record in everything():
            if any(record.cells) and record.line not in unwanted:
                yield record
            elif len(record.cells) > 1 and record.line not in unwanted:
                empty.add(record.line)

    rest = records()
    if not (top := next(_blocks(rest, 8), [])):
        raise ValueError("it holds no data")
    _drop_titles(top, notes)
    width = mode(len(record.cells) for record in top[1:] or top)
    ends_empty = not any(record.cells[-1] for record in top[1:] if len(record.cells) == width)
    short_header = len(top[0].cells) == width - 1 and not ends_empty  # as write.table leaves it
    if short_header:
        top[0].cells.insert(0, "")
    used = [j for j in range(width) if any(j < len(cells) and cells[j] for _, cells, *_ in top)] or [0]
    span = slice(used[0], used[-1] + 1)

    def cells_of(record: Record) -> list[str]:
        line, cells, *_ = record
        if len(cells) < width - ends_empty or any(cells[span.stop :]) or any(cells[: span.start]):
            raise ValueError(
                f"line {line} has {len(cells)} fields, but most lines have {width}; "
                f"correct it, or pass --drop-lines {line}"
            )
        return [*cells, ""][span]

    header = cells_of(top[0])
    has_header = (short_header or _has_header(top, span)) if options.header is None else options.header
    if options.header is None and not has_header:
        notes.append("found no header, so the first row is data")
    elif options.header is None and not any(map(is_text, header)):
        notes.append(f"read the numbers in line {top[0].line} as column names")
    if not (top := top[has_header:]):
        raise ValueError("it has a header but no data")
    decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
    names = {*options.exclude, *",".join(options.exclude).split(","), *options.factors} - {""}
    excluded = {j for j, name in enumerate(header, span.start) if name in names}
    decimal = decimal or _decimal_mark(records, top[0].line, excluded, delimiter)
    values, lines, text = bytearray(), array("q"), []
    first: list[str] = []
    labelling = [j for j, name in enumerate(header) if has_header and options.is_label(name)]
    labels, sources = [], []
    for block in _blocks(chain(top, rest)):
        cells = np.array(list(map(cells_of, block)), dtype=object)
        numbers, textual = to_numbers(cells.ravel(), decimal, options.thousands, options.level_words)
        rows, columns = np.nonzero(textual.reshape(cells.shape))
        text.append(text_cells(rows + len(lines), columns, cells[rows, columns]))
        values += numbers.data
        lines.extend(record.line for record in block)
        first.extend(cells[:, 0])
        if labelling:
            labels.append(cells[:, labelling])
            sources += [record.source for record in block]
    if gaps := sorted(line for line in empty if lines[0] < line < lines[-1]):
        notes.append(f"skipped {len(gaps)} row{'s' * (len(gaps) > 1)} of empty cells, the first in line {gaps[0]}")
    quoted = all(record.first_quoted and not record.last_quoted for record in top)
    matrix = np.frombuffer(values).reshape(len(lines), -1)
    written = {
        j: _as_written(np.concatenate([some[:, k] for some in labels]), sources) for k, j in enumerate(labelling)
    }
    return Table(
        matrix, pd.concat(text), np.asarray(lines), header if has_header else None, first, quoted, written=written
    )
