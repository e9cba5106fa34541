"""Brings a record of format version 1 to the present schema, as it is read.

The records that it refers to have been read already, and so are objects of today's classes.
"""

from collections.abc import Callable
from typing import Any

from hdglasso._base.compressed import Compressed, check_compressed
from hdglasso._base.schema import build
from hdglasso._data.design import SIMPLE
from hdglasso._graph.graph import Graph

Fields = dict[str, Any]
Upgrade = Callable[[str, Fields], tuple[str, Fields]]

# What holds the fitted matrix of each kind of estimate.
MATRIX_FIELDS = {"precision": "matrix", "latent": "matrix", "regression": "coefficients"}
MATRIX_FIELDS |= {"tiger": "coefficients", "ising": "coefficients"}
# What version 1 did not record.
UNRECORDED: dict[str, Fields] = {
    "variables": {"columns": None},
    "preparation": {"columns": None},
    "joint": {"weighting": None},
}


def _graph(matrix: Compressed | None) -> Graph | None:
    if matrix is None:
        return None
    check_compressed(matrix)
    return Graph.of_symmetric(matrix)


def _estimate(kind: str, fields: Fields) -> tuple[str, Fields]:
    fields["variable_info"] = fields.pop("variables")
    fields["is_in_data_units"] = fields.pop("in_data_units")
    fields["stability"] = _graph(fields.pop("stability", None))
    fields["parts"] = dict(zip(fields.pop("groups", ()), fields.pop("parts", ()), strict=True))
    fields.setdefault("attributes", {})
    fields["statistics"] = None
    fields["explained"] = None
    matrix = fields.pop("matrix")
    if kind == "estimate":
        return "graph estimate", fields | {"fitted_graph": _graph(matrix)}
    if kind == "joint estimate":  # its matrix was the mean graph, which the groups' own imply
        return kind, fields
    if kind == "latent estimate":
        fields["raw_loadings"] = fields.pop("loadings")
    if kind == "ising estimate":
        fields["covariate_coef"] = None
        fields["prevalences"] = None
    return kind, fields | {MATRIX_FIELDS[kind.removesuffix(" estimate")]: matrix}


def _input(kind: str, old: Fields) -> tuple[str, Fields]:
    """One record served every source of data, with null in the fields of the others."""
    common = {name: old[name] for name in ("labels", "n_samples", "preparation")}
    names = old.get("group_names")
    if old["cov"] is not None and names:
        return "grouped covariances", common | {"names": names, "parts": list(old["parts"])}
    if old["cov"] is not None:
        return "covariance", common | {"cov": old["cov"]}
    common |= {"kept": old["kept"], "design": SIMPLE}
    if kind == "withheld input":
        return "withheld rows", common | {"n_variables": old["n_variables"], "inflation": 1.0}
    fields = common | {"data": old["data"]}
    if not names:
        return "dense rows", fields
    groups = {"names": names, "numbers": old["groups"], "column": None}
    return "grouped rows", common | groups | {"pooled": build("dense rows", fields)}


def _glasso(kind: str, fields: Fields) -> tuple[str, Fields]:
    """Its start only sped up the first solve."""
    kept = {name: fields[name] for name in ("weights", "penalize_diagonal", "tol", "max_iter")}
    return kind, kept | {"scores_s_as_it_is": fields["takes_s_at_its_word"]}


def _problem(kind: str, fields: Fields) -> tuple[str, Fields]:
    summary = fields.pop("summary")
    n_samples = fields.pop("n_samples")
    fields["input"] = fields.pop("given")
    fields["sample"] = None
    if summary is not None:
        fields["sample"] = build("sample covariance", {"information": 1.0} | summary | {"n_samples": n_samples})
    return kind, fields


def _selection(kind: str, fields: Fields) -> tuple[str, Fields]:
    findings = fields.pop("details")
    if findings.pop("frequencies", None) is not None:  # each estimate of the path has its own
        kind = "stars selection"
    noise_edges = fields.pop("found")["noise_edges"]
    # Only a refit made `best` another record than the one at its index. A choice off the path leaves no such sign.
    index = fields["index"]
    refit = isinstance(index, int) and fields["best"] is not fields["path"][index]
    return kind, fields | {"findings": findings, "noise_edges": noise_edges, "options": None, "refit": refit}


UPGRADES: dict[str, Upgrade] = {
    **dict.fromkeys(["estimate", "joint estimate", *(f"{kind} estimate" for kind in MATRIX_FIELDS)], _estimate),
    **dict.fromkeys(["input", "withheld input"], _input),
    **dict.fromkeys(["glasso", "screened glasso"], _glasso),
    **dict.fromkeys(["selection", "nodewise selection"], _selection),
    "problem": _problem,
}


def upgrade_record(kind: str, fields: Fields) -> tuple[str, Fields]:
    """The record's name and fields in the present schema."""
    if kind in UPGRADES:
        return UPGRADES[kind](kind, fields)
    return kind, fields | UNRECORDED.get(kind, {})
