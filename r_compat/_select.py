"""R's huge.select."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.arguments import check_choice, check_integer, check_number, check_repeats
from hdglasso._paths.path import subpath
from hdglasso._resample.plans import GivenRows
from hdglasso._selection import CRITERIA
from hdglasso._selection.choose import warn_of_doubts
from hdglasso._selection.criterion import Effort
from hdglasso._selection.information import EbicOfAllRows
from hdglasso._selection.ric import ric_on
from hdglasso._selection.rule import check_applies_to_path
from hdglasso._selection.stars import stars_on, subsample_size

from ._huge import DESCRIPTIONS, Huge, dense_covariance, dense_precision, sparsity_of
from ._random import stream
from ._result import Later, progress_for, report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_CRITERIA = {"mb": "ric", "tiger": "ric", "ct": "stars", "glasso": "ebic"}
CHOICE_FIELDS = ("opt.index", "opt.icov", "opt.cov", "ebic.score", "merge", "variability")


class Select(Huge):
    """The result of `huge_select`."""

    optional = (*Huge.optional, *CHOICE_FIELDS)

    def __repr__(self) -> str:
        lines = [
            f"Model: {DESCRIPTIONS[self.method]}",
            f"selection criterion: {self.criterion}",
            *(["lossy screening: on"] if self.scr else []),
            f"Graph dimension: {self.refit.shape[0]}",
            f"sparsity level {self.opt_sparsity:.7g}",
        ]
        return "\n".join(lines)

    def plot(self) -> Figure:  # type: ignore[override]
        """Draw the chosen graph, and the sparsity curve with the choice marked."""
        from ._plot import plot_select

        return plot_select(self)


def _rotations(n: int, count: int) -> np.ndarray:
    """R's draws, less the shift by n, which moves nothing."""
    shifts = 1 + (stream.get().sample(n, count) if n > count else np.arange(n))
    return shifts[shifts != n] if len(shifts) > 1 or shifts[0] != n else np.array([n // 2])


def huge_select(
    est: Huge,
    criterion: str | None = None,
    ebic_gamma: float = 0.5,
    stars_thresh: float = 0.1,
    stars_subsample_ratio: float | None = None,
    rep_num: int = 20,
    verbose: bool = True,
    num_cores: int | None = None,
    *,
    n: int | None = None,
) -> Select:
    """R's ``huge.select``: choose one graph. After `set_seed`, the random draws are R's.

    Parameters
    ----------
    est : Huge
        A result of `huge`.
    criterion : {"ric", "stars", "ebic"}, optional
        By default "ric" for mb and tiger, "stars" for ct, and "ebic" for glasso, the only one it suits.
    ebic_gamma : float
        0 gives BIC.
    stars_thresh, stars_subsample_ratio : float
        The instability to stay below, and the share of rows in a subsample (10 / sqrt(n) if n > 144,
        else 0.8).
    rep_num : int
        How many subsamples or rotations.
    verbose : bool
        Print a line, and show a progress bar on long work.
    num_cores : int, optional
        All by default. It never changes the result.
    n : int, optional
        The sample size, for "ebic" when `est` was fitted to a covariance matrix.

    Returns
    -------
    Select
        The fields of `est`, with ``criterion``, ``refit``, ``opt_lambda``, ``opt_sparsity`` and, where they
        apply, the 0-based ``opt_index``, ``opt_icov``, ``opt_cov``, ``ebic_score``, ``merge`` and
        ``variability``.

    References
    ----------
    Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph
    estimation in R. Journal of Machine Learning Research 13.

    Liu, Roeder and Wasserman (2010). Stability approach to regularization selection (StARS) for high dimensional
    graphical models. NIPS 23.

    Foygel and Drton (2010). Extended Bayesian information criteria for Gaussian graphical models. NIPS 23.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.r_compat import huge, huge_select, set_seed
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> set_seed(1)
    >>> huge_select(huge(data, verbose=False), "ric", verbose=False).refit.shape
    (6, 6)
    """
    if not isinstance(est, Huge):
        raise TypeError(f"est must be a result of huge, not {type(est).__name__}")
    criterion = check_choice("criterion", criterion, ("ric", "stars", "ebic", None)) or DEFAULT_CRITERIA[est.method]
    n = None if n is None else check_integer("n", n, 2)
    rep_num = check_repeats("rep_num", rep_num)
    path = subpath(est.graph_path, range(len(est.graph_path)), n)  # it keeps to R's grid
    fields: dict[str, Any] = {}
    if n not in (None, rows := path.n_samples):
        raise ValueError(f"n is {n}, but the data have {rows} rows")
    if criterion == "ebic" and est.method != "glasso":
        raise ValueError(f'criterion "ebic" needs method="glasso", not {est.method!r}')
    if criterion == "ebic" and rows is None:
        raise ValueError("est was fitted to a covariance matrix, so pass the sample size as n")
    check_applies_to_path(CRITERIA[criterion], path)
    effort = Effort(n_jobs=num_cores, progress=progress_for(verbose))
    assert rows is not None
    if criterion == "ebic":
        chosen = EbicOfAllRows(gamma=check_number("ebic_gamma", ebic_gamma)).choose(path, Effort())
        fields = {"ebic.score": chosen.scores, "opt.index": chosen.index}
    elif criterion == "ric":
        chosen = ric_on(path, _rotations(rows, rep_num), effort)
    else:
        threshold = check_number("stars_thresh", stars_thresh, 0, 1, above=True)
        size = subsample_size(rows, stars_subsample_ratio, "stars_subsample_ratio")
        subsamples = [stream.get().sample(rows, size) for _ in range(rep_num)]
        chosen = stars_on(path, GivenRows(subsamples), threshold, effort)
        warn_of_doubts(chosen, could_continue=False)
        fields = {"merge": chosen.details["frequencies"], "variability": chosen.scores, "opt.index": chosen.index}
    best = chosen.best
    fields |= {
        "criterion": criterion,
        "refit": best.adjacency,
        "opt.lambda": best.lam,
        "opt.sparsity": sparsity_of(best),
    }
    for name, make in (("icov", dense_precision), ("cov", dense_covariance)):
        if name in est:
            fields[f"opt.{name}"] = Later(partial(make, best))
    report(verbose, f"Conducting {criterion} selection....done")
    kept = {name: value for name, value in est._fields.items() if name not in CHOICE_FIELDS}
    return Select(kept | fields, est.graph_path)
