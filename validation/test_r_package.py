"""The R package: its installation, and R CMD check with its testthat tests."""

import ast
import inspect
import os
import re
import subprocess

import pandas as pd
import pytest
from hdglasso.r_compat._in_r.installing import PACKAGE, bound_copy

import hdglasso as hg
from tests.command import hdglasso


def run(*command, cwd=None, **variables):
    return subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=580)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r") / "a user's library"
    result = hdglasso("install-r", "--library", folder)
    assert result.returncode == 0 and str(folder) in result.stdout, result.stderr
    return folder


def test_both_packages_have_one_version():
    assert f"\nVersion: {hg.__version__}\n" in (PACKAGE / "DESCRIPTION").read_text()


STUDY = [name for name in re.findall(r"\w+", (PACKAGE / "NAMESPACE").read_text()) if name in hg.__all__]
ONLY_IN_PYTHON = {"layer", "start", "options"}


@pytest.mark.parametrize("name", [*STUDY, "select"])
def test_a_function_has_the_arguments_and_the_defaults_of_python(library, name):
    in_r = "select_graph" if name == "select" else name
    code = f"f <- formals(hdglasso::{in_r}); writeLines(paste(names(f), sapply(f, deparse)))"
    lines = run("Rscript", "-e", code, R_LIBS=str(library)).stdout.splitlines()
    words = {"NULL": None, "TRUE": True, "FALSE": False, "": inspect.Parameter.empty}
    pairs = (line.split(" ", 1) for line in lines if not line.startswith("..."))
    found = {argument: words[text] if text in words else ast.literal_eval(text) for argument, text in pairs}
    expected = inspect.signature(getattr(hg, name)).parameters
    left_out = ONLY_IN_PYTHON | ({"n_jobs"} if name.endswith("_path") else set())  # which needs a joblib backend
    assert found == {argument: each.default for argument, each in expected.items() if argument not in left_out}


def test_a_study_gives_the_numbers_of_python(library, tmp_path):
    data = pd.DataFrame(hg.simulate(300, 8, "band", seed=0).data).add_prefix("v")
    data.to_csv(tmp_path / "data.csv", index=False)
    code = """study <- hdglasso::run_study(hdglasso::find_graph(read.csv("data.csv")), bootstrap = 20, seed = 2)
        write.csv(study$tables$bootstrap_edges, "edges.csv", row.names = FALSE); cat(study$methods)"""
    printed = run("Rscript", "-e", code, cwd=tmp_path, R_LIBS=str(library)).stdout
    study = hg.run_study(hg.find_graph(data), bootstrap=20, seed=2)
    assert printed == study.methods()
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "edges.csv"), study.bootstrap.edges(), check_dtype=False)


def test_the_vignette_is_installed(library):
    assert "Stability coefficients" in (library / "hdglasso/doc/hdglasso.html").read_text("utf-8")


def test_it_is_bound_to_this_python_whatever_the_environment_says(library):
    code = "library(hdglasso); cat(glasso(diag(2), 1)$wi[1], Sys.getenv('RETICULATE_PYTHON'))"
    assert run("Rscript", "-e", code, R_LIBS=str(library), RETICULATE_PYTHON="elsewhere").stdout == "0.5 elsewhere"


def test_a_python_that_is_gone_is_named(library):
    record = library / "hdglasso/python"
    bound = record.read_text()
    record.write_text("/no/python\n")
    try:
        errors = run("Rscript", "-e", "hdglasso::glasso(diag(2), 1)", R_LIBS=str(library)).stderr
    finally:
        record.write_text(bound)
    assert "/no/python" in errors and "install-r" in errors


@pytest.mark.timeout(600)
def test_r_cmd_check(tmp_path):
    assert run("R", "CMD", "build", bound_copy(tmp_path), cwd=tmp_path).returncode == 0
    profile = tmp_path / "profile"
    (tmp_path / "src/contrib").mkdir(parents=True)
    (tmp_path / "src/contrib/PACKAGES").touch()
    profile.write_text(f"options(repos = c(CRAN = '{tmp_path.as_uri()}'))\n")  # check asks for an index
    result = run(
        "R", "CMD", "check", "--no-manual", *tmp_path.glob("*.tar.gz"), cwd=tmp_path, R_PROFILE_USER=str(profile)
    )
    assert "Status: OK" in result.stdout, result.stdout
    assert "SKIP 0" in (tmp_path / "hdglasso.Rcheck/tests/testthat.Rout").read_text()
