"""Normal scores: the quantile of rank / (n + 1)."""

import numpy as np

from hdglasso._data.transforms.ranks import RankTransform


class Shrinkage(RankTransform):
    name = "shrinkage"

    def values(self, n: int | None = None) -> np.ndarray:
        """With unit standard deviation (divisor n - 1), and not centred. `n` replaces the count of observed rows."""
        scores = self.quantiles(self.ranks, n or self.counts)
        deviations = scores - np.nansum(scores, axis=0) / np.maximum(self.counts, 1)
        spread = np.sqrt(np.nansum(deviations**2, axis=0) / np.maximum(self.counts - 1, 1))
        return scores / np.where(spread > 1e-12, spread, 1)
