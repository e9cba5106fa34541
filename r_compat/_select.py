"""R's huge.select."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._arguments import check_choice, check_integer, check_number
from hdglasso._selection.choose import warn_of_doubts
from hdglasso._selection.deviance import gaussian_deviance
from hdglasso._selection.information import price_of_edge
from hdglasso._selection.refit import data_of
from hdglasso._selection.ric import ric_on
from hdglasso._selection.stars import stars_on, subsample_size

from ._huge import MODELS, Huge, dense_covariance, dense_precision, sparsity_of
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
            f"Model: {MODELS[self.method]}",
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
    shifts = 1 + (stream.sample(n, count) if n > count else np.arange(n))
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
    """
    if not isinstance(est, Huge):
        raise TypeError(f"est must be a result of huge, not {type(est).__name__}")
    criterion = check_choice("criterion", criterion, ("ric", "stars", "ebic", None)) or DEFAULT_CRITERIA[est.method]
    path, rep_num = est.graph_path, check_integer("rep_num", rep_num)
    fields: dict[str, Any] = {}
    if n is not None and path.n_samples not in (None, check_integer("n", n, 2)):
        raise ValueError(f"n is {n}, but the data have {path.n_samples} rows")
    if criterion == "ebic":
        if est.method != "glasso":
            raise ValueError(f'criterion "ebic" needs method="glasso", not {est.method!r}')
        if (n := path.n_samples or n) is None:
            raise ValueError("est was fitted to a covariance matrix, so pass the sample size as n")
        price = price_of_edge(n, len(path.labels), check_number("ebic_gamma", ebic_gamma))
        scores = gaussian_deviance(path._problem.input, path._problem.sample, n)(path) + price * est.df
        fields = {"ebic.score": scores, "opt.index": int(scores.argmin())}
        best = path[int(scores.argmin())]
    elif criterion == "ric":
        best = ric_on(path, _rotations(len(data_of(path, "ric")), rep_num), num_cores, progress_for(verbose)).best
    else:
        rows, threshold = (len(data_of(path, "stars")), check_number("stars_thresh", stars_thresh, 0, 1, above=True))
        size = subsample_size(rows, stars_subsample_ratio, "stars_subsample_ratio")
        subsamples = [stream.sample(rows, size) for _ in range(rep_num)]
        chosen = stars_on(path[:], subsamples, np.asarray, threshold, num_cores, progress_for(verbose))  # R's grid
        warn_of_doubts(chosen)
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
    return Select(kept | fields, path)
