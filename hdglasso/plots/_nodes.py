"""Draws a network's nodes and their labels."""

import colorsys
import re
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from hdglasso._base.optional import optional_module
from hdglasso.plots._style import PALETTE, as_text, telling_parts

MARKERS = "osDh"  # each lap of the colours takes the next
GOLDEN_SHARE = 0.618034  # of the circle of hues; steps of this size never come back to one
RING = "#3b4a5a"
RING_TRACK = "#e3e3e3"
RING_RADII = 0.54, 0.7  # over the diameter of its node
RINGED_SCALE = 0.8  # of a node, to leave room for its ring
OUTLINE = "#333333"
DIAMETER = 0.7  # of a node, over the least distance between two
POINTS_PER_INCH = 72
LARGEST_DIAMETER = 44  # points
LARGEST_FONT = 11  # points
LABEL_WIDTH = 0.9  # of a label within a node, over the node's diameter
LINE_HEIGHT = 0.9  # ems
SQUARE_SCALE = 0.85  # a square or a diamond looks larger than a circle of the same size
COMMON_WIDTH_QUANTILE = 0.75  # labels up to this share a font size, which looks calmer than the largest for each

# The longest texts, in letters. Longer ones say more, but need a smaller font or more room.
LETTERS_ON_A_LINE = 7  # within a node
LETTERS_IN_ABBREVIATION = 4
LETTERS_IN_THE_KEY = 44
LETTERS_BESIDE = 24

# For labels beside their nodes. Lengths are in points.
MOST_MOVED = 30  # labels; more would find no free place
REACHES = (18, 32, 46, 60)  # how far up or down a label may move, nearest first
SIDEWAYS_STRETCH = 1.8  # it moves so much farther to the side, being wider than high
DIRECTIONS = 8
HALF_LETTER_WIDTH = 2.8
LABEL_HEIGHT = 11


def _on_lines(label: str) -> str | None:
    """The label on one or two short lines, broken between words, or None if it is too long for that."""
    if len(label) <= LETTERS_ON_A_LINE:
        return label
    breaks = [found.end() for found in re.finditer(r"[\s_./-]|[a-z](?=[A-Z])", label)]
    halves = [(label[:at].rstrip(), label[at:]) for at in breaks]
    best = min(halves, key=lambda pair: max(map(len, pair)), default=(label, ""))
    if max(map(len, best)) > LETTERS_ON_A_LINE:
        return None
    return "\n".join(best)


def _abbreviation(label: str, taken: set[str]) -> str:
    """The first letters of the label's words, with a number if that text is taken."""
    words = re.findall(r"[^\W_]+", label) or ["#"]
    letters_per_word = max(1, LETTERS_IN_ABBREVIATION // len(words))
    stem = "".join(word[0].upper() + word[1:letters_per_word] for word in words[:LETTERS_IN_ABBREVIATION])
    if stem not in taken:
        return stem
    return next(f"{stem}{k}" for k in count(2) if f"{stem}{k}" not in taken)


def short_labels(labels: dict[int, str]) -> tuple[dict[int, str], dict[int, str]]:
    """By node: what it shows, and what that means if it is an abbreviation."""
    shown = {}
    key = {}
    taken = set(labels.values())
    for j, label in zip(labels, telling_parts(list(labels.values()), LETTERS_IN_THE_KEY)):
        text = _on_lines(label)
        if text is None:
            text = _abbreviation(label, taken)
            taken.add(text)
            key[j] = label
        shown[j] = text
    return shown, key


def _width_in_ems(text: str) -> float:
    """The diameter of the circle around the text, over its font size."""
    measure = optional_module("matplotlib.textpath").text_to_path.get_text_width_height_descent
    size = 10  # any would do
    font = optional_module("matplotlib.font_manager").FontProperties(size=size)
    lines = text.split("\n")
    width = max(measure(line, font, False)[0] for line in lines) / size
    return float(np.hypot(width, LINE_HEIGHT * len(lines)))


@cache
def _fitter() -> type:
    """The class of the artist that sizes the nodes. It is made on first use, since matplotlib is optional."""

    class Fitter(optional_module("matplotlib.artist").Artist):  # type: ignore[misc]
        """Sizes nodes and labels at each drawing, since only then is the room for the axes known."""

        def __init__(self, spacing: float, dots: list[Any], texts: list[Any], widths: np.ndarray, arrows: Any) -> None:
            super().__init__()
            self.set(zorder=0, in_layout=False)
            self.parts = spacing, dots, texts, widths, arrows

        def __reduce__(self) -> Any:  # pickle cannot find a local class
            return _new_fitter, (), self.__getstate__()

        def draw(self, _renderer: Any) -> None:
            spacing, dots, texts, widths, arrows = self.parts
            (left, _), (right, _) = self.axes.transData.transform([(0, 0), (spacing, 0)])
            diameter = DIAMETER * abs(right - left) * POINTS_PER_INCH / self.axes.figure.dpi
            diameter = min(diameter, LARGEST_DIAMETER)
            for some, scales in dots:
                some.set_sizes((diameter * scales) ** 2)
            if arrows is not None:
                arrows.fit_to(diameter)
            for text, width in zip(texts, widths):
                text.set_fontsize(min(LARGEST_FONT, LABEL_WIDTH * diameter / width))

    return Fitter


def _new_fitter() -> Any:
    return object.__new__(_fitter())


def look_of_group(number: int) -> tuple[str, str]:
    """The colour and the marker of a group of nodes. A negative number stands for no group."""
    if number < 0:
        return "#f2f2f2", "o"
    lap, place = divmod(number, len(PALETTE))
    if lap == 0:
        return PALETTE[place], MARKERS[0]
    # In a large graph the markers are too small to tell apart, so each further group has a colour of its own too.
    saturation, value = ((0.85, 0.95), (0.7, 0.68), (0.4, 0.78))[(lap - 1) % 3]
    color = colorsys.hsv_to_rgb(number * GOLDEN_SHARE % 1, saturation, value)
    return optional_module("matplotlib.colors").to_hex(color), MARKERS[lap % len(MARKERS)]


def draw_dots(ax: Any, positions: np.ndarray, scales: np.ndarray, groups: np.ndarray, size: float) -> list[Any]:
    """Draw the nodes. Returns, for each group, its collection of dots and their relative diameters."""
    outline = {"edgecolors": OUTLINE, "linewidths": min(0.8, size**0.5 / 14), "clip_on": False, "zorder": 2}
    dots = []
    for number in np.unique(groups).tolist():
        color, marker = look_of_group(number)
        members = groups == number
        own = scales[members]
        if marker in "sD":
            own = own * SQUARE_SCALE
        collection = ax.scatter(*positions[members].T, size * own**2, color=color, marker=marker, **outline)
        dots.append((collection, own))
    return dots


def draw_rings(ax: Any, positions: np.ndarray, scales: np.ndarray, shares: np.ndarray, size: float) -> list[Any]:
    """Round each node, a ring that is filled clockwise from the top to its share. Returns what `draw_dots` does."""
    wedge = optional_module("matplotlib.patches").Wedge
    inner, outer = RING_RADII
    rings = []
    for color, own in ((RING_TRACK, np.ones(len(shares))), (RING, np.nan_to_num(shares).clip(0, 1))):
        paths = [wedge((0, 0), outer, 90 - 360 * share, 90, width=outer - inner).get_path() for share in own]
        shown = np.flatnonzero(own > 0)
        collection = ax.scatter(*positions[shown].T, size * scales[shown] ** 2, color=color, lw=0, zorder=1.9)
        collection.set(paths=[paths[j] for j in shown], clip_on=False)
        rings.append((collection, scales[shown]))
    return rings


def label_inside(
    ax: Any, positions: np.ndarray, shown_texts: dict[int, str], dots: Any, scales: Any, arrows: Any = None
) -> None:
    """Write these nodes' short texts within them. The nodes grow to fill the room."""
    chosen = list(shown_texts)
    shown = list(shown_texts.values())
    centered = {"ha": "center", "va": "center_baseline", "linespacing": 0.95, "zorder": 3, "in_layout": False}
    texts = [ax.text(*positions[j], as_text(text), **centered) for j, text in zip(chosen, shown)]
    widths = np.array([_width_in_ems(text) for text in shown]) / scales[chosen]
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    nearest = np.sort(distances)[:, 1] if len(positions) > 1 else np.ones(1)  # the first is a node's own
    spacing = max(nearest.min(), np.median(nearest) / 2, 1e-9)  # one close pair does not shrink all the nodes
    widths = np.maximum(widths, np.quantile(widths, COMMON_WIDTH_QUANTILE))
    fitter = _fitter()
    ax.add_artist(fitter(spacing, dots, texts, widths, arrows))
    ax.update_datalim([positions.min(axis=0) - spacing / 2, positions.max(axis=0) + spacing / 2])


def _label_shifts(size: float) -> np.ndarray:
    """The places that a label may take, in points from a node of this area: just above it, and then on wider rings."""
    just_above = [0, 2 + size**0.5 / 2]
    angles = np.pi / 2 + np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    ring = np.column_stack([SIDEWAYS_STRETCH * np.cos(angles), np.sin(angles)])
    return np.vstack([just_above, *(ring * reach for reach in REACHES)])


def _first_free(places: np.ndarray, half_width: float, taken: np.ndarray) -> int:
    """The first of the places at which a label overlaps none that is `taken`, or 0 if there is no such place."""
    gaps = np.abs(places[:, None] - taken[:, :2])
    overlaps = (gaps[:, :, 0] < half_width + taken[:, 2]) & (gaps[:, :, 1] < LABEL_HEIGHT)
    return int(overlaps.any(axis=1).argmin())


def label_beside(ax: Any, positions: np.ndarray, names: dict[int, str], size: float) -> None:
    """Write these nodes' names above them. If they are few, any that would overlap moves aside, on a line."""
    halo = [optional_module("matplotlib.patheffects").withStroke(linewidth=2.5, foreground="white")]
    style = {"textcoords": "offset points", "ha": "center", "fontsize": 8, "path_effects": halo}
    chosen = list(names)
    texts = telling_parts(list(names.values()), LETTERS_BESIDE)
    pixels_per_unit = min(ax.bbox.size / np.maximum(np.ptp(positions, axis=0), 1e-9))
    points = positions * POINTS_PER_INCH / ax.figure.dpi * pixels_per_unit
    shifts = _label_shifts(size)
    taken = np.empty((0, 3))  # x, y and half the width of each label so far
    for j, text in zip(chosen, texts):
        best = 0
        if len(chosen) <= MOST_MOVED:
            places = points[j] + shifts
            half_width = HALF_LETTER_WIDTH * len(text)
            best = _first_free(places, half_width, taken)
            taken = np.vstack([taken, [*places[best], half_width]])
        line = None
        if best > 0:
            line = {"arrowstyle": "-", "lw": 0.5, "shrinkA": 0, "shrinkB": 1}
        ax.annotate(as_text(text), positions[j], shifts[best], arrowprops=line, **style)
