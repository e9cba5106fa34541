"""Covariance estimators for many variables: thresholding and factor models."""

from hdglasso.covariance._factors import FactorCovariance, factor_covariance, latent_factor_covariance
from hdglasso.covariance._thresholding import ThresholdedCovariance, threshold_covariance

__all__ = [
    "FactorCovariance",
    "ThresholdedCovariance",
    "factor_covariance",
    "latent_factor_covariance",
    "threshold_covariance",
]
