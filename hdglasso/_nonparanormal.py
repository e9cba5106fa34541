"""The nonparanormal model: Gaussian after an unknown increasing transform of each variable."""

from typing import Any

from hdglasso._arguments import check_choice, check_number
from hdglasso._preparation import Preparation
from hdglasso._ranks import CORRELATIONS, SCORES, normal_scores
from hdglasso._resources import working_team
from hdglasso._tables import as_data, labelled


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
    threshold : float, optional
        For "truncation". The default is 1 / (4 n^(1/4) sqrt(pi log n)).

    Returns
    -------
    array or DataFrame
        Of shape (n, p) for scores and (p, p) for correlations, labelled like `data`.
    """
    check_choice("method", method, (*SCORES, *CORRELATIONS))
    if threshold is not None:
        if method != "truncation":
            raise ValueError(f'threshold applies to method="truncation" only, not {method!r}')
        check_number("threshold", threshold, 0, 0.5, above=True)
    matrix, labels = as_data(data, allow_missing=True)
    if method in SCORES:
        return labelled(normal_scores(matrix, method, threshold), labels, getattr(data, "index", None))
    with working_team(None, matrix.shape[1]) as team:
        sample = Preparation(missing="pairwise", transform=method)(matrix, labels, team)
        return labelled(sample.stored(team), labels, labels)
