"""Benjamini and Hochberg's rule, as the default choices apply it to their edges."""

from scipy.special import ndtri


def critical_z(fdr: float, n_found: float, n_candidates: int) -> float:
    """The size that each z must have, for so many of the candidates to pass at this rate."""
    return float(-ndtri(fdr * min(n_found / n_candidates, 1) / 2))
