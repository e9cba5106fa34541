import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import rankdata

from hdglasso._data.transforms.ranks import column_ranks

VALUES = [np.nan, -3, -1, 0, 1, 2], [np.nan, -0.5, 0, 1, 2.5], [np.nan, 1e300, -1e300, 2**31, 1], [np.nan, 0.25]


@given(st.sampled_from(VALUES).flatmap(lambda values: arrays(float, (12, 3), elements=st.sampled_from(values))))
def test_ranks_are_scipys_among_the_observed_values(data):
    for column, ranks in zip(data.T, column_ranks(data).T):
        assert (np.isnan(ranks) == np.isnan(column)).all()
        assert (ranks[~np.isnan(column)] == rankdata(column[~np.isnan(column)])).all()
