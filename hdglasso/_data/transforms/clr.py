"""Centred log-ratios of counts: the log of each count plus 1, less the mean of those in its row."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.errors import option
from hdglasso._data.cleaning import is_fraction
from hdglasso._data.lineages import describe_nested_ranks
from hdglasso._data.tables import Labels, labels_at, name_columns
from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.depth_response import DepthResponse, depth_response

PERCENT = 100.5  # rows of fractions that sum to no more are shares, and not counts
MOST_RANKS = 8  # from kingdom to strain; shares that are listed at each of them sum to so many wholes
EVEN_DEPTH = 0.95  # rows sum to about the same if the median sum is over this share of the largest

KURTZ_2015 = Citation(
    short="Kurtz et al., 2015",
    full="Kurtz et al. (2015). Sparse and compositionally robust inference of microbial ecological networks. "
    "PLoS Computational Biology 11.",
)


def _name_samples(rows: Any, row_names: Any) -> str:
    names = None if row_names is None else row_names.tolist()
    return name_columns(rows, names).replace("column", "sample", 1)


def _reject_gaps_and_negatives(block: np.ndarray, first_row: int, labels: Labels | None, row_names: Any) -> None:
    if (gaps := np.flatnonzero(np.isnan(block).any(axis=0))).size:
        raise ValueError(
            f"log-ratios need whole rows, but data has missing values in {name_columns(gaps, labels)}; "
            f"pass {option('missing', 'complete')}"
        )
    if (block < 0).any():
        row, column = np.argwhere(block < 0)[0]
        where = f"{name_columns([column], labels)} of {_name_samples([first_row + row], row_names)}"
        raise ValueError(f"log-ratios need counts, but data has the negative value {block[row, column]:g} in {where}")


def are_shares(depths: np.ndarray, largest: float) -> bool:
    """Whether fractions with these sums by row are parts of a whole, perhaps listed at several ranks."""
    if depths.max() <= PERCENT:
        return True
    is_level = np.median(depths) > EVEN_DEPTH * depths.max()
    return bool(is_level and largest <= PERCENT and depths.max() <= MOST_RANKS * PERCENT)


def check_counts(blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any, *, takes_shares: bool) -> None:
    """Refuse gaps, negative values, nested ranks and empty samples; and relative abundances, unless `takes_shares`."""
    depths: list[float] = []  # the sum of each row
    totals: Any = 0  # the sum of each column
    largest = 0.0
    has_fractions = False
    for block in blocks:
        _reject_gaps_and_negatives(block, len(depths), labels, row_names)
        depths += block.sum(axis=1).tolist()
        totals = totals + block.sum(axis=0)
        largest = max(largest, block.max())
        has_fractions = has_fractions or bool(is_fraction(block).any())
    faults = []
    if (nested := describe_nested_ranks(labels, totals)) is not None:
        faults.append("; ".join(nested))
    if has_fractions and not takes_shares and are_shares(np.array(depths), largest):
        faults.append(
            "data looks like relative abundances, which the 1 that clr adds to each count would drown; "
            f"use the counts, or pass {option('transform', 'mclr')}"
        )
    if faults:
        raise ValueError(". Also, ".join(faults))
    if (empty := np.flatnonzero(np.array(depths) == 0)).size:
        names = None if row_names is None else row_names.tolist()
        remedy = advice.get().drop_empty_samples(labels_at(empty, names))
        raise ValueError(
            f"data is all zeros in {_name_samples(empty, row_names)}, which therefore has no log-ratios "
            f"(a filter can empty a sample that has only rare taxa); {remedy}"
        )


def columns_by_block(blocks: np.ndarray | None) -> list[Any]:
    """The columns of each table that has log-ratios of its own."""
    return [slice(None)] if blocks is None else [np.flatnonzero(blocks == k) for k in range(blocks.max() + 1)]


def counts_with_logs(logs: np.ndarray) -> np.ndarray:
    """Counts, though no whole ones, whose centred log-ratios are those of these logs."""
    return np.expm1(logs - logs.min())


def describe_blocks(settings: dict[str, Any]) -> str:
    blocks = settings.get("blocks")
    return "" if blocks is None else f" within each of {blocks.max() + 1} tables"


@dataclass(frozen=True, eq=False)
class Clr(Transform):
    name = "clr"
    keeps_units = False
    is_log_ratio = True
    column_kind = "count"

    blocks: np.ndarray | None = None  # each column's table, numbered from 0
    evens_depth: bool = False  # whether each taxon loses its own response to the depth, in place of the mean log

    @classmethod
    def check(cls, blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any) -> None:
        check_counts(blocks, labels, row_names, takes_shares=False)

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        within = describe_blocks(settings)
        evened = " and removing each taxon's expected response to depth" if settings.get("evens_depth") else ""
        return f"correlations of centred log-ratios{within} {cite(KURTZ_2015)}, after adding 1 to each count{evened}"

    @cached_property
    def _responses(self) -> list[DepthResponse]:
        return [
            depth_response((rows[:, own] for rows in self.train_blocks()), self.weights)
            for own in columns_by_block(self.blocks)
        ]

    def apply(self, rows: np.ndarray) -> np.ndarray:
        logs = np.log1p(rows)
        for k, own in enumerate(columns_by_block(self.blocks)):
            if self.evens_depth:
                logs[:, own] -= self._responses[k].at(logs[:, own].mean(axis=1))
            logs[:, own] -= logs[:, own].mean(axis=1, keepdims=True)
        return logs
