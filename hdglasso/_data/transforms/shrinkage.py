"""Normal scores: the quantile of rank / (n + 1)."""

from typing import Any

import numpy as np

from hdglasso._base.citations import Bibliography, Citation
from hdglasso._data.transforms.ranks import RankTransform

LEAST_SPREAD = 1e-12  # scores with a smaller standard deviation are constant but for rounding, and are not scaled

LIU_2009 = Citation(
    short="Liu et al., 2009",
    full="Liu, Lafferty and Wasserman (2009). The nonparanormal: semiparametric estimation of high dimensional "
    "undirected graphs. Journal of Machine Learning Research 10.",
)


class Shrinkage(RankTransform):
    name = "shrinkage"

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        return f"correlations of normal scores {cite(LIU_2009)}"

    def values(self, n: int | None = None) -> np.ndarray:
        """The scores, not centred but with unit standard deviation (divisor n - 1).

        `n` replaces each column's count of observed rows in the quantiles.
        """
        scores = self.quantiles(self.ranks, n or self.counts)
        if self.weights is not None:  # only `nonparanormal` shows the scale, and it has no weights
            return scores
        deviations = scores - np.nansum(scores, axis=0) / np.maximum(self.counts, 1)
        spread = np.sqrt(np.nansum(deviations**2, axis=0) / np.maximum(self.counts - 1, 1))
        return scores / np.where(spread > LEAST_SPREAD, spread, 1)
