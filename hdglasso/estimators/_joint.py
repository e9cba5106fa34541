"""The joint graphical lasso in scikit-learn's style, and in nilearn's."""

from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from hdglasso import JointEstimate, joint_glasso_path
from hdglasso._base.arguments import check_number, check_stopping
from hdglasso._base.errors import naming_group
from hdglasso._base.resources import serial_blas
from hdglasso._data.groups import check_grouped_input
from hdglasso._data.preparation import Preparation
from hdglasso._data.tables import labelled
from hdglasso._models.joint.method import JointMethod
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid
from hdglasso.estimators._names import named_rows
from hdglasso.estimators._warnings import scikit_learn_warnings


class JointGraphicalLasso(BaseEstimator):
    """A sparse precision matrix for each class of y: `hdglasso.joint_glasso_path` at one penalty.

    Parameters
    ----------
    alpha : float
        The lasso's penalty.
    standardize : bool
        Whether the penalties apply on the scale of correlations. The attributes are in the units of X either way.
    similarity, coupling, group_weights, tol, max_iter
        As in `hdglasso.joint_glasso_path`.

    Attributes
    ----------
    groups_ : array of shape (K,)
        The values of y, in the order of the fit.
    locations_ : array of shape (K, p)
        Their means.
    covariances_, precisions_ : array of shape (K, p, p)
        Their estimates.
    n_iter_ : int
        The sweeps.
    estimate_ : JointEstimate
        The same fit with its residual, edges and plot.

    References
    ----------
    Danaher, Wang and Witten (2014). The joint graphical lasso for inverse covariance estimation across multiple
    classes. Journal of the Royal Statistical Society B 76.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.estimators import JointGraphicalLasso
    >>> JointGraphicalLasso().fit(hg.simulate(500, 6, "band", seed=0).data, [0, 1] * 250).precisions_.shape
    (2, 6, 6)
    """

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        similarity: float = 0.5,
        coupling: str = "group",
        group_weights: Any = "equal",
        standardize: bool = True,
        tol: float = 1e-5,
        max_iter: int = 1000,
    ) -> None:
        self.alpha, self.similarity, self.coupling, self.group_weights = alpha, similarity, coupling, group_weights
        self.standardize, self.tol, self.max_iter = standardize, tol, max_iter

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _checked(self, X: Any, y: Any, **limits: Any) -> tuple[np.ndarray, pd.Series]:
        rows, groups = validate_data(self, X, y, dtype=np.float64, **limits)
        return rows, pd.Series(y.array if hasattr(y, "array") else groups)  # which keeps a categorical's order

    def fit(self, X: Any, y: Any) -> "JointGraphicalLasso":
        """Fit to X, of shape (n, p), whose rows belong to the groups in y."""
        rows, groups = self._checked(X, y, ensure_min_features=2, ensure_min_samples=2)
        data, options = named_rows(self, rows), self.get_params()
        lam = check_number("alpha", options.pop("alpha"))
        with scikit_learn_warnings():
            self.estimate_ = cast(
                JointEstimate, joint_glasso_path(data, groups, lambdas=lam, progress=False, **options)[0]
            )
        fits: list[Any] = [self.estimate_[group].in_data_units() for group in self.estimate_]
        self.groups_, self.n_iter_ = np.array(self.estimate_.groups), self.estimate_.n_iter
        self.locations_ = np.array([fit.means for fit in fits])
        self.covariances_ = np.array([fit.covariance() for fit in fits])
        self.precisions_ = np.array([fit.precision.toarray() for fit in fits])
        return self

    def score(self, X: Any, y: Any) -> float:
        """The mean log-likelihood of new rows, each under the model of its group in y."""
        check_is_fitted(self)
        rows, groups = self._checked(X, y, reset=False)
        numbers, names = groups.factorize()
        if unknown := [name for name in names if name not in self.estimate_.groups]:
            raise ValueError(f"y has the group {unknown[0]!r}, which was not fitted")
        scores = [self.estimate_[name].score(rows[numbers == k]) for k, name in enumerate(names)]
        return float(np.average(scores, weights=np.bincount(numbers)))


class GroupSparseCovariance(BaseEstimator):
    """nilearn's estimator: precision matrices with one pattern of zeros, for a list of subjects.

    Minimises the subjects' ``-log det T + tr(S T)``, each weighted by its share of the rows, plus `alpha` times the
    length of each pair's values. S is the covariance, with divisor n.

    Parameters
    ----------
    alpha : float
        The penalty.
    tol : float or None
        The optimality residual is at most a hundredth of this; None counts as the default.
    max_iter : int
        The most sweeps. nilearn's default of 10 often stops far from the optimum.
    verbose : int
        Show a progress bar.
    memory, memory_level
        nilearn's cache. They are accepted, and nothing is cached.

    Attributes
    ----------
    covariances_ : array of shape (p, p, n_subjects)
        The sample covariances, as in nilearn.
    precisions_ : array of shape (p, p, n_subjects)
        The estimates.
    estimate_ : JointEstimate
        The same fit with its residual, edges and plot.

    References
    ----------
    Varoquaux, Gramfort, Poline and Thirion (2010). Brain covariance selection: better individual functional
    connectivity models using population prior. NIPS 23.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.estimators import GroupSparseCovariance
    >>> subjects = [hg.simulate(100, 6, "band", seed=seed).data for seed in range(3)]
    >>> GroupSparseCovariance().fit(subjects).precisions_.shape
    (6, 6, 3)
    """

    def __init__(
        self,
        alpha: float = 0.1,
        tol: float | None = 1e-3,
        max_iter: int = 1000,
        verbose: int = 0,
        memory: Any = None,
        memory_level: int = 0,
    ) -> None:
        self.alpha, self.tol, self.max_iter = alpha, tol, max_iter
        self.verbose, self.memory, self.memory_level = verbose, memory, memory_level

    def fit(self, subjects: Any, y: Any = None) -> "GroupSparseCovariance":
        """Fit to a list of arrays of shape (n, p), where n may vary; `y` is ignored."""
        alpha, sizes, matrices = check_number("alpha", self.alpha), [], []
        tol, max_iter = check_stopping(1e-3 if self.tol is None else self.tol, self.max_iter)
        for number, rows in enumerate([subjects] if len(getattr(subjects, "shape", ())) == 2 else subjects):
            with naming_group(number), serial_blas:
                labels = list(getattr(rows, "columns", ())) or None
                rows = check_array(rows, ensure_min_features=2, ensure_min_samples=2, dtype=np.float64)
                sizes.append(len(rows))
                matrices.append(labelled(np.cov(rows, rowvar=False, bias=True), labels, labels))
        given = check_grouped_input(None, None, matrices, sizes, Preparation(), None, None, is_sequence=False)
        method = JointMethod(
            coupling="group",
            similarity=1.0,
            sparsity=0.0,
            group_weights=np.array(sizes) / sum(sizes),
            tol=tol / 100,
            max_iter=max_iter,
        )
        with scikit_learn_warnings():
            self.estimate_ = cast(
                JointEstimate, fit_path(given, method, Grid(np.array([alpha])), None, bool(self.verbose))[0]
            )
        fits: list[Any] = [self.estimate_[subject] for subject in self.estimate_]
        self.covariances_, self.n_features_in_ = np.dstack([part.matrix() for part in given.by_group()]), given.p
        self.precisions_ = np.dstack([fit.precision.toarray() for fit in fits])
        return self
