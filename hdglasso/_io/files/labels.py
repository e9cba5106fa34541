"""Which columns name the rows, and which variables stay."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from hdglasso._data.identifiers import ID_NAME, counts_up, distinct_integers
from hdglasso._data.lineages import last_rank
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.table import Table, spelled_option

# What R, readr and pandas call the row names when they read them back as data. The second kind may be a variable too.
LEFTOVER_NAME = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|row\.?names?")
REREAD_NAME = re.compile(r"X(\.\d+)?|index|level_\d")
SAMPLE_NAME = re.compile(r"#?sample[ _-]?(id|name)", re.IGNORECASE)  # as QIIME and Qiita head their samples
FORMATTED_NUMBER = re.compile(r"(?!\d+\.\d\d?\.\d+$)[-+−(]?[$€£¥]? ?\d[\d,.'\s]*[%€)]?")  # but no date like 1.2.2024

MOSTLY_WORDS = 0.9  # a column with words in a larger share of its rows is text, and not numbers with a few faults
FEWEST_IDS = 3  # fewer rows differ from each other by chance
FEWEST_ROW_NUMBERS = 5  # fewer values count up by chance
PROBED_COLUMNS = 50  # in which other distinct integers are looked for; more take longer on a wide file


def _names_rows(table: Table, j: int, options: ReadOptions) -> bool:
    """Whether column j holds row names. Raises a ValueError if it is the first, and could as well be data."""
    name = table.header[j] if table.header else "?"
    values = table.values[:, j]
    is_first = j == 0
    if LEFTOVER_NAME.fullmatch(name):
        return True

    # Ids are text, even where they look like fractions or are too long for a float.
    is_called_id = ID_NAME.fullmatch(name) or SAMPLE_NAME.fullmatch(name)
    if is_first and is_called_id and len(values) >= FEWEST_IDS and len(set(table.first_column)) == len(values):
        return True

    words = table.words_in(j)
    n_words = sum(not FORMATTED_NUMBER.fullmatch(word) for word in words)
    if n_words > MOSTLY_WORDS * len(values):
        return words.is_unique or bool(options.transpose and is_first)

    # What is left is numbers. They name the rows only if they are distinct integers, and something else points to it.
    if not distinct_integers(values):
        return False
    are_row_numbers = counts_up(values) and len(values) >= FEWEST_ROW_NUMBERS
    if ID_NAME.fullmatch(name) or are_row_numbers or (is_first and table.first_is_quoted):
        return True
    if not is_first:
        return bool(REREAD_NAME.fullmatch(name))
    is_alone = not any(map(distinct_integers, table.values.T[1:PROBED_COLUMNS]))
    may_name_variables = is_alone and options.transpose and table.header and not table.row_names
    if REREAD_NAME.fullmatch(name) or may_name_variables:
        raise ValueError(f"the first column, {name!r}, could be row names or data; pass --row-names or --no-row-names")
    return False


def split_off_row_names(table: Table, options: ReadOptions, notes: list[str]) -> tuple[int, list[str] | None]:
    """How many leading columns name the rows, and the names. An option that was given settles it at one or none."""
    if options.row_names:
        return 1, table.first_column
    if options.row_names is not None:
        return 0, table.row_names
    n_rows, n_columns = table.values.shape
    n_candidates = n_columns - 1  # one must be left as data
    if not table.header:
        n_candidates = min(n_candidates, 1)
    count = 0
    names = table.row_names
    for j in range(n_candidates):
        name = table.header[j] if table.header else None
        if name in (*options.exclude, *options.factors) or not _names_rows(table, j, options):
            break
        count = j + 1
        words = table.words_in(j)
        is_all_text = len(words) == n_rows
        if j == 0:
            names = table.first_column
        elif is_all_text and not np.isnan(table.values[:, 0]).any():
            names = words.tolist()  # text says more than the row numbers before it
        is_obvious = name == "" and (is_all_text or distinct_integers(table.values[:, j]))
        if not is_obvious:
            notes.append(f"read column {repr(name) if name else count} as row names")
    return count, names


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def _listed_names(given: Sequence[str], known: Collection[str]) -> set[str]:
    """The names that an option gives. One with commas that is not in the file is read as a list."""
    names = set()
    for name in given:
        if name in known:
            names.add(name)
        else:
            names.update(name.split(","))
    return names


def excluded_names(exclude: Sequence[str], known: set[str], samples: Collection[str] = ()) -> set[str]:
    """The names that --exclude gives, all of which must be `known`. The `samples` serve to explain a mistake."""
    unwanted = _listed_names(exclude, known)
    if unknown := sorted(unwanted - known):
        remedy = ""
        if unknown[0] in samples:
            remedy = f"; for a sample, pass {spelled_option('--drop-samples', unknown[:1])}"
        raise ValueError(f"--exclude names {unknown[0]!r}, which is not one of its variables{remedy}")
    return unwanted


def kept_samples(names: list[str], options: ReadOptions, notes: list[str]) -> np.ndarray:
    """The positions of the samples that --drop-samples leaves."""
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
    """The variables that an option names. Each item is a name, a list with commas, or a run FIRST:LAST."""
    position = {name: j for j, name in enumerate(names)}
    found = []
    for item in given:
        # A variable's own name wins, even if it has a comma or a colon in it.
        parts = [item] if item in position else item.split(",")
        for part in map(str.strip, parts):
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
    """The positions of the variables that the options leave, less those `left_out`.

    --exclude may also name the `others`. The `samples` serve to explain a mistake.
    """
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
    counts = Counter(names[j] for j in kept)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"it has duplicate variable names: {', '.join(map(repr, repeated[:10]))}; rename or --exclude")
    if not kept:
        raise ValueError("no variable is left")
    return kept
