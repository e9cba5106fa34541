"""Runs the code on a page of the manual, top to bottom, and the examples in the docstrings."""

import doctest
import importlib
import inspect
import re
import shlex
import subprocess
from pathlib import Path

from tests.command import hdglasso

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
MODULES = ["hdglasso", *(f"hdglasso.{name}" for name in ("r_compat", "estimators", "covariance", "coding", "plots"))]
PUBLIC = [getattr(module, name) for module in map(importlib.import_module, MODULES) for name in module.__all__]
WITH_EXAMPLES = [each for each in PUBLIC if inspect.isfunction(each) or ">>>" in each.__doc__]
NEED_R = {"check.md", "questionnaire.md", "r-package.md", "stocks.md", "stocks.py", "senate.py", "equities.py"}
NEED_R |= {"omics.md", "groups-and-factors.md", "compare_with_r", "RSession", "stockdata"}


def run_page(page, with_r=False):
    namespace = {}
    for language, code in re.findall(r"^```(python|sh|r)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        if language == "r" and with_r:
            result = subprocess.run(["Rscript", "-"], input=code, capture_output=True, text=True, timeout=200)
            assert result.returncode == 0, result.stderr
        for line in re.findall("^hdglasso (.*)", code.replace("\\\n", ""), re.M) if language == "sh" else ():
            result = hdglasso(*shlex.split(line))
            assert result.returncode == 0, result.stderr


def run_docstring(public):
    examples = doctest.DocTestParser().get_doctest(public.__doc__, {}, public.__name__, None, None)
    outcome = doctest.DocTestRunner(verbose=False).run(examples)
    assert outcome.attempted and not outcome.failed
