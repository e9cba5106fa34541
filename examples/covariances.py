"""
Covariance estimators
=====================

Thresholding and factor models, on simulated data whose covariance is known.
"""

import numpy as np

from hdglasso.covariance import factor_covariance, latent_factor_covariance, threshold_covariance

rng = np.random.default_rng(0)
n, p = 100, 200


def report(truth, data, **estimates):
    sample = np.cov(data, rowvar=False, bias=True)
    for name, estimate in {"sample": sample, "diagonal": np.diag(sample.diagonal()), **estimates}.items():
        print(f"  {name:12}{((estimate - truth) ** 2).sum():9.1f}")


for rho in (0.2, 0.6):
    truth = rho ** np.abs(np.subtract.outer(range(p), range(p)))
    data = rng.multivariate_normal(np.zeros(p), truth, n, method="cholesky")
    fit = threshold_covariance(data, seed=0)
    print(f"Squared Frobenius errors, correlations {rho}^|j - k|")
    report(truth, data, thresholded=fit.covariance.toarray())
fit.plot().savefig("thresholding.png", dpi=100)

loadings = 0.7 * np.kron(np.eye(3), np.ones((10, 1)))
factors = rng.standard_normal((n, 3))
data = factors @ loadings.T + rng.standard_normal((n, 30))
observed, latent = factor_covariance(data, factors), latent_factor_covariance(data, 3)
print("Squared Frobenius errors, three factors")
report(loadings @ loadings.T + np.eye(30), data, observed=observed.covariance, latent=latent.covariance)
observed.plot().savefig("factors.png", dpi=100)
