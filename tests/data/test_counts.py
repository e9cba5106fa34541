"""Log-ratios, filters, and the containers that counts arrive in."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import hdglasso as hg

COUNTS = pd.DataFrame(
    np.random.default_rng(0).poisson(2 * np.exp(hg.simulate(120, 10, "band", seed=0).data)),
    [f"s{i}" for i in range(120)],
    list("abcdefghij"),
)


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
def test_clr_fits_the_log_ratios(hold):
    logs = np.log(COUNTS.to_numpy() + 1)
    logs -= logs.mean(axis=1, keepdims=True)
    assert_allclose(hg.log_ratios(COUNTS), logs, atol=1e-12)
    found = hg.glasso_path(hold(COUNTS.to_numpy()), lambdas=[0.1], transform="clr", adjust_depth=False, tol=1e-9)[0]
    assert_allclose(
        found.weights.toarray(), hg.glasso_path(logs, lambdas=[0.1], tol=1e-9)[0].weights.toarray(), atol=1e-7
    )


def test_mclr_does_not_depend_on_a_samples_depth():
    shares = COUNTS.div(COUNTS.sum(axis=1), axis=0)
    found, expected = (
        hg.glasso_path(each, lambdas=[0.1], transform="mclr", adjust_depth=False)[0] for each in (shares, COUNTS)
    )
    assert found.n_edges > 0
    assert_allclose(found.weights.toarray(), expected.weights.toarray(), atol=1e-7)


@pytest.mark.parametrize("transform", ["clr", "mclr"])
def test_bad_counts_are_named(transform):
    negative, empty = COUNTS.copy(), COUNTS.copy()
    negative.loc["s3", "c"], empty.loc["s7"] = -2, 0
    with pytest.raises(ValueError, match="negative value -2 in column 'c' of sample 's3'"):
        hg.glasso_path(negative, transform=transform)
    with pytest.raises(ValueError, match="all zeros in sample 's7'"):
        hg.glasso_path(empty, transform=transform)


@pytest.mark.parametrize("hold", [pd.DataFrame, lambda table: table.astype(pd.SparseDtype(int, 0))])
def test_filters_say_what_they_removed(hold):
    table = COUNTS.assign(flat=3, rare=[5] + [0] * 119)
    filtered = hg.filter_variables(hold(table), min_prevalence=0.1, most_variable=9)
    least = COUNTS.var().idxmin()
    expected = {least: "not among the most variable", "flat": "constant", "rare": "too rare"}
    assert filtered.removed["reason"].to_dict() == expected
    assert hg.glasso_path(filtered.data).labels == list(COUNTS.columns.drop(least))


def test_anndata_gives_its_labels_and_layers():
    cells = anndata.AnnData(np.sqrt(COUNTS), layers={"counts": sparse.csr_matrix(COUNTS)})
    for layer, table in [(None, np.sqrt(COUNTS)), ("counts", COUNTS)]:
        found = hg.glasso_path(cells, lambdas=[0.1], layer=layer)[0].edges()
        pd.testing.assert_frame_equal(found, hg.glasso_path(table, lambdas=[0.1])[0].edges(), atol=1e-4)
    with pytest.raises(ValueError, match="no layer 'raw'; its layers are 'counts'"):
        hg.glasso_path(cells, layer="raw")
