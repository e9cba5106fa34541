"""Draws a network's nodes and their labels."""

import re
from functools import cache
from itertools import chain, count
from typing import Any

import numpy as np

from hdglasso._base.optional import optional_module
from hdglasso._data.tables import Labels
from hdglasso.plots._style import PALETTE, as_text, telling_parts

MARKERS = "osDh"  # once the colours are used up
OUTLINE = "#333333"
DIAMETER = 0.7  # of a node, over the least distance between two
LARGEST_DIAMETER = 44  # points
LETTERS_ON_A_LINE, LETTERS_IN_THE_KEY, LETTERS_BESIDE = 7, 44, 24
MOST_MOVED = 30  # labels; more would find no free place


def _on_lines(label: str) -> str | None:
    """On one or two short lines, if it can be."""
    if len(label) <= LETTERS_ON_A_LINE:
        return label
    breaks = [found.end() for found in re.finditer(r"[\s_./-]|[a-z](?=[A-Z])", label)]
    halves = [(label[:at].rstrip(), label[at:]) for at in breaks]
    best = min(halves, key=lambda pair: max(map(len, pair)), default=(label, ""))
    return "\n".join(best) if max(map(len, best)) <= LETTERS_ON_A_LINE else None


def short_labels(labels: list[str]) -> tuple[list[str], dict[str, str]]:
    """What each node shows, and the meaning of each abbreviation."""
    shown, key, taken = [], {}, set(labels)
    for label in telling_parts(labels, LETTERS_IN_THE_KEY):
        if (text := _on_lines(label)) is None:
            words = re.findall(r"[^\W_]+", label) or ["#"]
            stem = "".join(word[0].upper() + word[1 : max(1, 4 // len(words))] for word in words[:4])
            text = next(each for each in chain([stem], (f"{stem}{k}" for k in count(2))) if each not in taken)
            taken.add(text)
            key[text] = label
        shown.append(text)
    return shown, key


def _width_in_ems(text: str) -> float:
    """Of the circle around it."""
    measure = optional_module("matplotlib.textpath").text_to_path.get_text_width_height_descent
    font, lines = optional_module("matplotlib.font_manager").FontProperties(size=10), text.split("\n")
    return float(np.hypot(max(measure(line, font, False)[0] for line in lines) / 10, 0.9 * len(lines)))


@cache
def _fitter() -> type:
    class Fitter(optional_module("matplotlib.artist").Artist):  # type: ignore[misc]
        """Sizes nodes and labels at each drawing, since only then is the room for the axes known."""

        def __init__(self, spacing: float, dots: list[Any], texts: list[Any], widths: np.ndarray) -> None:
            super().__init__()
            self.set(zorder=0, in_layout=False)
            self.parts = spacing, dots, texts, widths

        def __reduce__(self) -> Any:  # pickle cannot find a local class
            return _new_fitter, (), self.__getstate__()

        def draw(self, _renderer: Any) -> None:
            spacing, dots, texts, widths = self.parts
            (left, _), (right, _) = self.axes.transData.transform([(0, 0), (spacing, 0)])
            diameter = min(DIAMETER * abs(right - left) * 72 / self.axes.figure.dpi, LARGEST_DIAMETER)
            for some, scales in dots:
                some.set_sizes((diameter * scales) ** 2)
            for text, width in zip(texts, widths):
                text.set_fontsize(min(11, 0.9 * diameter / width))

    return Fitter


def _new_fitter() -> Any:
    return object.__new__(_fitter())


def look_of_group(number: int) -> tuple[str, str]:
    """Its colour and its marker."""
    if number < 0:
        return "#f2f2f2", "o"
    return PALETTE[number % len(PALETTE)], MARKERS[number // len(PALETTE) % len(MARKERS)]


def draw_dots(ax: Any, positions: np.ndarray, scales: np.ndarray, groups: np.ndarray, size: float) -> list[Any]:
    """Each group's dots, with their scales."""
    dots, outline = [], {"edgecolors": OUTLINE, "linewidths": min(0.8, size**0.5 / 14), "clip_on": False, "zorder": 2}
    for number in np.unique(groups).tolist():
        (color, marker), members = look_of_group(number), groups == number
        own = scales[members] * (0.85 if marker in "sD" else 1)
        dots.append((ax.scatter(*positions[members].T, size * own**2, color=color, marker=marker, **outline), own))
    return dots


def label_inside(ax: Any, positions: np.ndarray, names: Labels, named: Any, dots: Any, scales: Any) -> dict[str, str]:
    """Nodes grow to fill the room between them. Returns the meaning of each abbreviation."""
    from scipy.spatial import KDTree

    chosen = [j for j, name in enumerate(names) if name in named]
    shown, key = short_labels([str(names[j]) for j in chosen])
    centered = {"ha": "center", "va": "center_baseline", "linespacing": 0.95, "zorder": 3, "in_layout": False}
    texts = [ax.text(*positions[j], as_text(text), **centered) for j, text in zip(chosen, shown)]
    widths = np.array([_width_in_ems(text) for text in shown]) / scales[chosen]
    nearest = KDTree(positions).query(positions, [2])[0] if len(positions) > 1 else np.ones(1)
    spacing = max(nearest.min(), np.median(nearest) / 2, 1e-9)
    # One size for most labels looks calmer than the largest for each.
    ax.add_artist(_fitter()(spacing, dots, texts, np.maximum(widths, np.quantile(widths, 0.75))))
    ax.update_datalim([positions.min(axis=0) - spacing / 2, positions.max(axis=0) + spacing / 2])
    return key


def label_beside(ax: Any, positions: np.ndarray, names: Labels, named: Any, size: float) -> None:
    """Hubs lie close together, so a few labels move aside until they are free, on a line to their node."""
    halo = [optional_module("matplotlib.patheffects").withStroke(linewidth=2.5, foreground="white")]
    chosen, taken = [j for j, name in enumerate(names) if name in named], np.empty((0, 3))
    points = positions * 72 / ax.figure.dpi * min(ax.bbox.size / np.maximum(np.ptp(positions, axis=0), 1e-9))
    near, angles = 2 + size**0.5 / 2, np.pi / 2 + np.arange(8) * np.pi / 4
    ring = np.column_stack([1.8 * np.cos(angles), np.sin(angles)])
    shifts = np.vstack([[0, near], *(ring * reach for reach in (18, 32, 46, 60))])
    for j, text in zip(chosen, telling_parts([str(names[j]) for j in chosen], LETTERS_BESIDE)):
        places, half, best = points[j] + shifts, 2.8 * len(text), 0
        if len(chosen) <= MOST_MOVED:
            gaps = np.abs(places[:, None] - taken[:, :2])
            best = int(((gaps[:, :, 0] < half + taken[:, 2]) & (gaps[:, :, 1] < 11)).any(axis=1).argmin())
            taken = np.vstack([taken, [*places[best], half]])
        line = {"arrowprops": {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "shrinkB": 1}} if best else {}
        style = {"textcoords": "offset points", "ha": "center", "fontsize": 8, "path_effects": halo}
        ax.annotate(as_text(text), positions[j], shifts[best], **style, **line)
