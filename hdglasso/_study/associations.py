"""The correlations by which a study tells its dimensions apart."""

import numpy as np

from hdglasso._base.resources import working_team
from hdglasso._paths.path import GraphPath

MOST_VARIABLES = 300  # more are no questionnaire, and their communities are no scales


def has_associations(path: GraphPath) -> bool:
    """Whether the graph's communities are to be judged by the correlations, which nominal codes lack."""
    sample = path.sample
    is_known = sample.matrix is not None or sample.rows is not None  # a saved path may lack both
    columns = sample.variables.columns
    has_nominal = columns is not None and any(
        kind == "categorical" and len(levels) > 2 for _, kind, levels in columns.with_levels
    )
    return path.estimator.has_dimensions and is_known and sample.p <= MOST_VARIABLES and not has_nominal


def associations_of(path: GraphPath) -> np.ndarray | None:
    """The sizes of the correlations, with a zero diagonal, if the path `has_associations`."""
    if not has_associations(path):
        return None
    sample = path.sample
    with working_team(1, sample.p) as team:
        sizes = np.abs(sample.correlation(strict=False).dense(team))
    np.fill_diagonal(sizes, 0)
    return sizes
