"""Runs the code on a page of the manual, top to bottom."""

import re
import shlex
from pathlib import Path

from tests.command import hdglasso

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
NEED_R = {"check.md", "stocks.md", "stocks.py", "senate.py", "equities.py"}


def run_page(page):
    namespace = {}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for line in re.findall("^hdglasso (.*)", code, re.MULTILINE) if language == "sh" else ():
            result = hdglasso(*shlex.split(line))
            assert result.returncode == 0, result.stderr
