"""The reader on R's own objects, and on real data, which it must not stop."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.reading import read_table


@pytest.fixture
def read_rds(session, tmp_path):
    def read(expression):
        session.run(f"saveRDS({expression}, f); NULL", f=str(tmp_path / "x.rds"))
        return read_table(tmp_path / "x.rds", ReadOptions()).data

    return read


def test_repeated_names_are_refused(read_rds):
    with pytest.raises(ValueError, match="duplicate variable names: 'a'"):
        read_rds("data.frame(a = c(.5, 2), b = c(3, .1), a = c(7, 1), check.names = FALSE)")


def test_columns_of_every_type(read_rds):
    frame = read_rds(
        "within(data.frame(a = c(4L, NA, 2L), b = c(TRUE, FALSE, NA), f = factor(c(7, 5, 7))), "
        "{m <- cbind(c(.5, 9, 2), c(8, 1, 1)); z <- scale(c(a = 3, b = 1, c = 2))})"
    )
    assert list(frame) == ["a", "b", "f", "z", "m.1", "m.2"]
    assert_array_equal(frame, [[4, 1, 7, 1, 0.5, 8], [np.nan, 0, 5, -1, 9, 1], [2, np.nan, 7, 0, 2, 1]])


def test_tables_and_integer_matrices(read_rds):
    table = read_rds("table(c('a', 'a', 'b', 'b', 'b'), c('x', 'y', 'x', 'x', 'x'))")
    assert table.to_dict("list") == {"x": [1, 3], "y": [1, 0]}
    assert_array_equal(read_rds("matrix(c(5L, NA, 3L, 7L), 2)"), [[5, 3], [np.nan, 7]])


@pytest.mark.parametrize(
    "expression",
    [
        "psych::bfi",
        "{data(stockdata, package = 'huge'); diff(log(stockdata$data))}",
        "{data(golub, package = 'multtest'); t(golub)}",
        "mtcars",
        "state.x77",
        "USJudgeRatings",
        "airquality",
        "quakes",
    ],
)
def test_real_data_is_not_stopped(session, read_rds, expression):
    assert read_rds(expression).shape == tuple(session.run(f"dim({expression})"))
