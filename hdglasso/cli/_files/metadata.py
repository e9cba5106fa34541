"""A file with a row for each sample, from which groups and subjects can come."""

from collections.abc import Sequence

import numpy as np

from hdglasso._core import UNNAMED_INDEX
from hdglasso.cli._files.factors import Labels, labels_in_table
from hdglasso.cli._files.table import Table, spelled_option


def _names_of_samples(table: Table, samples: Sequence[str]) -> list[str]:
    """The file's row names or its column, whichever names the most of the samples."""
    header = table.header or [""] * table.values.shape[1]
    candidates = [("", table.row_names or []), *((header[j], cells.tolist()) for j, cells in table.written.items())]
    known = set(samples)
    counts = [len(known.intersection(names)) for _, names in candidates]
    best = [candidate for candidate, count in zip(candidates, counts) if count == max(counts)]
    # Row numbers, which have no title, match samples that are numbered as well as their ids do.
    best = [(title, names) for title, names in best if not UNNAMED_INDEX.fullmatch(title)] or best
    first_title, first_names = best[0]
    for title, names in best[1:]:
        if max(counts) and names != first_names:
            raise ValueError(f"both {first_title!r} and {title!r} could name the samples; remove the one that does not")
    return first_names


def labels_of_samples(table: Table, samples: Sequence[str], wanted: Sequence[str]) -> dict[str, Labels]:
    """The `wanted` columns that it has, in the order of the samples."""
    names, known = _names_of_samples(table, samples), set(samples)
    row_of: dict[str, int] = {}
    for row, name in enumerate(names):
        if name in known and row_of.setdefault(name, row) != row:
            raise ValueError(f"it lists the sample {name!r} twice")
    if not row_of:
        raise ValueError(f"it names none of the samples, such as {samples[0]!r}")
    if absent := [name for name in dict.fromkeys(samples) if name not in row_of]:
        raise ValueError(
            f"it lacks {len(absent):,} of the samples, such as {absent[0]!r}; "
            f"add them, or pass {spelled_option('--drop-samples', absent)}"
        )
    rows = np.array([row_of[name] for name in samples])
    found = {name: labels_in_table(table, name) for name in wanted}
    return {name: labels.of_rows(rows) for name, labels in found.items() if labels is not None}
