"""Runs the code on a page of the manual, top to bottom, and the examples in the docstrings.

What a block of Python or R prints stands in a ``text`` block right after it. ``python -m tests.manual [pages]`` writes
those blocks anew, and renews the images that the pages and the examples draw.
"""

import contextlib
import doctest
import importlib
import inspect
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.command import hdglasso

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs/images"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
MODULES = ["hdglasso", *(f"hdglasso.{name}" for name in ("r_compat", "estimators", "covariance", "coding", "plots"))]
PUBLIC = [getattr(module, name) for module in map(importlib.import_module, MODULES) for name in module.__all__]
WITH_EXAMPLES = [each for each in PUBLIC if inspect.isfunction(each) or ">>>" in each.__doc__]
# These need R, or data from the dev extra, so the validation suite runs them.
NEED_R = {"check.md", "questionnaire.md", "questionnaire-in-r.md", "r-package.md", "stocks.md", "mixed.md", "omics.md"}
NEED_R |= {"groups-and-factors.md", "compare_with_r", "RSession", "stockdata"}
NEED_R |= {"stocks.py", "senate.py", "equities.py", "questionnaire.py", "microbiome.py", "brain_regions.py"}

BLOCK = re.compile(
    r"^```(?P<language>python|sh|r)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?", re.S | re.M
)
NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?)")
END_OF_BLOCK = "\f"
RESIDUAL = 1e-4  # smaller numbers in scientific notation are a solver's residuals, which differ between processors


def _run_python(code, name, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(code, name, "exec"), namespace)
    return printed.getvalue()


def _run_commands(code):
    for line in re.findall("^hdglasso (.*)", code.replace("\\\n", ""), re.M):
        result = hdglasso(*shlex.split(line))
        assert result.returncode == 0, result.stderr


def _run_r(blocks):
    """In one session. Returns what each printed."""
    script = f'\ncat("{END_OF_BLOCK}")\n'.join(blocks)
    result = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, timeout=250)
    assert result.returncode == 0, result.stderr
    return result.stdout.split(END_OF_BLOCK)


def printed_by_page(page, with_r):
    """By the position of each block of code that was run, what it printed. Those of R run last."""
    namespace = {}
    printed = {}
    in_r = {}
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if block["language"] == "python":
            printed[block.start()] = _run_python(block["code"], page.name, namespace)
        elif block["language"] == "sh":
            _run_commands(block["code"])
        elif with_r:
            in_r[block.start()] = block["code"]
    if in_r:
        printed |= zip(in_r, _run_r(in_r.values()))
    return printed


def _is_same_number(shown, found):
    """Rounding may move the last digit."""
    if "e" in shown + found and max(abs(float(shown)), abs(float(found))) < RESIDUAL:
        return True
    digits, _, exponent = max(shown, found, key=len).partition("e")
    last_place = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(float(shown) - float(found)) < 1.5 * last_place


def is_same_output(shown, found):
    shown, found = (NUMBER.split(" ".join(text.split())) for text in (shown, found))
    return shown[::2] == found[::2] and all(map(_is_same_number, shown[1::2], found[1::2]))


def run_page(page, with_r=False):
    printed = printed_by_page(page, with_r)
    for block in BLOCK.finditer(page.read_text("utf-8")):
        if block.start() in printed:
            found = printed[block.start()]
            assert is_same_output(block["shown"] or "", found), f"{block['code']}\nprints\n{found}"


def run_docstring(public):
    examples = doctest.DocTestParser().get_doctest(public.__doc__, {}, public.__name__, None, None)
    outcome = doctest.DocTestRunner(verbose=False).run(examples)
    assert outcome.attempted and not outcome.failed


def _renew_output(page):
    printed = printed_by_page(page, with_r=True)

    def renewed(block):
        if block.start() not in printed:
            return block[0]
        code = f"```{block['language']}\n{block['code']}```\n"
        lines = "".join(f"{line.rstrip()}\n" for line in printed[block.start()].strip("\n").splitlines())
        return f"{code}\n```text\n{lines}```\n" if lines else code

    page.write_text(BLOCK.sub(renewed, page.read_text("utf-8")), "utf-8")


def renew(source):
    """Of the figures that it draws, the manual keeps those that it has or shows."""
    shown = {name for page in PAGES for name in re.findall(r"images/([\w-]+\.png)", page.read_text("utf-8"))}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["R_LIBS"] = folder
        if source.suffix == ".py":
            runpy.run_path(str(source))
        else:
            _renew_output(source)
        for image in Path(folder).glob("*.png"):
            if image.name in shown or (IMAGES / image.name).exists():
                shutil.copyfile(image, IMAGES / image.name)


if __name__ == "__main__":
    for each in [Path(name).resolve() for name in sys.argv[1:]] or [*PAGES, *EXAMPLES]:
        renew(each)
