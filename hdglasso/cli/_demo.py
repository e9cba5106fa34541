"""hdglasso demo."""

from argparse import Namespace

import hdglasso as hg
from hdglasso.cli._outcome import Exit, Remarks


def run(_arguments: Namespace, _remarks: Remarks) -> Exit:
    from sklearn.datasets import load_wine

    data = load_wine(as_frame=True).data
    n, p = data.shape
    graph = hg.find_graph(data)
    print(f"Which of {p} measurements of {n} wines, from scikit-learn, depend on each other given all the rest?\n")
    print(f"{graph.n_edges} of the {p * (p - 1) // 2} pairs do, with these partial correlations and test statistics:\n")
    print(graph.edges().to_string(index=False, float_format="{:.2f}".format))
    print(f"\nAbout a tenth of them may be false. The fit's optimality residual is {graph.residual:.0e}.")
    return Exit.SUCCESS
