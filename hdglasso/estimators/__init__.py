"""scikit-learn estimators: change the import, and keep the rest of the script."""

from hdglasso.estimators._graphical_lasso import GraphicalLasso, GraphicalLassoCV, graphical_lasso
from hdglasso.estimators._joint import GroupSparseCovariance, JointGraphicalLasso
from hdglasso.estimators._latent import LatentGraphicalLasso
from hdglasso.estimators._warnings import ConvergenceWarning

__all__ = [
    "ConvergenceWarning",
    "GraphicalLasso",
    "GraphicalLassoCV",
    "GroupSparseCovariance",
    "JointGraphicalLasso",
    "LatentGraphicalLasso",
    "graphical_lasso",
]
