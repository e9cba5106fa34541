import matplotlib
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.problems import chain_data, r_design

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# Hypothesis mixes in the literals of the source, so that any edit would change every test's examples.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def frame():
    return pd.DataFrame(chain_data(200, 8), columns=list("abcdefgh"))


@pytest.fixture
def x0():
    return r_design(100, 20, 0.5)
