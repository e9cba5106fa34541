"""An estimator and a transform that are defined here, outside the package, work with all of it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso import _core as core
from hdglasso.cli import main
from tests.audit import correlation, dense
from tests.problems import chain_data, noise


class RidgeThreshold(core.Likelihood, core.Predictive):
    """Soft-thresholds the partial correlations of a ridge estimate. Each group of rows has its own mean."""

    name, weight_name = "ridge", "shrunken partial correlation"

    def prepare(self, given, team, *, strict=True):
        return super().prepare(replace(given, data=self.within_groups(given)), team, strict=strict)

    def within_groups(self, given):
        return given.rows - np.array([given.rows[given.groups == group].mean(axis=0) for group in given.groups])

    def partials(self, sample):
        precision = np.linalg.inv(sample.matrix + 0.05 * np.eye(sample.p))
        return np.eye(sample.p) - precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))

    def top_lambda(self, sample, team):
        return np.abs(np.triu(self.partials(sample), 1)).max()

    def solve(self, sample, lambdas, team, progress):
        partials = np.triu(self.partials(sample), 1)
        for lam in lambdas:
            weights = np.sign(partials) * np.maximum(np.abs(partials) - lam, 0)
            yield hg.Estimate(lam, 0, 0, 0, sample.variables, core.compress(weights + weights.T))

    def loss(self, estimate, s):
        """Of the precision with these partial correlations, at its best scale."""
        shape = np.eye(len(s)) - dense(estimate.weights)
        return len(s) * np.log(np.vdot(s, shape)) - np.linalg.slogdet(shape)[1]

    def deviance(self, given, sample):
        return lambda estimates: given.n_samples * np.array([self.loss(fit, sample.matrix) for fit in estimates])

    def held_out_losses(self, path, test):
        return [self.loss(fit, correlation(self.within_groups(test))) for fit in path]


def ridge_path(data, *, groups=None, lambdas=None, n_threads=None, progress=None):
    given = core.check_input(data, None, None)
    given = replace(given, groups=np.zeros(given.n_samples) if groups is None else groups)
    return core.fit_path(given, RidgeThreshold(), core.check_grid(lambdas, 10, 0.5), n_threads, progress)


GROUPS = np.arange(400) % 2
PATH = ridge_path(chain_data(400, 12) + 5 * GROUPS[:, None], groups=GROUPS)


@pytest.mark.parametrize("criterion", ["ebic", "bic", "cv", "stars"])
def test_selection_continues_its_grid_and_finds_the_chain(criterion):
    chosen = hg.select(PATH, criterion, seed=0, **({"threshold": 0.3} if criterion == "stars" else {}))
    assert chosen.index >= len(PATH) and dense(chosen.best.adjacency).diagonal(1).all() and chosen.best.n_edges < 60
    assert f"λ = {chosen.best.lam:.3g}" in chosen.plot().axes[1].get_title()


def test_the_bootstrap_and_the_plots():
    edges = hg.bootstrap_edges(PATH, n_resamples=10, seed=0)
    assert (edges["frequency"][:11] == 1).all() and (edges["target"] - edges["source"] == 1)[:11].all()
    assert PATH.plot().axes[1].get_ylabel() == "shrunken partial correlation"


def test_what_it_does_not_declare_is_refused():
    for options in ({"criterion": "ric"}, {"refit": True}):
        with pytest.raises(ValueError, match="does not apply to the ridge method"):
            hg.select(PATH, **options)


def test_one_registry_line_gives_it_a_command_line(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(core.MODELS, "ridge", (RidgeThreshold, ridge_path))
    frame.to_csv(tmp_path / "data.csv")
    command = ["fit", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out"), "--method", "ridge"]
    assert main([*command, "--select", "ebic", "--plots"]) == 0 and "ebic chose" in capsys.readouterr().out
    assert main([*command, "--rule", "and"]) == 2 and "--rule does not apply" in capsys.readouterr().err


def test_a_transform_is_fitted_on_the_training_rows_alone(monkeypatch):
    class Clipped(core.TRANSFORMS[None]):
        keeps_units = False

        def apply(self, rows):
            return np.clip(rows, *np.quantile(self.train, [0.1, 0.9], axis=0))

    monkeypatch.setitem(core.TRANSFORMS, "clipped", Clipped)
    data, fold = chain_data(100, 5) / np.abs(noise(100, 5, 1)), (np.arange(70), np.arange(70, 100))
    path = hg.glasso_path(data, transform="clipped", lambdas=0.1)
    clipped = hg.glasso_path(Clipped(data[:70]).apply(data), lambdas=0.1)
    assert_allclose(*(hg.select(each, "cv", cv=[fold]).scores for each in (path, clipped)))
