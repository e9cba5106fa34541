"""hdglasso check, compare_with_r, and files that pass between R and the command line."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from hdglasso.r_compat._compare.verdict import FUNCTIONS
from numpy.testing import assert_allclose, assert_array_equal

import hdglasso as hg
from hdglasso import r_compat
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.reading import read_table
from hdglasso.cli import main
from hdglasso.r_compat import compare_with_r
from tests.audit import correlation, dense
from tests.command import hdglasso

HOSTILE = ['"); stop("x', "遺伝子", "<b>|x|</b>", *"defgh"]


@pytest.fixture
def data_file(frame, tmp_path):
    frame.columns = HOSTILE
    frame.to_csv(tmp_path / "data.csv")
    return tmp_path / "data.csv"


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("", "agrees"),
        ("--no-penalize-diagonal --npn spearman", "agrees"),
        ("--method mb --rule and", "agrees"),
        ("--method ct", "agrees"),
        ("--method tiger", "known fault"),
        ("--package huge", "known fault"),
    ],
)
def test_the_installed_command(data_file, tmp_path, options, verdict):
    result = hdglasso("check", data_file, "--report", tmp_path / "report.json", *options.split())
    report = json.loads((tmp_path / "report.json").read_text())
    assert (result.returncode, report["verdict"], len(report["rows"])) == (0, verdict, 10), result.stdout
    assert f"R {report['versions']['R']}" in result.stdout


def test_a_perturbed_answer_fails_the_check(data_file, tmp_path, monkeypatch, capsys):
    honest = r_compat.glassopath

    @functools.wraps(honest)
    def perturbed(**arguments):
        path = honest(**arguments)
        path.wi[0, 2] = path.wi[2, 0] = path.wi[0, 2] + 0.01
        return path

    monkeypatch.setitem(FUNCTIONS, "glassopath", perturbed)
    assert main(["check", str(data_file), "--report", str(tmp_path / "report.md")]) == 1
    assert "differs unexplained" in capsys.readouterr().out
    assert r"\<b\>\|x\|\</b\>" in (tmp_path / "report.md").read_text()


@pytest.mark.parametrize(
    ("method", "field", "change"),
    [
        ("glasso", "icov", lambda matrices: [1.0002 * m for m in matrices]),
        ("glasso", "loglik", lambda values: values + 0.1),
        ("glasso", "path", lambda graphs: graphs[::-1]),
        ("tiger", "beta", lambda matrices: [1.01 * m for m in matrices]),
        ("ct", "path", lambda graphs: graphs[::-1]),
    ],
)
def test_a_fault_of_r_never_covers_for_one_of_ours(session, x0, method, field, change):
    @functools.wraps(r_compat.huge)
    def faulty(**arguments):
        fit = r_compat.huge(**arguments)
        fit._fields[field] = change(fit[field])
        return fit

    assert compare_with_r(faulty, x0, method=method, session=session).verdict == "unexplained"


def test_the_rows_hold_both_objectives(session, x0):
    s = correlation(x0)
    (row,) = compare_with_r(r_compat.glasso, s, 0.2, zero=[(0, 1)], session=session).rows
    assert row.objective_here == pytest.approx(-r_compat.glasso(s, 0.2, 2, [(0, 1)]).loglik) == row.objective_in_r
    assert row.residual_here <= 1e-5 and row.difference < 1e-3


def test_an_r_that_is_merely_slow_is_not_blamed():
    s = correlation(hg.simulate(200, 300, seed=0).data)
    report = compare_with_r("glassopath", s, [0.02, 0.01], timeout=0.2)
    assert report.verdict == "unexplained" and "did not return" in str(report)


@pytest.mark.parametrize(("method", "criterion"), [("glasso", "ebic"), ("mb", "stars"), ("mb", "ric"), ("ct", "stars")])
def test_the_rds_file_works_in_r(r, frame, data_file, tmp_path, method, criterion):
    lambdas = [0.1, 0.3, 0.02, 0.5]
    command = "fit", data_file, "--out", tmp_path / "out", "--rds", "--method", method, "--lambdas", *lambdas
    assert hdglasso(*command, "--select", "stars", "--seed", 1).returncode == 0
    found = r(
        """
        fit <- readRDS(file); pdf(NULL); plot(fit); plot(fit, align = TRUE)
        own <- huge(fit$data, fit$lambda, method = fit$method)
        choose <- function(fit) {set.seed(1); huge.select(fit, criterion)}
        list(printed = capture.output(print(fit)), expected = capture.output(print(own)), fit = unclass(fit),
             names = enc2utf8(colnames(fit$path[[1]])), chosen = choose(fit)$refit, own = choose(own)$refit)
        """,
        file=str(tmp_path / "out/path.rds"),
        criterion=criterion,
    )
    assert_array_equal(found["printed"], found["expected"])
    assert_array_equal(found["chosen"], found["own"])
    assert found["names"].tolist() == HOSTILE
    fit, table = found["fit"], pd.read_csv(tmp_path / "out/path.csv")
    assert fit["lambda"][int(fit["opt.index"]) - 1] == table["lambda"][table["selected"]].item()
    assert_array_equal(
        fit["path"], [dense(graph) for graph in r_compat.huge(frame, sorted(lambdas)[::-1], method=method).path]
    )


@pytest.mark.parametrize("row_names", ["NULL", "paste('s', 1:12)", "c(5, 100000, 30:21)"])
@pytest.mark.parametrize(
    "write",
    [
        "write.csv(x, f)",
        "write.csv(x, f, row.names = FALSE)",
        "write.csv(unname(x), f)",
        "write.csv2(x, f)",
        "write.csv2(x, f, row.names = FALSE)",
        "write.table(x, f)",
        "write.table(x, f, dec = ',')",
        "write.table(x, f, row.names = FALSE)",
        "write.table(x, f, col.names = FALSE)",
        "write.table(x, f, row.names = FALSE, col.names = FALSE)",
        "write.table(x, f, sep = '\t', quote = FALSE)",
        "write.table(x, f, sep = '\t', col.names = NA)",
        "write.csv(x, f); write.csv(read.csv(f), f)",
        "colnames(x) <- 2001:2003; write.csv(x, f, row.names = FALSE)",
        "saveRDS(x, f)",
        "saveRDS(ts(x), f)",
        "saveRDS(data.frame(id = 101:112, x), f)",
        "saveRDS(data.frame(day = Sys.Date() + 1:12, x), f)",
        "saveRDS(as.data.frame(x), f, compress = 'xz')",
    ],
)
def test_whatever_r_writes(r, x0, tmp_path, write, row_names):
    file = tmp_path / ("x.rds" if "RDS" in write else "x.txt")
    r(f"dimnames(x) <- list({row_names}, c('a', 'b b', 'c')); {write}; NULL", x=x0[:12, :3], f=str(file))
    assert_allclose(read_table(file, ReadOptions()).data.to_numpy(np.float64), x0[:12, :3], rtol=1e-13)
