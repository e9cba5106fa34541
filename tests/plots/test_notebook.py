"""What a notebook shows of a result: its figure once, in a real kernel, and a short repr."""

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import hdglasso as hg
from hdglasso import r_compat

SETUP = """
import io, numpy as np, hdglasso as hg
from hdglasso import r_compat
path = hg.glasso_path(np.random.default_rng(0).standard_normal((40, 5)))
"""
CELLS = [
    "path.plot()",
    "path[-1].plot()",
    "figure = path.plot()",
    "figure",
    "path.plot();",
    "path.plot().savefig(io.BytesIO())",
    "r_compat.huge_generator(20, 5, vis=True)",
    "import matplotlib.pyplot as plt; path.plot(); plt.show()",
    "path[-1].plot(ax=plt.subplots()[1])",
]


@pytest.mark.parametrize("opening", ["", "%matplotlib inline", "import matplotlib.pyplot"])
def test_each_plot_appears_once(opening, monkeypatch, tmp_path):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in [opening, SETUP, *CELLS]])
    NotebookClient(notebook, timeout=120, kernel_name="python3").execute()
    images = {cell.source: sum("image/png" in out.get("data", {}) for out in cell.outputs) for cell in notebook.cells}
    assert images == {opening: 0, SETUP: 0} | dict.fromkeys(CELLS, 1)


def test_in_a_script_a_plot_is_the_current_figure(frame):
    assert hg.glasso_path(frame).plot() is plt.gcf()
    r_compat.huge_generator(20, 5, vis=True)
    assert len(plt.get_fignums()) == 2


def test_r_lists_print_one_line_for_each_field(x0):
    s = np.corrcoef(x0, rowvar=False)
    for result in (r_compat.glasso(s, 0.1), r_compat.glassopath(s, trace=0)):
        lines = repr(result).splitlines()
        assert [line.split()[0] for line in lines[1:]] == [f"${name}" for name in result]
        assert max(map(len, lines)) < 100 and "20 x 20" in lines[1]
