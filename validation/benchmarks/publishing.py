"""Puts a benchmark's tables into the manual. Each goes below a mark such as ``<!-- graphs 2 -->``."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def publish(name, tables):
    for number, lines in enumerate(tables, 1):
        mark = f"<!-- {name} {number} -->\n"
        pages = [page for page in DOCS.glob("*.md") if mark in page.read_text("utf-8")]
        if len(pages) != 1:
            raise ValueError(f"one page of the manual must have the mark {mark}")
        before, _, after = pages[0].read_text("utf-8").partition(mark)
        table = "".join(f"{line}\n" for line in lines)
        without_old_table = re.sub(r"\A\n(\|.*\n)+", "", after)
        pages[0].write_text(f"{before}{mark}\n{table}{without_old_table}", "utf-8")
