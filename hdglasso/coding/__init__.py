"""Sparse coding: of signals, of grouped regressions, and of grouped covariance matrices."""

from hdglasso.coding._conditional import ConditionalCoding, conditional_sparse_coding
from hdglasso.coding._covariances import CovarianceCoding, covariance_sparse_coding
from hdglasso.coding._projections import project_nuclear_ball
from hdglasso.coding._signals import SignalCoding, sparse_coding

__all__ = [
    "ConditionalCoding",
    "CovarianceCoding",
    "SignalCoding",
    "conditional_sparse_coding",
    "covariance_sparse_coding",
    "project_nuclear_ball",
    "sparse_coding",
]
