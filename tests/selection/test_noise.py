import numpy as np
import pytest
from scipy import signal, sparse

import hdglasso as hg


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_graph_of_noise_is_no_larger_than_what_noise_gives():
    chosen = hg.select(hg.neighborhood_path(np.random.default_rng(0).normal(size=(60, 150))), "stars", seed=0)
    assert chosen.best.n_edges > 50
    assert chosen.summary()["noise_edges"][chosen.index] == pytest.approx(chosen.best.n_edges, rel=0.3)


@pytest.mark.parametrize("make_path", [hg.glasso_path, lambda rows: hg.latent_glasso_path(rows, rank=1)])
def test_the_default_graph_has_its_own_row_in_the_summary(make_path):
    chosen = hg.select(make_path(hg.simulate(300, 12, "band", seed=0).data))
    table = chosen.summary()
    assert len(table) == len(chosen.path) + 1
    own_row = table.loc[table["selected"], ["lambda", "edges", "noise_edges"]]
    assert own_row.to_numpy().tolist() == [[0, chosen.best.n_edges, chosen.noise_edges]]


def test_a_true_graph_is_far_larger_and_its_edges_carry_their_stability():
    chosen = hg.select(hg.neighborhood_path(hg.simulate(400, 60, "band", seed=0).data), "stars", threshold=0.02, seed=0)
    assert chosen.noise_edges < chosen.best.n_edges / 4
    edges = chosen.best.edges()
    assert edges["stability"][edges["target"] - edges["source"] == 1].min() > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_counts_are_shuffled_too():
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.01, (1000, 200)))
    chosen = hg.select(hg.glasso_path(counts), "stars", seed=0)
    neighbours = [fit.n_edges for fit in chosen.path[chosen.index - 1 : chosen.index + 2]]
    assert 0.7 * chosen.best.n_edges < chosen.noise_edges < 1.3 * max(neighbours)  # noise has a grid of its own


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_noise_keeps_the_serial_correlation():
    series = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(400, 40)), axis=0)
    chosen = hg.select(hg.glasso_path(series), "stars", seed=0)
    assert chosen.best.n_edges > 10 and chosen.noise_edges > chosen.best.n_edges / 2


def test_a_graph_of_serial_noise_gets_a_warning():
    series = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(150, 40)), axis=0)
    with pytest.warns(UserWarning, match="many may be false"):
        hg.select(hg.glasso_path(series), "stars", seed=0)


def test_noise_keeps_a_shared_heavy_tail():
    rng = np.random.default_rng(0)
    returns = rng.normal(size=(200, 30)) / np.sqrt(rng.chisquare(3, (200, 1)))
    with pytest.warns(UserWarning, match="many may be false"):
        chosen = hg.select(hg.glasso_path(returns), "bic")
    assert chosen.noise_edges > chosen.best.n_edges / 2 > 10


def test_a_good_dense_network_is_not_called_noise():
    with pytest.warns(UserWarning, match="dense network"):
        chosen = hg.select(hg.glasso_path(hg.simulate(5000, 20, "band", seed=0).data), "ebic")
    assert chosen.noise_edges <= 2 < chosen.best.n_edges
