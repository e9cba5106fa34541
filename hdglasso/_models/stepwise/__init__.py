"""The Gaussian graph whose edges pass their tests at a false discovery rate, and its maximum-likelihood fit."""

from hdglasso._models.stepwise.fit import fit_found
from hdglasso._models.stepwise.search import Found, search_graph

__all__ = ["Found", "fit_found", "search_graph"]
