"""Regenerates tests/r_compat/r_outputs.json from the installed R."""

import json
from pathlib import Path

from hdglasso.r_compat import RSession
from tests.r_cases import CASES, S, X

if __name__ == "__main__":
    with RSession() as r:
        versions = r.versions("glasso", "huge", "qgraph")
        r.run("library(glasso); library(huge); NULL")
        results = {
            name: {"code": code, "values": r.run(f"signif(as.vector(unlist({{{code}}})), 14)", x=X, s=S).tolist()}
            for name, (code, _, _) in CASES.items()
        }
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(result)}" for name, result in results.items())
    file = Path(__file__).parents[1] / "tests/r_compat/r_outputs.json"
    file.write_text(f'{{"versions": {json.dumps(versions)}, "results": {{\n{lines}\n}}}}\n')
