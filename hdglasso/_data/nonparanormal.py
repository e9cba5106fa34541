"""The nonparanormal model: Gaussian after an unknown increasing transform of each variable."""

from typing import Any

from hdglasso._base.arguments import check_choice, check_number
from hdglasso._base.resources import working_team
from hdglasso._data.frames import as_pandas
from hdglasso._data.identifiers import without_identifiers
from hdglasso._data.missing import require_every_pair
from hdglasso._data.preparation import Preparation
from hdglasso._data.prepared import Prepared
from hdglasso._data.tables import as_data, labelled
from hdglasso._data.transforms import TRANSFORMS
from hdglasso._data.transforms.ranks import RankTransform
from hdglasso._data.transforms.truncation import Truncation

RANK_METHODS = [name for name, kind in TRANSFORMS.items() if issubclass(kind, RankTransform)]


def nonparanormal(data: Any, method: str = "shrinkage", *, threshold: float | None = None) -> Any:
    """Rank-based normal scores of data, or a rank-based estimate of their latent correlations.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p)
        Missing values stay missing in scores; correlations use the rows where both are observed.
    method : {"shrinkage", "truncation", "spearman", "kendall"}
        The first two give scores: the normal quantile of rank / (n + 1), or of rank / n clipped to
        [threshold, 1 - threshold], over its standard deviation. The last two give the correlations
        2 sin(pi rho / 6) and sin(pi tau / 2), which may be indefinite; pass them as ``cov=``.
        Spearman's rho is Pearson's correlation of the ranks, with ties averaged, so ties make it fall short.
        For a tied column, "kendall" finds the latent correlation that would give its tau.
    threshold : float, optional
        For "truncation". The default is 1 / (4 n^(1/4) sqrt(pi log n)).

    Returns
    -------
    array or DataFrame
        Of shape (n, p) for scores and (p, p) for correlations, labelled like `data`.

    References
    ----------
    Liu, Lafferty and Wasserman (2009). The nonparanormal: semiparametric estimation of high dimensional undirected
    graphs. Journal of Machine Learning Research 10.

    Liu, Han, Yuan, Lafferty and Wasserman (2012). High-dimensional semiparametric Gaussian copula graphical models.
    Annals of Statistics 40.

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> bool((hg.nonparanormal(data**3) == hg.nonparanormal(data)).all())
    True
    """
    kind = TRANSFORMS[check_choice("method", method, RANK_METHODS)]
    if threshold is not None:
        if kind is not Truncation:
            raise ValueError(f'threshold applies to method="truncation" only, not {method!r}')
        check_number("threshold", threshold, 0, 0.5, above=True)
    data = without_identifiers(as_pandas(data))
    matrix, labels = as_data(data, allow_missing=True)
    if kind.is_pearson:
        transform = kind(matrix) if threshold is None else Truncation(matrix, threshold)
        return labelled(transform.values(), labels, getattr(data, "index", None))
    with working_team(None, matrix.shape[1]) as team:
        sample = Prepared(Preparation(missing="pairwise", transform=method), matrix).covariance(labels, team)
        require_every_pair(sample.overlap, labels)
        return labelled(sample.dense(team).copy(), labels, labels)
