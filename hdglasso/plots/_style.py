"""What all figures share."""

import os
import re
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from hdglasso._base.optional import optional_module

POSITIVE, NEGATIVE, NEUTRAL, ACCENT = "#2166ac", "#b2182b", "#555555", "#d95f02"
# Okabe and Ito's colours, which the colour-blind can tell apart. Nodes get Paul Tol's, under black text.
LINE_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
PALETTE = ("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00", "#dddddd")
DIVERGING = "RdBu"  # blue is positive, as for edges


def _close_if_result_of_cell(figure: Any, **_: Any) -> None:
    hook = sys.displayhook
    if getattr(hook, "is_active", False) or getattr(hook, "msg", None):  # IPython's sign of that, or ipykernel's
        optional_module("matplotlib.pyplot").close(figure)


def shown_once(figure: Any) -> Any:
    """A notebook shows a cell's result, and then every figure open in pyplot. The first makes this one leave pyplot."""
    if "inline" in optional_module("matplotlib").get_backend():
        figure._repr_mimebundle_ = partial(_close_if_result_of_cell, figure)  # IPython calls it for each display
    return figure


def new_figure(width: float, height: float, *grid: int, **options: Any) -> tuple[Any, Any]:
    pyplot = optional_module("matplotlib.pyplot")
    figure, axes = pyplot.subplots(*grid, figsize=(width, height), layout="constrained", **options)
    return shown_once(figure), axes


def legend_of(owner: Any, handles: Any, names: Iterable[str], **options: Any) -> None:
    """matplotlib would drop a name that starts with an underscore."""
    legend = owner.legend(handles, [""] * len(handles), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names):
        text.set_text(name)


def label_axes(ax: Any, x: str, y: str) -> None:
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)


def lambda_axis(ax: Any, lambdas: Any, y: str) -> None:
    """Decreasing from left to right, so that the graph grows as one reads."""
    ticker = optional_module("matplotlib.ticker")
    if min(lambdas) > 0:
        ax.set_xscale("log")
        span = max(lambdas) / min(lambdas)
        ax.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1,) if span > 300 else (1, 2, 5)) if span > 6 else ticker.MaxNLocator(5)
        )
        ax.xaxis.set_major_formatter("{x:.3g}")
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.invert_xaxis()
    label_axes(ax, "λ", y)


def telling_parts(labels: list[str], longest: int) -> list[str]:
    """If some are too long, they lose the words that all begin with, and then their middles."""
    if max(map(len, labels), default=0) <= longest:
        return labels
    stem = re.sub(r"[^\W_]*$", "", os.path.commonprefix(labels))  # noqa: RUF071
    rests = [label[len(stem) :] for label in labels]
    rests = rests if all(rests) else labels
    return [rest if len(rest) <= longest else f"{rest[: longest // 2]}…{rest[1 - longest // 2 :]}" for rest in rests]


def as_text(label: Any) -> str:
    """A user's label, with no dollar sign read as mathematics."""
    return str(label).replace("$", r"\$")
