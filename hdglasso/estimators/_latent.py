"""The latent-variable graphical lasso as a covariance estimator."""

from typing import Any

import numpy as np
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import validate_data

from hdglasso import latent_glasso_path
from hdglasso._base.arguments import check_number
from hdglasso.estimators._names import named_rows
from hdglasso.estimators._warnings import scikit_learn_warnings


class LatentGraphicalLasso(EmpiricalCovariance):
    """A precision matrix that is sparse but for some hidden factors: `hdglasso.latent_glasso_path` at one penalty.

    Parameters
    ----------
    alpha : float
        The penalty on the sparse part.
    rank_penalty : float
        That on the trace of the low-rank part.
    rank : int, optional
        The number of factors. If given, `rank_penalty` is not used.
    standardize : bool
        Whether the penalties apply on the scale of correlations. The attributes are in the units of X either way.
    tol, max_iter
        As in `hdglasso.latent_glasso_path`.

    Attributes
    ----------
    location_, covariance_, precision_
        Of the observed variables, as in scikit-learn.
    sparse_precision_, loadings_ : array
        ``precision_`` is ``sparse_precision_ - loadings_ @ loadings_.T``.
    n_iter_ : int
        The solver's steps.
    estimate_ : LatentEstimate
        The same fit with its residual, edges, factors and plot.

    References
    ----------
    Chandrasekaran, Parrilo and Willsky (2012). Latent variable graphical model selection via convex optimization.
    Annals of Statistics 40.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.estimators import LatentGraphicalLasso
    >>> LatentGraphicalLasso(rank=1).fit(hg.simulate(500, 6, "band", seed=0).data).loadings_.shape
    (6, 1)
    """

    store_precision = True

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        rank_penalty: float = 1.0,
        rank: int | None = None,
        standardize: bool = True,
        tol: float = 1e-5,
        max_iter: int = 2000,
    ) -> None:
        self.alpha, self.rank_penalty, self.rank = alpha, rank_penalty, rank
        self.standardize, self.tol, self.max_iter = standardize, tol, max_iter

    def fit(self, X: Any, y: Any = None) -> "LatentGraphicalLasso":
        """Fit to X, of shape (n, p); `y` is ignored."""
        rows = validate_data(self, X, ensure_min_features=2, ensure_min_samples=2, dtype=np.float64)
        data = named_rows(self, rows)
        options: dict[str, Any] = {"rank_penalty": self.rank_penalty} if self.rank is None else {"rank": self.rank}
        options |= {"standardize": self.standardize, "tol": self.tol, "max_iter": self.max_iter, "progress": False}
        with scikit_learn_warnings():
            self.estimate_ = latent_glasso_path(data, lambdas=check_number("alpha", self.alpha), **options)[0]
        fit: Any = self.estimate_.in_data_units()
        self.location_, self.covariance_, self.n_iter_ = fit.means, np.asarray(fit.covariance()), max(fit.n_iter, 1)
        self.sparse_precision_, self.loadings_ = fit.precision.toarray(), fit.loadings
        self.precision_ = self.sparse_precision_ - self.loadings_ @ self.loadings_.T
        return self
