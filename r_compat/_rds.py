"""Writes a path as the object that R's huge returns. It needs no R."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hdglasso import GraphPath, Selection
from hdglasso._base.optional import optional_module
from hdglasso._base.resources import require_memory
from hdglasso._paths.path import subpath

from ._huge import as_huge, sparsity_of


@dataclass
class WithAttributes:
    value: Any
    attributes: dict[str, Any]


def _construct(item: WithAttributes, converter: Any) -> Any:
    if isinstance(item.value, list):
        value = converter.convert_to_r_object(item.value)
    else:
        value = converter.convert_to_r_object(np.ravel(item.value, order="F"))
    value.attributes = converter.convert_to_r_attributes(item.attributes)
    value.info.attributes, value.info.object = True, "class" in item.attributes
    return value


def _matrix(matrix: Any, rows: Any = None, columns: Any = None) -> WithAttributes:
    values = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=float)
    return WithAttributes(values, {"dim": np.array(values.shape, np.int32), "dimnames": [rows, columns]})


def require_room_for_rds(p: int, n_lambdas: int) -> None:
    optional_module("rdata")
    require_memory(48.0 * p * p * n_lambdas, "the dense matrices of an RDS file")


def write_rds(file: Path, path: GraphPath, selection: Selection | None = None) -> None:
    """The lambdas decrease, as huge expects. A selection adds huge.select's fields, with a 1-based index."""
    require_room_for_rds(len(path.labels), len(path))
    order = np.argsort(-path.lambdas, kind="stable")
    ordered, names = subpath(path, order), np.array(list(map(str, path.labels)))
    rows = path.input.rows_behind_s()  # what R would refit
    data, is_covariance = path.input.matrix() if rows is None else rows, rows is None
    fit = as_huge(ordered, data)
    fields: dict[str, Any] = {name: fit[name] for name in fit} | {"cov.input": is_covariance}
    fields["data"] = _matrix(data, names if is_covariance else None, names)
    for name in {"path", "beta", "icov"} & set(fields):
        fields[name] = [_matrix(matrix, names, names) for matrix in fields[name]]
    if "df" in fields:
        fields["df"] = fields["df"].astype(float)
    if selection is not None:
        best = selection.best
        fields |= {"criterion": selection.criterion, "refit": _matrix(best.adjacency, names, names)}
        fields |= {"opt.lambda": best.lam, "opt.sparsity": sparsity_of(best)}
        if selection.index is not None:
            fields["opt.index"] = np.array([order.tolist().index(selection.index) + 1], np.int32)
    huge = WithAttributes(list(fields.values()), {"names": np.array(list(fields)), "class": "huge"})
    optional_module("rdata").write_rds(file, huge, constructor_dict={WithAttributes: _construct})
