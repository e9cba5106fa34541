"""
Graphs of the S&P 500
=====================

The graphical lasso beside the parallel lasso. Needs R's huge for the data.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hdglasso as hg
from hdglasso.r_compat import stockdata

stocks = stockdata()
tickers, sectors, names = stocks.info.T
returns = np.log(pd.DataFrame(stocks.data, columns=tickers)).diff().dropna()
# The prices are not adjusted for splits, so a few returns are huge.
reach = 3 * (returns - returns.mean()).abs().mean()
returns = returns.clip(returns.mean() - reach, returns.mean() + reach, axis=1)

graphs = {
    "Graphical lasso": hg.glasso_path(returns, lambdas=0.46)[0],
    "Parallel lasso": hg.neighborhood_path(returns, lambdas=0.34, rule="and")[0],
}
name_of = dict(zip(tickers, names))
figure, axes = plt.subplots(1, 2, figsize=(15, 7), layout="constrained")
for ax, (title, graph) in zip(axes, graphs.items()):
    title = f"{title}, λ = {graph.lam}: {graph.n_edges} edges"
    print(title)
    for ticker in ("YHOO", "TGT"):
        print(f"  {name_of[ticker]}: {', '.join(graph.neighbors(ticker))}")
    graph.plot(groups=sectors, labels=["YHOO", "TGT"], title=title, legend=ax is axes[1], ax=ax)
figure.savefig("stocks.png", dpi=100)
