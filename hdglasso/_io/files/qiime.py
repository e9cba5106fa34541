"""QIIME 2's artifacts, and the lineages that come with tables of taxa."""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from hdglasso._data.lineages import RANKS, ranks_of
from hdglasso._io.files.limits import drain

CORNERS = ("#otu id", "#otuid", "otu id", "#feature id", "feature id", "feature-id", "featureid")
LINEAGE_COLUMNS = ("taxonomy", "consensus lineage", "consensuslineage")


def taxonomy_table(lineages: Iterable[Any], labels: Any) -> pd.DataFrame:
    """A column for each rank, from lists or from text like ``k__Bacteria; p__Firmicutes``."""
    table = pd.DataFrame(map(ranks_of, lineages), index=labels, columns=["domain", *RANKS, "strain"], dtype=object)
    if table["kingdom"].isna().all():  # for bacteria, one name serves as both
        table["kingdom"] = table.pop("domain")
    return table.dropna(axis=1, how="all")


def payload_of_artifact(path: Path, ending: str, wanted: str) -> bytes:
    """The one data file with this ending, in a qza file. `wanted` says what such an artifact holds."""
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        payloads = [name for name in names if re.fullmatch(rf"[^/]+/data/[^/]+{re.escape(ending)}", name)]
        if len(payloads) == 1:
            return drain(archive.open(payloads[0]))
        held = "something else"
        described = [name for name in names if re.fullmatch(r"[^/]+/metadata\.yaml", name)]
        if described:
            kind = re.search(rb"type: *(\S+)", drain(archive.open(described[0])))
            if kind:
                held = kind[1].decode(errors="replace")
    raise ValueError(f"it is a QIIME 2 artifact of {held}, and not of {wanted}")
