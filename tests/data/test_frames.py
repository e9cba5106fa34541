"""polars and pyarrow tables get pandas' checks and labels."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import hdglasso as hg
from hdglasso.covariance import factor_covariance
from hdglasso.r_compat import glasso, huge

CONVERTERS = [
    pl.from_pandas,
    pa.Table.from_pandas,
    pa.RecordBatch.from_pandas,
    lambda frame: pl.from_pandas(frame).lazy(),
]


@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize(
    "call",
    [
        lambda f, c: hg.glasso_path(c(f))[5].edges(),
        lambda f, c: hg.glasso_path(cov=c(f.cov().reset_index(drop=True)))[5].edges(),
        lambda f, c: hg.tiger_path(c(f.round().astype("Int64").mask(f > 2)), missing="pairwise")[5].edges(),
        lambda f, c: hg.ising_path(c((f > 0).assign(a=np.where(f["a"] > 0, "yes", "no"))))[5].edges(),
        lambda f, c: hg.glasso_path(f, zeros=c(pd.DataFrame({"from": ["a", "c"], "to": ["b", "d"]})))[5].edges(),
        lambda f, c: hg.glasso_path(f, weights=c(f.iloc[:, ::-1].corr().abs().reset_index(drop=True)))[5].edges(),
        lambda f, c: hg.nonparanormal(c(f)),
        lambda f, c: huge(c(f)).graph_path[5].edges(),
        lambda f, c: pd.DataFrame(glasso(f.cov(), 0.1, zero=c(pd.DataFrame({"j": [0, 2], "k": [1, 3]}))).wi),
        lambda f, c: factor_covariance(c(f.iloc[:, 2:]), c(f.iloc[:, :2])).covariance,
    ],
)
def test_the_result_is_that_of_pandas(frame, convert, call):
    assert_frame_equal(call(frame, convert), call(frame, lambda same: same))


@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize(
    "column",
    [
        pd.date_range("2020-01-01", periods=200),
        [datetime.date(2020, 1, 1 + day % 28) for day in range(200)],
        pd.to_timedelta(range(200), "s"),
        [str(number) for number in range(200)],
        pd.Categorical(["1", "2"] * 100),
    ],
)
def test_dates_and_text_are_no_variables(frame, convert, column):
    with pytest.raises(ValueError, match="column 'when' is not"):
        hg.glasso_path(convert(frame.assign(when=column)))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_saved_row_names_are_no_variable(frame, read):
    for given, table in (("data", frame.iloc[::-2]), ("cov", frame.cov())):
        with pytest.warns(UserWarning, match="row names"):
            path = hg.glasso_path(**{given: read(io.StringIO(table.to_csv()))})
        assert_frame_equal(path[5].edges(), hg.glasso_path(**{given: table})[5].edges())


def test_measurements_under_such_a_name_stay(frame):
    assert hg.glasso_path(frame.rename(columns={"a": "Unnamed: 0"})).labels[0] == "Unnamed: 0"


def test_a_named_index_in_a_pyarrow_table_is_no_variable(frame):
    assert hg.glasso_path(pa.Table.from_pandas(frame.iloc[[5, 2, 9, 1]].rename_axis("subject"))).labels == list(frame)
