"""A file with a row for each sample, from which groups and subjects can come."""

from collections.abc import Sequence

import numpy as np

from hdglasso._data.frames import UNNAMED_INDEX
from hdglasso._io.files.factors import Labels, labels_in_table
from hdglasso._io.files.table import Table, spelled_option


def _names_of_samples(table: Table, samples: Sequence[str]) -> list[str]:
    """The file's row names or its column, whichever names the most of the samples."""
    header = table.header or [""] * table.values.shape[1]
    candidates = [("", table.row_names or [])]  # each with its title
    candidates += [(header[j], cells.tolist()) for j, cells in table.written.items()]
    known = set(samples)
    counts = [len(known.intersection(names)) for _, names in candidates]
    most = max(counts)
    best = [candidate for candidate, count in zip(candidates, counts) if count == most]
    # Row numbers, which have no title, match samples that are numbered as well as their ids do.
    titled = [(title, names) for title, names in best if not UNNAMED_INDEX.fullmatch(title)]
    best = titled or best
    first_title, first_names = best[0]
    for title, names in best[1:]:
        if most > 0 and names != first_names:
            raise ValueError(f"both {first_title!r} and {title!r} could name the samples; remove the one that does not")
    return first_names


def labels_of_samples(table: Table, samples: Sequence[str], wanted: Sequence[str]) -> dict[str, Labels]:
    """Those of the `wanted` columns that the metadata have, with their rows in the order of the samples."""
    known = set(samples)
    row_of: dict[str, int] = {}
    for row, name in enumerate(_names_of_samples(table, samples)):
        if name in row_of:
            raise ValueError(f"it lists the sample {name!r} twice")
        if name in known:
            row_of[name] = row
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
