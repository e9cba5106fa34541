"""Which columns name the rows, and which variables stay."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from hdglasso._core import ID_NAME, counts_up, distinct_integers, last_rank
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.table import Table, spelled_option

# What R, readr and pandas call the row names when they read them back as data. The second kind may be a variable too.
LEFTOVER_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|row\.?names?")
REREAD_NAME = re.compile(r"X(\.\d+)?|index|level_\d")
SAMPLE_NAME = re.compile(r"#?sample[ _-]?(id|name)", re.IGNORECASE)  # as QIIME and Qiita head their samples
FORMATTED_NUMBER = re.compile(r"(?!\d+\.\d\d?\.\d+$)[-+−(]?[$€£¥]? ?\d[\d,.'\s]*[%€)]?")  # but no date like 1.2.2024


def _names_rows(table: Table, j: int, options: ReadOptions) -> bool:
    name, values = table.header[j] if table.header else "?", table.values[:, j]
    if LEFTOVER_NAME.fullmatch(name):
        return True
    if (
        j == 0
        and (ID_NAME.fullmatch(name) or SAMPLE_NAME.fullmatch(name))
        and len(set(table.first_column)) == len(values) > 2
    ):
        return True  # ids are text, even where they look like fractions or are too long for a float
    words = table.text["cell"][table.text["column"] == j]
    if sum(not FORMATTED_NUMBER.fullmatch(word) for word in words) > 0.9 * len(values):
        return words.is_unique or bool(options.transpose and j == 0)
    if not distinct_integers(values):
        return False
    if ID_NAME.fullmatch(name) or (counts_up(values) and len(values) > 4) or (table.first_is_quoted and j == 0):
        return True
    if j > 0:
        return bool(REREAD_NAME.fullmatch(name))
    alone = not any(map(distinct_integers, table.values.T[1:50]))
    if REREAD_NAME.fullmatch(name) or (alone and options.transpose and table.header and not table.row_names):
        raise ValueError(f"the first column, {name!r}, could be row names or data; pass --row-names or --no-row-names")
    return False


def split_off_row_names(table: Table, options: ReadOptions, notes: list[str]) -> tuple[int, list[str] | None]:
    """How many leading columns name the rows, and the names. An option that was given settles it at one or none."""
    if options.row_names is not None:
        return (1, table.first_column) if options.row_names else (0, table.row_names)
    count, names = 0, table.row_names
    for j in range(table.values.shape[1] - 1 if table.header else int(table.values.shape[1] > 1)):
        name = table.header[j] if table.header else None
        if name in (*options.exclude, *options.factors) or not _names_rows(table, j, options):
            break
        words = table.text["cell"][table.text["column"] == j]
        count, names = j + 1, table.first_column if j == 0 else names
        if j > 0 and len(words) == len(table.values) and not np.isnan(table.values[:, 0]).any():
            names = words.tolist()  # text says more than the row numbers before it
        if name != "" or not (len(words) == len(table.values) or distinct_integers(table.values[:, j])):
            notes.append(f"read column {repr(name) if name else count} as row names")
    return count, names


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def _listed_names(given: Sequence[str], known: Collection[str]) -> set[str]:
    """A name with commas that is not in the file is read as a list."""
    return {part for name in given for part in ([name] if name in known else name.split(","))}


def excluded_names(exclude: Sequence[str], known: set[str], samples: Collection[str] = ()) -> set[str]:
    unwanted = _listed_names(exclude, known)
    if unknown := sorted(unwanted - known):
        remedy = (
            f"; for a sample, pass {spelled_option('--drop-samples', unknown[:1])}" if unknown[0] in samples else ""
        )
        raise ValueError(f"--exclude names {unknown[0]!r}, which is not one of its variables{remedy}")
    return unwanted


def kept_samples(names: list[str], options: ReadOptions, notes: list[str]) -> np.ndarray:
    """The positions of those that --drop-samples leaves."""
    if not options.drop_samples:
        return np.arange(len(names))
    known = set(names)
    unwanted = _listed_names(options.drop_samples, known)
    if unknown := sorted(unwanted - known):
        raise ValueError(f"--drop-samples names {unknown[0]!r}, which is not one of its samples, such as {names[0]!r}")
    kept = np.flatnonzero([name not in unwanted for name in names])
    if not kept.size:
        raise ValueError("no sample is left")
    notes.append(f"left out the {len(names) - len(kept):,} of {len(names):,} samples that --drop-samples names")
    return kept


def named_variables(given: Sequence[str], names: list[str], option: str) -> list[str]:
    """Each is a name, a list with commas, or a run FIRST:LAST in the file's order."""
    position, found = {name: j for j, name in enumerate(names)}, []
    for part in (part.strip() for item in given for part in ([item] if item in position else item.split(","))):
        ends = [part] if part in position else part.split(":", 1)
        if unknown := [end for end in ends if end not in position]:
            raise ValueError(f"{option} names {unknown[0]!r}, which is not one of its variables")
        first, last = sorted((position[ends[0]], position[ends[-1]]))
        found += names[first : last + 1]
    return found


def chosen_variables(
    names: list[str],
    options: ReadOptions,
    left_out: set[str],
    samples: Collection[str] = (),
    others: Collection[str] = (),
) -> list[int]:
    """The positions of those that the options leave. --exclude may also name the `others`."""
    unwanted = left_out | excluded_names(options.exclude, {*names, *others}, samples)
    if options.variables:
        unwanted |= set(names) - set(named_variables(options.variables, names, "--variables"))
    if options.taxon_rank is not None:
        if not any(last_rank(name) == options.taxon_rank for name in names):
            raise ValueError(f"no variable has a lineage that ends with the {options.taxon_rank}")
        unwanted |= {name for name in names if last_rank(name) != options.taxon_rank}
    kept = [j for j, name in enumerate(names) if name not in unwanted]
    if nameless := [j + 1 for j in kept if not names[j]]:
        raise ValueError(
            f"variable number {nameless[0]} has no name; "
            "use --skip-rows if the names are on a later line, or else pass --exclude ''"
        )
    if repeated := [name for name, count in Counter(names[j] for j in kept).items() if count > 1]:
        raise ValueError(f"it has duplicate variable names: {', '.join(map(repr, repeated[:10]))}; rename or --exclude")
    if not kept:
        raise ValueError("no variable is left")
    return kept
