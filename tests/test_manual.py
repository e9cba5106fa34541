import re
import runpy

import pytest

from tests.manual import EXAMPLES, NEED_R, PAGES, ROOT, WITH_EXAMPLES, is_same_output, run_docstring, run_page


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in NEED_R], ids=lambda page: page.name)
def test_the_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(page)


@pytest.mark.parametrize("script", [file for file in EXAMPLES if file.name not in NEED_R], ids=lambda file: file.name)
def test_the_example_runs_and_draws(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "DEVELOPERS.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere_and_no_merge_is_left_over(page):
    text = page.read_text("utf-8")
    assert not re.search("^(<<<<<<<|>>>>>>>)", text, re.M)
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", (page.parent / target if target else page).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_an_output_may_differ_only_by_rounding():
    assert is_same_output("a  0.51 12\nresidual=1.2e-07", "a 0.52 12 residual=8.0e-06")
    for other in ("a 0.53 12", "a 0.51 13", "b 0.51 12", "a 0.51", ""):
        assert not is_same_output("a 0.51 12", other)


@pytest.mark.parametrize("public", [each for each in WITH_EXAMPLES if each.__name__ not in NEED_R])
def test_the_docstrings_example_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_docstring(public)
