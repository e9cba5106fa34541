"""R users may name variables by their positions from 1. Python gets their labels."""

from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._data.containers import LabelledMatrix

from .values import BY_PAIR, COLOURS, NamedList

LIST_VARIABLES = ("reverse", "select", "labels")
LIST_MEMBERS = ("node_groups", "communities", COLOURS)


def _labels_in(first: Any) -> list[Any]:
    """Those of a result's variables, or of all the columns of a table."""
    if isinstance(first, dict | list):  # the tables of groups
        first = next(iter(first.values() if isinstance(first, dict) else first), None)
    if hasattr(first, "columns"):
        return list(first.columns)
    for holder in ("best", "table"):
        first = getattr(first, holder, first)
    return list(getattr(first, "labels", []))


def _by_label(name: str, variables: Any, labels: list[Any]) -> Any:
    """Names and positions as a list of labels. Flags stay as they are."""
    positions = np.atleast_1d(variables)
    if positions.dtype.kind not in "if":
        return positions.tolist() if positions.dtype.kind == "U" else variables
    if (wrong := positions[~np.isin(positions, range(1, len(labels) + 1))]).size:
        raise ValueError(f"{name} holds {wrong[0]:g}, but the variables run from 1 to {len(labels)}")
    return np.array(labels, object)[positions.astype(int) - 1].tolist()


def _pairs(zeros: Any, labels: list[Any]) -> Any:
    """A mask stays as it is."""
    shape = np.shape(zeros)
    if zeros is None or sparse.issparse(zeros) or (len(shape) == 2 and shape[0] == shape[1] > 2):
        return zeros
    if np.asarray(zeros).dtype.kind == "b":
        return zeros
    if shape[-1:] != (2,):
        raise ValueError("zeros must be a matrix with two columns and a row for each pair, or a logical mask")
    return [tuple(_by_label("zeros", pair, labels)) for pair in np.reshape(zeros, (-1, 2)).tolist()]


def _in_order(name: str, matrix: LabelledMatrix, labels: list[Any]) -> Any:
    """Python matches a sparse matrix by position."""
    own = list(matrix.labels)
    is_own = set(own)
    if [label for label in labels if label in is_own] != own:
        raise ValueError(f"{name} is sparse, so its names must be those of the variables, in their order")
    return matrix.values


def name_variables(arguments: dict[str, Any], first: Any) -> None:
    """`first` is the data or the result that the call is about."""
    labels = _labels_in(arguments.get("cov") if first is None else first)
    for name, value in arguments.items():
        if name in BY_PAIR and isinstance(value, LabelledMatrix):
            arguments[name] = _in_order(name, value, labels)
        elif name == "zeros":
            arguments[name] = _pairs(value, labels)
        elif name in LIST_VARIABLES and value is not None:
            arguments[name] = _by_label(name, value, labels)
        elif name in LIST_MEMBERS and isinstance(value, NamedList):
            arguments[name] = {group: _by_label(name, members, labels) for group, members in value.items()}
