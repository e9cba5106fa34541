"""A model, a criterion and a transform that are defined here, outside the package, work with all of it."""

import json
import pickle
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import FancyArrowPatch
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso._base.arguments import check_number
from hdglasso._base.citations import Citation
from hdglasso._base.options import Option
from hdglasso._base.schema import saved_as
from hdglasso._data.intake import check_input
from hdglasso._data.transforms import TRANSFORMS
from hdglasso._graph.graph import Graph
from hdglasso._models import MODELS
from hdglasso._models.model import Model
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import check_grid
from hdglasso._paths.kinds import CompositeEstimate, GraphEstimate
from hdglasso._paths.method import Likelihood, Predictive
from hdglasso._selection import CRITERIA
from hdglasso.cli import main
from tests.audit import dense
from tests.problems import chain_data, noise

SOURCE = Citation("A textbook, 2000", "A textbook (2000). Two waves of a panel.")


def soft(matrix, lam):
    return np.sign(matrix) * np.maximum(np.abs(matrix) - lam, 0)


@saved_as("two waves", shrinkage="number")
@dataclass(frozen=True)
class TwoWaves(Likelihood, Predictive):
    """A toy with two graphs, of which one is directed."""

    name = "waves"
    weight_name = "shrunken effect"
    part_noun = "graph"
    tables = {"lagged_edges": "Effects of the first wave", "residual_edges": "Partial correlations"}  # noqa: RUF012

    shrinkage: float = 0.05

    def describe(self, given, estimate, cite):
        return f"thresholding a ridge fit {cite(SOURCE)}"

    def unpenalised(self, s):
        """The partial correlations, and each variable's regression on those before it, with a loop."""
        p = len(s)
        precision = np.linalg.inv(s + self.shrinkage * np.eye(p))
        partials = np.eye(p) - precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
        effects = np.zeros((p, p))
        effects[0, 0] = 0.3
        for k in range(1, p):
            effects[:k, k] = np.linalg.solve(s[:k, :k], s[:k, k])
        return partials, effects

    def top_lambda(self, sample, team):
        return max(np.abs(matrix).max() for matrix in self.unpenalised(sample.matrix))

    def solve(self, sample, lambdas, run):
        partials, effects = self.unpenalised(sample.matrix)
        for lam in lambdas.tolist():
            common = {"lam": lam, "variable_info": sample.variables}
            residual = GraphEstimate(fitted_graph=Graph.of_dense(soft(partials, lam)), **common)
            lagged = GraphEstimate(fitted_graph=Graph.of_dense(soft(effects, lam), is_directed=True), **common)
            yield CompositeEstimate(parts={"residual": residual, "lagged": lagged}, **common)

    def loss(self, estimate, s):
        """Of the precision with these partial correlations, at its best scale."""
        shape = np.eye(len(s)) - dense(estimate["residual"].weights)
        return len(s) * np.log(np.vdot(s, shape)) - np.linalg.slogdet(shape)[1]

    def deviance(self, given, sample):
        return lambda estimates: given.n_samples * np.array([self.loss(fit, sample.matrix) for fit in estimates])

    def held_out_losses(self, path, test):
        return [self.loss(fit, test.matrix()) for fit in path]


def waves_path(data, *, lambdas=None, shrinkage=0.05, n_threads=None, progress=None):
    grid = check_grid(lambdas, 10, 0.5)
    return fit_path(check_input(data, None, None), TwoWaves(shrinkage), grid, n_threads, progress)


WAVES = Model(TwoWaves, waves_path, options=(Option("shrinkage", "of the ridge", check_number),))
DATA = pd.DataFrame(chain_data(400, 8), columns=list("abcdefgh"))
PATH = waves_path(DATA)
CHAIN = list(zip("abcdefg", "bcdefgh"))


def pairs(edges):
    return set(zip(edges["source"], edges["target"]))


@pytest.mark.parametrize("criterion", ["default", "bic", "cv", "stars"])
def test_selection_continues_its_grid_and_finds_both_graphs(criterion):
    chosen = hg.select(PATH, criterion, seed=0, **({"threshold": 0.1} if criterion == "stars" else {}))
    assert chosen.index >= len(PATH) and f"λ = {chosen.best.lam:.3g}" in chosen.plot().axes[1].get_title()
    assert pairs(chosen.best["residual"].edges()) >= set(CHAIN)
    assert pairs(chosen.best["lagged"].edges()) >= {*CHAIN, ("a", "a")}
    assert chosen.best["lagged"].is_directed and not np.tril(dense(chosen.best["lagged"].weights), -1).any()


def test_stars_counts_each_direction_and_loop_once():
    chosen = hg.select(waves_path(DATA, lambdas=[0.9, 0.06]), "stars", threshold=1, seed=0)
    shares = dense(chosen.details["frequencies"][1])
    residual, lagged = shares[:, 8:16], shares[:, 16:]
    assert lagged[0, 0] == 1 and lagged[0, 1] == 1 and lagged[1, 0] == 0
    disagreements = np.triu(residual * (1 - residual)).sum() + (lagged * (1 - lagged)).sum()
    assert_allclose(chosen.scores[1], 4 * disagreements / (28 + 64))


def test_the_bootstrap_follows_both_graphs():
    resampled = hg.bootstrap(hg.select(PATH), n_resamples=10, seed=0)
    for name, sure in (("residual", set(CHAIN)), ("lagged", {*CHAIN, ("a", "a")})):
        edges = resampled.parts[name].edges()
        assert pairs(edges[edges["frequency"] == 1]) >= sure
        assert resampled.estimate[name].edges()["stability"].max() == 1
    strengths = resampled.parts["lagged"].nodes()["strength"]
    assert_allclose(strengths, resampled.estimate["lagged"].nodes()["strength"])


def test_saving(tmp_path):
    chosen = hg.select(PATH, "stars", seed=0)
    chosen.save(tmp_path / "fit.npz", data=True)
    loaded = hg.load(tmp_path / "fit.npz")
    for name in ("residual", "lagged"):
        pd.testing.assert_frame_equal(loaded.best[name].edges(), chosen.best[name].edges())
    again, first = (hg.bootstrap(each, n_resamples=3, seed=0).parts["lagged"] for each in (loaded, chosen))
    assert_array_equal(again.draws(), first.draws())


def test_the_plots_have_arrows_and_a_loop():
    best = hg.select(PATH).best
    figure = pickle.loads(pickle.dumps(best.plot()))
    figure.canvas.draw()
    arrows = [[each for each in ax.get_children() if isinstance(each, FancyArrowPatch)] for ax in figure.axes]
    assert list(map(len, arrows)) == [0, best["lagged"].n_edges]
    assert PATH.plot().axes[1].get_ylabel() == "shrunken effect"
    assert best["lagged"].to_networkx().has_edge("a", "b") and not best["lagged"].to_networkx().has_edge("b", "a")


def test_the_report(tmp_path):
    study = hg.run_study(PATH, bootstrap=5, case_dropping=10, compare=np.arange(400) % 2, n_permutations=3, seed=0)
    study.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in ("thresholding a ridge fit (A textbook, 2000)", SOURCE.full, *TwoWaves.tables.values()):
        assert words in page
    assert set(study.tables["bootstrap_graphs"]["graph"]) == {"residual", "lagged"}


def test_what_it_does_not_declare_is_refused():
    for options in ({"criterion": "ric"}, {"refit": True}):
        with pytest.raises(ValueError, match="does not apply to the waves method"):
            hg.select(PATH, **options)


def test_its_entry_gives_it_a_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(MODELS, "waves", WAVES)
    DATA.to_csv(tmp_path / "data.csv")
    command = ["fit", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out"), "--method", "waves"]
    for _ in range(2):  # the second run must know the first one's files for its own
        assert main([*command, "--shrinkage", "0.1", "--bootstrap", "3", "--save"]) == 0
    assert "ebic chose" in capsys.readouterr().out and hg.load(tmp_path / "out/fit.npz").path.estimator.shrinkage == 0.1
    assert ("a", "a") in pairs(pd.read_csv(tmp_path / "out/lagged_edges.csv"))
    assert main([*command, "--rule", "and"]) == 2 and "--rule does not apply" in capsys.readouterr().err


def test_the_criterion_of_the_developers_guide(tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "DEVELOPERS.md").read_text("utf-8")
    namespace = {"__name__": __name__}
    exec(re.search(r"^```python\n(.*?)^```", guide, re.S | re.M)[1], namespace)
    monkeypatch.setitem(CRITERIA, "degree", namespace["MeanDegree"])
    chosen = hg.select(hg.glasso_path(DATA), "degree", degree=1.75)
    assert pairs(chosen.best.edges()) == set(CHAIN)
    assert hg.bootstrap(chosen, n_resamples=3, seed=0).edges()["frequency"].max() == 1
    DATA.to_csv(tmp_path / "x.csv")
    assert main(["fit", str(tmp_path / "x.csv"), "-o", str(tmp_path), "--select", "degree", "--report", "--save"]) == 0
    assert json.loads((tmp_path / "run.json").read_text())["options"]["degree"] == 2
    assert "a mean degree nearest to 2" in (tmp_path / "report.html").read_text("utf-8")


def test_a_transform_is_fitted_on_the_training_rows_alone(monkeypatch):
    class Clipped(TRANSFORMS[None]):
        keeps_units = False

        def apply(self, rows):
            return np.clip(rows, *np.quantile(self.train, [0.1, 0.9], axis=0))

    monkeypatch.setitem(TRANSFORMS, "clipped", Clipped)
    data, fold = chain_data(100, 5) / np.abs(noise(100, 5, 1)), (np.arange(70), np.arange(70, 100))
    path = hg.glasso_path(data, transform="clipped", lambdas=0.1)
    clipped = hg.glasso_path(Clipped(data[:70]).apply(data), lambdas=0.1)
    assert_allclose(*(hg.select(each, "cv", cv=[fold]).scores for each in (path, clipped)))
