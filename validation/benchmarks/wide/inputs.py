"""The data of the wide table, and the results that later steps start from. Each is made when a row first asks."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import networkx
import numpy as np
import pandas as pd

import hdglasso as hg
from hdglasso import coding, covariance, r_compat

LAMBDA = 0.15
RESAMPLES = 20
GROUPS = 10  # of rows, for sparse coding
ATOMS = 4
FACTORS = 2


@dataclass(frozen=True)
class Size:
    name: str
    n: int
    p: int
    n_items: int  # the first columns, for the features whose cost grows fastest

    def __str__(self):
        return f"{self.name}: {self.n} rows of {self.p} variables, of which {self.n_items} are the items"


SMALL = Size("small", n=400, p=20, n_items=12)
LARGE = Size("large", n=800, p=250, n_items=50)


@dataclass(frozen=True, eq=False)
class Inputs:
    size: Size
    folder: Path
    seed: int

    def file(self, name):
        self.folder.mkdir(exist_ok=True)
        return self.folder / name

    @cached_property
    def truth(self):
        return hg.simulate(self.size.n, self.size.p, "cluster", seed=self.seed)

    @cached_property
    def factors(self):
        return np.random.default_rng(self.seed + 1).normal(size=(self.size.n, FACTORS))

    @cached_property
    def x(self):
        """Clusters of variables, under weak factors."""
        loadings = np.random.default_rng(self.seed + 2).normal(0, 0.3, (FACTORS, self.size.p))
        return self.truth.data + self.factors @ loadings

    @cached_property
    def s(self):
        s = np.corrcoef(self.x.T)
        return (s + s.T) / 2

    @cached_property
    def items(self):
        return self.x[:, : self.size.n_items]

    @cached_property
    def answers(self):
        """The items, on five levels."""
        return np.digitize(self.items, [-1.2, -0.4, 0.3, 1.1]) + 1.0

    @cached_property
    def mixed(self):
        """The items, with every other one binary."""
        return np.where(np.arange(self.size.n_items) % 2, self.items, self.items > 0)

    @cached_property
    def counts(self):
        return np.random.default_rng(self.seed + 3).poisson(3 * np.exp(self.x))

    @cached_property
    def gappy(self):
        return np.where(np.random.default_rng(self.seed + 4).random(self.x.shape) < 0.05, np.nan, self.x)

    @cached_property
    def halves(self):
        return np.arange(self.size.n) % 2

    @cached_property
    def subjects(self):
        return np.arange(self.size.n) // 20

    @cached_property
    def blocks(self):
        """The items, in groups of rows."""
        return self.items.reshape(GROUPS, -1, self.size.n_items)

    @cached_property
    def windows(self):
        return np.array([np.corrcoef(self.x[first : first + 300].T) for first in range(RESAMPLES)])

    @cached_property
    def csv(self):
        pd.DataFrame(self.x).add_prefix("v").to_csv(self.file("x.csv"), index=False)
        return self.file("x.csv")

    @cached_property
    def path(self):
        return hg.glasso_path(self.x)

    @cached_property
    def item_path(self):
        return hg.glasso_path(self.items)

    @cached_property
    def saved(self):
        self.path.save(self.file("saved.npz"))
        return self.file("saved.npz")

    @cached_property
    def fit(self):
        return hg.glasso_path(self.x, lambdas=LAMBDA)[0]

    @cached_property
    def network(self):
        return networkx.from_scipy_sparse_array(abs(self.fit.weights))

    @cached_property
    def selection(self):
        return hg.select(self.path, "ebic")

    @cached_property
    def joint(self):
        return hg.joint_glasso_path(self.items, self.halves, lambdas=LAMBDA)[0]

    @cached_property
    def var(self):
        return hg.var_path(self.items, lambdas=0.09)[0]

    @cached_property
    def study(self):
        counts = {"bootstrap": RESAMPLES, "case_dropping": RESAMPLES, "n_permutations": RESAMPLES}
        return hg.run_study(self.item_path, compare=self.halves, seed=0, **counts)

    @cached_property
    def huge(self):
        return r_compat.huge(self.x, verbose=False)

    @cached_property
    def dictionary(self):
        return coding.sparse_coding(self.items, ATOMS, LAMBDA, seed=0)

    @cached_property
    def factor_model(self):
        return covariance.factor_covariance(self.x, self.factors)

    @cached_property
    def thresholded(self):
        return covariance.threshold_covariance(self.x, seed=0)
