"""Centred log-ratios of counts: the log of each count plus 1, less the mean of those in its row."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hdglasso._base.errors import option
from hdglasso._data.tables import Labels, name_columns
from hdglasso._data.transforms.base import Transform

PERCENT = 100.5  # rows of fractions that sum to no more are shares, and not counts


def check_counts(blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any) -> bool:
    """Returns whether they look like shares of a whole."""
    totals, has_fractions = list[np.ndarray](), False

    def samples(rows: Any) -> str:
        return name_columns(rows, None if row_names is None else row_names.tolist()).replace("column", "sample", 1)

    for block in blocks:
        if (gaps := np.flatnonzero(np.isnan(block).any(axis=0))).size:
            raise ValueError(
                f"log-ratios need whole rows, but data has missing values in {name_columns(gaps, labels)}; "
                f"pass {option('missing', 'complete')}"
            )
        if (block < 0).any():
            row, column = np.argwhere(block < 0)[0]
            where = f"{name_columns([column], labels)} of {samples([row + sum(map(len, totals))])}"
            raise ValueError(
                f"log-ratios need counts, but data has the negative value {block[row, column]:g} in {where}"
            )
        totals.append(block.sum(axis=1))
        has_fractions = has_fractions or bool((block % 1).any())
    if (empty := np.flatnonzero(np.concatenate(totals) == 0)).size:
        raise ValueError(
            f"data is all zeros in {samples(empty)}, which therefore has no log-ratios; leave it out. "
            "A filter can empty a sample that has only rare taxa"
        )
    return has_fractions and np.concatenate(totals).max() <= PERCENT


class Clr(Transform):
    name, keeps_units = "clr", False

    @classmethod
    def check(cls, blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any) -> None:
        if check_counts(blocks, labels, row_names):
            raise ValueError(
                "data looks like relative abundances, which the 1 that clr adds to each count would drown; "
                f"pass the counts, or {option('transform', 'mclr')}"
            )

    def apply(self, rows: np.ndarray) -> np.ndarray:
        logs = np.log1p(rows)
        logs -= logs.mean(axis=1, keepdims=True)
        return logs
