import numpy as np
import pytest
from scipy import sparse

import hdglasso as hg


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_graph_of_noise_is_no_larger_than_what_noise_gives():
    chosen = hg.select(hg.neighborhood_path(np.random.default_rng(0).normal(size=(60, 150))), "stars", seed=0)
    assert chosen.best.n_edges > 50
    assert chosen.summary()["noise_edges"][chosen.index] == pytest.approx(chosen.best.n_edges, rel=0.3)


def test_a_true_graph_is_far_larger_and_its_edges_carry_their_stability():
    chosen = hg.select(hg.neighborhood_path(hg.simulate(400, 60, "band", seed=0).data), "stars", threshold=0.02, seed=0)
    assert chosen.noise_edges < chosen.best.n_edges / 4
    edges = chosen.best.edges()
    assert edges["stability"][edges["target"] - edges["source"] == 1].min() > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_counts_are_shuffled_too():
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.01, (1000, 200)))
    chosen = hg.select(hg.glasso_path(counts), "stars", seed=0)
    assert chosen.noise_edges == pytest.approx(chosen.best.n_edges, rel=0.3)
