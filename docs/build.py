"""python docs/build.py [folder]: builds the manual as a static site, by default in build/manual. A warning fails it."""

import importlib
import inspect
import re
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import main

from hdglasso.r_compat import RSession, RUnavailableError

ROOT = Path(__file__).resolve().parents[1]
MODULES = ["hdglasso", *(f"hdglasso.{name}" for name in ("plots", "r_compat", "estimators", "covariance", "coding"))]
# The R package from which each example takes its data.
DATA_FROM_R = {
    "questionnaire": "psych",
    "microbiome": "phyloseq",
    "senate": "pscl",
    "stocks": "huge",
    "equities": "huge",
}
GALLERY_HEADER = "Gallery\n=======\n\nWhole scripts, each with its figure. Those that take their data from R say so.\n"


def toctree(pages: list[str], *options: str) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", *options, *pages, "```", ""])


def runnable_examples() -> list[str]:
    """All of them, unless R, rpy2 or a package of data is missing."""
    try:
        with RSession() as r:
            found = {name: r.run("nzchar(system.file(package = name))", name=name) for name in DATA_FROM_R.values()}
    except RUnavailableError:
        found = {}
    names = [file.stem for file in ROOT.glob("examples/*.py")]
    return [name for name in names if name not in DATA_FROM_R or found.get(DATA_FROM_R[name])]


def stage_gallery(source: Path, runnable: list[str]) -> None:
    """An example that cannot be run shows its stored figure."""
    shutil.copytree(ROOT / "examples", source / "examples")
    (source / "examples/GALLERY_HEADER.rst").write_text(GALLERY_HEADER)
    for name in set(DATA_FROM_R) - set(runnable):
        script = source / f"examples/{name}.py"
        header, code = script.read_text("utf-8").split('\n"""\n', 1)
        image = f"docs/images/{name}.png"
        thumbnail = f'# sphinx_gallery_thumbnail_path = "{image}"'
        script.write_text(f'{header}\n\n.. image:: /{image}\n"""\n{thumbnail}\n{code}', "utf-8")


def reference_page(module_name: str, name: str, public: object) -> str:
    directive = f"autofunction:: {module_name}.{name}"
    if inspect.isclass(public):
        is_made_by_users = "Parameters\n---" in inspect.getdoc(public)  # a result's constructor is of no use to them
        directive = f"autoclass:: {module_name}.{name}{'' if is_made_by_users else '()'}"
    return f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: hdglasso\n\n.. {directive}\n"


def stage_reference(folder: Path) -> None:
    """A page for each module, with a table of its names; and a page for each name."""
    folder.mkdir()
    for module_name in MODULES:
        module = importlib.import_module(module_name)
        # File systems may not tell `bootstrap` from `Bootstrap`.
        pages = {name: f"{module_name}.{name}" + ("" if name.islower() else "-class") for name in module.__all__}
        lines = [f"# {module_name}", "", inspect.getdoc(module).split("\n\n")[0], "", "| Name | Purpose |", "|---|---|"]
        for name in sorted(pages, key=lambda name: (not name.islower(), name)):
            public = getattr(module, name)
            (folder / f"{pages[name]}.rst").write_text(reference_page(module_name, name, public))
            purpose = " ".join(inspect.getdoc(public).split("\n\n")[0].split()).replace("``", "`").replace("|", r"\|")
            lines.append(f"| [{name}]({pages[name]}.rst) | {purpose} |")
        order = sorted(pages.values(), key=lambda page: (page.endswith("-class"), page))
        (folder / f"{module_name}.md").write_text("\n".join(lines) + "\n" + toctree(order), "utf-8")


def menu() -> str:
    """The README's table gives the sections, and the order of their pages."""
    rows = re.findall(r"^\| (Tutorials|Guides|Reference) \|(.*)", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    sections = {section: re.findall(r"\]\(([\w/-]+)\.md\)", links) for section, links in rows}
    sections["Tutorials"] = [page for page in sections["Tutorials"] if page != "docs/index"] + ["gallery/index"]
    sections["Reference"][:0] = [f"reference/{module}" for module in MODULES]
    return "".join(toctree(pages, f":caption: {section}") for section, pages in sections.items())


def stage_pages(source: Path) -> None:
    """The pages keep their places, so that their links hold. Only the front page moves up."""
    shutil.copytree(ROOT / "docs/images", source / "docs/images")
    for page in [*ROOT.glob("docs/*.md"), ROOT / "DEVELOPERS.md", ROOT / "CHANGELOG.md"]:
        text = re.sub(r"\]\(\.\./examples/(\w+)\.py\)", r"](../gallery/\1.rst)", page.read_text("utf-8"))
        if page.name == "index.md":
            (source / "index.md").write_text(re.sub(r"\]\((?!#)", "](docs/", text) + menu(), "utf-8")
        else:
            (source / page.relative_to(ROOT)).write_text(text.replace("](index.md", "](../index.md"), "utf-8")


if __name__ == "__main__":
    site = sys.argv[1] if sys.argv[1:] else str(ROOT / "build/manual")
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        runnable = runnable_examples()
        stage_pages(source)
        stage_gallery(source, runnable)
        stage_reference(source / "reference")
        to_run = f"sphinx_gallery_conf.filename_pattern=({'|'.join(runnable)})\\.py"
        folders = ["-c", str(ROOT / "docs"), "-d", str(Path(scratch, "trees")), str(source), site]
        status = main(["-q", "-W", "-D", to_run, *folders])
    print("failed" if status else f"open {Path(site, 'index.html')}")
    sys.exit(status)
