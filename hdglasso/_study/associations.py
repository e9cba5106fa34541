"""The correlations by which a study tells its dimensions apart."""

import numpy as np

from hdglasso._base.resources import working_team
from hdglasso._paths.path import GraphPath

MOST_VARIABLES = 300  # more are no questionnaire, and their communities are no scales


def associations_of(path: GraphPath) -> np.ndarray | None:
    """The sizes of the correlations, with a zero diagonal; None if the graph's communities are not to be judged so."""
    sample = path.sample
    is_known = sample.matrix is not None or sample.rows is not None  # a saved path may lack both
    if not (path.estimator.has_dimensions and is_known and sample.p <= MOST_VARIABLES):
        return None
    with working_team(1, sample.p) as team:
        sizes = np.abs(sample.correlation(strict=False).dense(team))
    np.fill_diagonal(sizes, 0)
    return sizes
