"""What all figures share."""

import os
import re
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from hdglasso._base.arguments import check_number
from hdglasso._base.optional import optional_module

POSITIVE = "#2166ac"
NEGATIVE = "#b2182b"
NEUTRAL = "#555555"
UNSIGNED = "#666666"
ACCENT = "#d95f02"
# Lines get Okabe and Ito's colours, which the colour-blind can tell apart, and a grey.
# Nodes get Paul Tol's and a violet, under black text.
LINE_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
PALETTE = ("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#bbcc33", "#bb99dd")
PAGE_WIDTH = 7.0  # inches of text on a page; a wider figure is shrunk in print, and its lettering with it
DIVERGING = "RdBu"  # blue is positive, as for edges

# Ticks on an axis of lambdas, by the ratio of the largest to the smallest. Denser ones would crowd a longer span.
SPAN_FOR_DECADES = 300  # beyond this, only powers of ten
SPAN_FOR_LOG_TICKS = 6  # beyond this, 1, 2 and 5 times those; up to it, round numbers


def _close_if_result_of_cell(figure: Any, **_: Any) -> None:
    hook = sys.displayhook
    if getattr(hook, "is_active", False) or getattr(hook, "msg", None):  # IPython's sign of that, or ipykernel's
        optional_module("matplotlib.pyplot").close(figure)


def shown_once(figure: Any) -> Any:
    """Return the figure, arranged so that a notebook shows it only once.

    A notebook shows a cell's result, and then every figure that is open in pyplot. So a figure that is displayed as
    the result is closed in pyplot.
    """
    if "inline" in optional_module("matplotlib").get_backend():
        figure._repr_mimebundle_ = partial(_close_if_result_of_cell, figure)  # IPython calls it for each display
    return figure


def _checked_size(figsize: Any) -> tuple[float, float]:
    if np.shape(figsize) != (2,):
        raise ValueError(f"figsize must be a width and a height in inches, not {figsize!r}")
    width, height = (check_number("figsize", each, above=True) for each in figsize)
    return width, height


def new_figure(width: float, height: float, *grid: int, figsize: Any = None, **options: Any) -> tuple[Any, Any]:
    """Of the caller's `figsize`, or else of this size."""
    pyplot = optional_module("matplotlib.pyplot")
    size = (width, height) if figsize is None else _checked_size(figsize)
    figure, axes = pyplot.subplots(*grid, figsize=size, layout="constrained", **options)
    for ax in figure.axes:
        ax.set_title("", y=1)  # or matplotlib would measure all the ticks at each drawing, to find a title's place
    return shown_once(figure), axes


def legend_of(owner: Any, handles: Any, names: Iterable[str], **options: Any) -> Any:
    """Add a legend to a figure or axes. The names are set afterwards, or one that starts with "_" would be dropped."""
    legend = owner.legend(handles, [""] * len(handles), frameon=False, **options)
    for text, name in zip(legend.get_texts(), names):
        text.set_text(name)
    return legend


def draw_bars(ax: Any, lengths: Any, color: str, thickness: float) -> None:
    """A horizontal bar from 0 for each row. They are one artist, where `barh` would make one of each."""
    rows = np.arange(len(lengths))[:, None]
    x = np.outer(lengths, [0, 1, 1, 0])
    y = rows + thickness / 2 * np.array([-1, -1, 1, 1])
    bars = optional_module("matplotlib.collections").PolyCollection(np.stack([x, y], axis=2), color=color, lw=0)
    ax.add_collection(bars)


def label_axes(ax: Any, x: str, y: str) -> None:
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)


def say_why_empty(ax: Any, reason: str) -> None:
    """Write the reason in the middle of an empty panel, and remove its x ticks, which would mean nothing."""
    ax.set_xticks([])
    ax.text(0.5, 0.5, reason, transform=ax.transAxes, ha="center", va="center", fontsize=8)


def lambda_axis(ax: Any, lambdas: Any, y: str) -> None:
    """Make lambda the x axis, decreasing from left to right so that the graph grows as one reads, and label both."""
    ticker = optional_module("matplotlib.ticker")
    if min(lambdas) > 0:
        ax.set_xscale("log")
        span = max(lambdas) / min(lambdas)
        if span > SPAN_FOR_DECADES:
            locator = ticker.LogLocator(subs=(1,))
        elif span > SPAN_FOR_LOG_TICKS:
            locator = ticker.LogLocator(subs=(1, 2, 5))
        else:
            locator = ticker.MaxNLocator(5)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter("{x:.3g}")
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    ax.invert_xaxis()
    label_axes(ax, "λ", y)


def _without_middle(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}…{text[1 - half :]}"


def telling_parts(labels: list[str], longest: int) -> list[str]:
    """The labels in at most `longest` letters. If any is too long, all lose their common first words, then middles."""
    if max(map(len, labels), default=0) <= longest:
        return labels
    common = os.path.commonprefix(labels)  # noqa: RUF071
    stem = re.sub(r"[^\W_]*$", "", common)  # whole words only
    rests = [label[len(stem) :] for label in labels]
    if not all(rests):  # one label is the stem itself
        rests = labels
    return [_without_middle(rest, longest) for rest in rests]


def as_text(label: Any) -> str:
    """A user's label, with no dollar sign read as mathematics."""
    return str(label).replace("$", r"\$")


def left_out(count: int, groups: str, least: int) -> str:
    """For a title: the nodes that are not drawn, since their `groups` are too small."""
    nodes, verb = ("node", "is") if count == 1 else ("nodes", "are")
    return f"{count:,} {nodes} in {groups} of fewer than {least} {verb} left out"
