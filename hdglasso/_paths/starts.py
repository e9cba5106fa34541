"""An earlier fit as the start of the graphical lasso."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hdglasso._base.compressed import Compressed, compress, expand, scale_entries
from hdglasso._base.linalg import symmetric_inverse
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import name_columns
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath

Start = tuple[Compressed | None, np.ndarray | None]  # a precision matrix, and its inverse

LEAST_DEGREE = 8  # a sparser graph is found anew sooner than its precision is inverted
MOST_VARIABLES_PER_NEIGHBOR = 150  # among many variables, the inverse costs more, so the graph must be denser


def check_start(start: Any, given: Input) -> Sequence[Estimate]:
    if start is None:
        return ()
    if not isinstance(start, Estimate | GraphPath):
        raise TypeError(f"start must be an Estimate or a GraphPath, not {type(start).__name__}")
    estimates = [start] if isinstance(start, Estimate) else start
    if not estimates:
        return ()
    first = estimates[0]
    first.require_precision("start")
    if first.n_variables != given.p:
        raise ValueError(f"start has {first.n_variables} variables, but the data have {given.p}")
    if first.variable_info.labels is not None and given.labels is not None:
        known = set(first.labels)
        if absent := [j for j, label in enumerate(given.labels) if label not in known]:
            raise ValueError(f"start lacks {name_columns(absent, given.labels)}")
    return estimates


def start_for(earlier: Estimate, sample: SampleCovariance) -> Start:
    """An earlier fit in the order of the sample's variables; or nothing, where a cold start is as quick."""
    precision = expand(earlier.require_precision("start")).sorted_indices()
    degree = precision.nnz / sample.p - 1
    least_degree = max(min(LEAST_DEGREE, sample.p / 4), sample.p / MOST_VARIABLES_PER_NEIGHBOR)
    if sample.screen.matrix is None or degree < least_degree:
        return None, None
    labels = earlier.variable_info.labels
    if labels is not None and sample.labels is not None and labels != sample.labels:
        position = {label: j for j, label in enumerate(labels)}
        order = [position[label] for label in sample.labels]
        precision = precision[:, order][order]
    try:
        return compress(precision), np.ascontiguousarray(symmetric_inverse(precision.toarray()))
    except np.linalg.LinAlgError:
        return None, None


def in_fitted_units(precision: Compressed | None, w: np.ndarray | None, variances: np.ndarray) -> Start:
    """The fitted variances are known in advance, so a start in other units can be brought to them."""
    if precision is None or w is None or not (w.diagonal() > 0).all() or not variances.all():
        return precision, w
    factor = np.sqrt(variances) / np.sqrt(w.diagonal())
    return compress(scale_entries(expand(precision), 1 / factor, 1 / factor)), w * factor * factor[:, None]
