"""The reader on R's own objects, and on real data, which it must not stop."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hdglasso as hg
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.reading import read_table
from hdglasso.cli import main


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


NORMAL = "set.seed(1); z <- matrix(rnorm(2000), 400); for (j in 2:5) z[, j] <- 0.6 * z[, j - 1] + 0.8 * z[, j]; "
LABELLED = """as.data.frame(lapply(x, function(v) haven::labelled_spss(
    replace(findInterval(v, c(-1, 0, 1)) + 1, sample(400, 50), 6), c(never = 1, "Don't know" = 6), {})))"""


@pytest.mark.parametrize(
    ("change", "twin", "code"),
    [
        ("x[400, 2] <- NA", "csv", 0),
        ("x[c(1:20, 300), 2] <- c(rep(-99, 20), NA)", "csv", 2),
        ("x$V3 <- bit64::as.integer64(replace(round(1e10 + 2e9 * z[, 3]), 1:20, NA))", "csv", 0),
        ("x <- " + LABELLED.format("na_values = 6"), "sav", 0),
        ("x <- " + LABELLED.format("na_range = c(6, Inf)"), "sav", 0),
        ("x <- " + LABELLED.format("NULL"), "sav", 2),
        (
            "x$V2 <- haven::labelled(replace(z[, 2], 1:9, haven::tagged_na('a')), c(no = haven::tagged_na('a')))",
            "dta",
            0,
        ),
        ("x <- Matrix::Matrix(as.matrix(x * (x > 0)), sparse = TRUE)", "matrix.csv", 0),
    ],
)
def test_an_rds_file_means_what_its_twin_does(session, tmp_path, monkeypatch, change, twin, code):
    monkeypatch.chdir(tmp_path)
    write = {"csv": "write.csv(x, f)", "matrix.csv": "write.csv(as.matrix(x), f)"}.get(
        twin, f"haven::write_{twin}(x, f)"
    )
    files = {"r": str(tmp_path / "x.rds"), "f": str(tmp_path / f"x.{twin}")}
    session.run(f"{NORMAL} x <- as.data.frame(z); {change}; saveRDS(x, r); {write}; NULL", **files)
    for out, file in files.items():
        assert main(["fit", file, "--out", out, "--missing", "pairwise", "--lambdas", "0.1", "--drop-constant"]) == code
    if code == 0:
        pd.testing.assert_frame_equal(pd.read_csv("r/edges.csv"), pd.read_csv("f/edges.csv"), atol=1e-6)


def test_a_sequence_that_r_stores_by_its_ends_is_held_to_the_limit(read_rds):
    with pytest.raises(ValueError, match="size limit"):
        read_rds("structure(list(a = 1:1e9), class = 'data.frame', row.names = c(NA, -1e9L))")


@pytest.mark.parametrize("items", ["psych::bfi[, 1:25]", "psychTools::spi[, 11:145]"])
def test_real_answers_contradict_a_wrong_order_and_not_their_own(session, items):
    codes = pd.DataFrame(session.run(f"unname(as.matrix(na.omit({items})))")).astype(int) - 1

    def named(levels):
        return codes.apply(lambda column: pd.Categorical(np.array(levels)[column], ordered=True))

    assert hg.glasso_path(named(list("abcdef")), lambdas=0.5)
    with pytest.raises(ValueError, match="alphabetical order"):
        hg.glasso_path(
            named(
                [
                    f"{how} {way}"
                    for how, way in zip(
                        ["very", "quite", "a bit", "a bit", "quite", "very"], ["untrue"] * 3 + ["true"] * 3
                    )
                ]
            )
        )
