"""The R package: its installation, and R CMD check with its testthat tests."""

import os
import subprocess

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
