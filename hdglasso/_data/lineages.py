"""Taxonomic lineages, such as ``k__Bacteria; p__Firmicutes``."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._data.tables import name_columns

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species")
PREFIXES = {"sk": "domain", "d": "domain", **{rank[0]: rank for rank in RANKS}, "t": "strain"}
PREFIXES |= {f"d_{depth}": rank for depth, rank in enumerate(RANKS)}  # SILVA's
PREFIXED = re.compile(r"([A-Za-z]{1,2}|[Dd]_\d+)__(.*)", re.DOTALL)
LAST_STEP = re.compile(r"\s*[;|][^;|]*$")
ROOTS = ("root", "cellular organisms")
ROUNDING = 0.01  # by which a parent's total may differ from that of its children
LEAST_EXACT_SHARE = 0.25  # of the parents; the others may have lost children to a filter


def ranks_of(lineage: Any) -> dict[str, str | None]:
    """The name at each rank, from text or from a list. Prefixes tell the ranks; without any, positions do."""
    parts = re.split("[;|]", lineage) if isinstance(lineage, str) else lineage
    if not np.iterable(parts):  # such as NaN, for a taxon without a lineage
        return {}
    parts = [str(part).strip() for part in parts]
    prefixed = [found.groups() for found in map(PREFIXED.fullmatch, parts) if found]
    if prefixed:
        return {PREFIXES[prefix.lower()]: name or None for prefix, name in prefixed if prefix.lower() in PREFIXES}
    names = [part.removeprefix("__") or None for part in parts if part.lower() not in ROOTS]
    return dict(zip(RANKS, names))


def last_rank(lineage: Hashable) -> str | None:
    """The rank at which a lineage ends, such as "genus", or None if it names no rank."""
    return next(reversed(ranks_of(str(lineage))), None)


def describe_nested_ranks(labels: Sequence[Hashable] | None, totals: np.ndarray) -> tuple[str, str] | None:
    """A finding and its remedy, if some columns are sums of others that continue their lineages."""
    position = {label: j for j, label in enumerate(labels or ()) if isinstance(label, str)}
    of_children: dict[int, float] = {}  # the sum of its children's totals, by the position of each parent
    for label, j in position.items():
        parent = position.get(LAST_STEP.sub("", label), j)
        if parent != j:
            of_children[parent] = of_children.get(parent, 0) + totals[j]
    parents = sorted(of_children)
    is_exact = [abs(totals[j] - of_children[j]) < ROUNDING * totals[j] for j in parents]
    if labels is None or not parents or np.mean(is_exact) < LEAST_EXACT_SHARE:
        return None
    finest = [last_rank(label) for label, j in position.items() if j not in of_children]
    rank: str | None = "species"
    if rank not in map(last_rank, position):
        rank = max(finest, key=finest.count)
    finding = f"data has nested ranks: {name_columns(parents, list(labels))} sum up taxa that it holds too"
    return finding, advice.get().keep_one_rank(rank, [labels[j] for j in parents])
