"""hdglasso demo."""

from argparse import Namespace

import hdglasso as hg
from hdglasso.cli._outcome import Exit, Remarks


def run(_arguments: Namespace, _remarks: Remarks) -> Exit:
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer(as_frame=True).data
    selection = hg.select(hg.glasso_path(data), "ebic")
    path, best = selection.path, selection.best
    print("The graphical lasso on scikit-learn's breast cancer data: {} samples, {} variables\n".format(*data.shape))
    print(path.summary().to_string(index=False, float_format="{:.3g}".format))
    print(f"\nEBIC chooses lambda = {best.lam:.3g}, with {best.n_edges} edges. The strongest partial correlations:\n")
    print(best.edges().head(10).to_string(index=False, float_format="{:.3f}".format))
    return Exit.SUCCESS
