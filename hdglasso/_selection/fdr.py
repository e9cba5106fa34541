"""The graph whose edges pass their tests at a false discovery rate. It has no penalty, and lies on no path."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hdglasso._base.arguments import FDR, Seed, check_fdr
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.options import Option
from hdglasso._paths.method import Tested
from hdglasso._paths.path import GraphPath
from hdglasso._selection.criterion import Criterion, Effort
from hdglasso._selection.result import Selection

BENJAMINI = Citation(
    "Benjamini and Hochberg, 1995",
    "Benjamini and Hochberg (1995). Controlling the false discovery rate: a practical and powerful approach to "
    "multiple testing. Journal of the Royal Statistical Society B 57.",
)


@dataclass(frozen=True, kw_only=True)
class Fdr(Criterion):
    name = "fdr"
    score_name = "z"
    needs = Tested
    needs_in_words = "tests of its edges"
    uses_estimates = False
    compares_paths = False
    command_options = (Option("fdr", "the share of false edges to aim at (default: 0.1)", check_fdr, metavar="X"),)

    fdr: float = FDR

    def settled(self, path: GraphPath, seed: Seed) -> Self:
        return replace(self, fdr=check_fdr("fdr", self.fdr))

    def choose(self, path: GraphPath, effort: Effort) -> Selection:
        assert isinstance(path.estimator, Tested)
        best, findings = path.estimator.test_edges(path.problem, self.fdr, effort.progress)
        scores = np.empty(0) if best.statistics is None else best.statistics.weights
        return Selection(
            best=best, index=None, scores=scores, criterion=self.name, path=path, findings={"fdr": self.fdr} | findings
        )

    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        assert isinstance(path.estimator, Tested)
        return f"{path.estimator.describe_tests(cite)}, at a false discovery rate of {self.fdr:g} {cite(BENJAMINI)}"
