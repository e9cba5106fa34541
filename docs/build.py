"""python docs/build.py [folder]: builds the manual as a static site, by default in build/manual. A warning fails it."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import main

ROOT = Path(__file__).resolve().parents[1]
MODULES = ["hdglasso", *(f"hdglasso.{name}" for name in ("r_compat", "estimators", "covariance", "coding", "plots"))]


def toctree(caption: str, pages: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def stage(source: Path) -> None:
    """The pages keep their places, so their links hold. The README's table gives their order."""
    shutil.copytree(ROOT / "docs/images", source / "docs/images")
    shutil.copytree(ROOT / "examples", source / "examples")
    (source / "examples/GALLERY_HEADER.rst").write_text("Gallery\n=======\n")
    for page in [*ROOT.glob("docs/*.md"), ROOT / "DEVELOPERS.md", ROOT / "CHANGELOG.md"]:
        text = re.sub(r"\]\(\.\./examples/(\w+)\.py\)", r"](../gallery/\1.rst)", page.read_text("utf-8"))
        (source / page.relative_to(ROOT)).write_text(text, "utf-8")
    for module in MODULES:
        (source / f"{module}.rst").write_text(f"{module}\n{'=' * len(module)}\n\n.. automodule:: {module}\n")
    readme = (ROOT / "README.md").read_text("utf-8")
    manual = toctree("Manual", [*re.findall(r"^\| \[.*?\]\((docs/.*?)\.md\)", readme, re.MULTILINE), "gallery/index"])
    rest = toctree("API reference", MODULES) + toctree("Project", ["DEVELOPERS", "CHANGELOG"])
    (source / "index.md").write_text(readme + manual + rest, "utf-8")


if __name__ == "__main__":
    site = sys.argv[1] if sys.argv[1:] else str(ROOT / "build/manual")
    with tempfile.TemporaryDirectory() as scratch:
        stage(source := Path(scratch, "source"))
        status = main(["-q", "-W", "-c", str(ROOT / "docs"), "-d", str(Path(scratch, "trees")), str(source), site])
    print("failed" if status else f"open {Path(site, 'index.html')}")
    sys.exit(status)
