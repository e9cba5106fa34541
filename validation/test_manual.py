import runpy

import pytest

from tests.manual import EXAMPLES, NEED_R, PAGES, WITH_EXAMPLES, run_docstring, run_page

IN_R = [page for page in PAGES if page.name in NEED_R or "```r\n" in page.read_text("utf-8")]
PRINTED = {
    "stocks.py": "Yahoo Inc.: AMZN, EBAY, NTAP",
    "senate.py": "edges join senators of one party",
    "equities.py": "29 stocks, 11 periods",
    "questionnaire.py": "edges among 25 items",
    "microbiome.py": "edges among",
    "brain_regions.py": "join a region to its twin",
}


@pytest.mark.parametrize("page", IN_R, ids=lambda page: page.name)
def test_the_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("R_LIBS", str(tmp_path))  # where install-r then installs
    run_page(page, with_r=True)


@pytest.mark.parametrize("script", [file for file in EXAMPLES if file.name in NEED_R], ids=lambda file: file.name)
def test_the_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert PRINTED[script.name] in capsys.readouterr().out


@pytest.mark.parametrize("public", [each for each in WITH_EXAMPLES if each.__name__ in NEED_R])
def test_the_docstrings_example_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_docstring(public)
