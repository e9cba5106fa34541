import re
import runpy

import pytest

from tests.manual import EXAMPLES, NEED_R, PAGES, WITH_EXAMPLES, run_docstring, run_page


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in NEED_R], ids=lambda page: page.name)
def test_the_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page)


@pytest.mark.parametrize("script", [file for file in EXAMPLES if file.name not in NEED_R], ids=lambda file: file.name)
def test_the_example_runs_and_draws(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("public", [each for each in WITH_EXAMPLES if each.__name__ not in NEED_R])
def test_the_docstrings_example_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_docstring(public)
