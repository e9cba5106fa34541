"""What explains a network drawing: its colours and widths, and below it the meaning of the nodes' labels."""

import math
import textwrap
from typing import Any

import numpy as np

from hdglasso._base.optional import optional_module
from hdglasso.plots._edges import EdgeScale, colors_of
from hdglasso.plots._nodes import OUTLINE, POINTS_PER_INCH, RING, look_of_group
from hdglasso.plots._style import NEGATIVE, POSITIVE, UNSIGNED, as_text, legend_of

Entry = tuple[str, dict[str, Any]]  # a name, and the style of the line or the marker beside it

MOST_NAMED_GROUPS = 18
LEGEND_FONT = 8  # points
KEY_FONT = 7
KEY_SPACING = 0.3  # ems between two entries
LETTER_WIDTH = 0.53  # ems, on average
MOST_KEY_COLUMNS = 4
LETTERS_BETWEEN_COLUMNS = 7  # with a marker
LETTERS_BESIDE_A_NAME = 9  # in a legend, for its line
NARROWEST_WRAPPED = 45  # letters; long entries get fewer columns rather than shorter lines


def _marker_of(number: int, size: float) -> dict[str, Any]:
    color, marker = look_of_group(number)
    return {"ls": "", "marker": marker, "ms": size, "mfc": color, "mec": OUTLINE, "mew": 0.6}


def edge_entries(values: np.ndarray, are_signed: np.ndarray, scale: EdgeScale | None) -> list[Entry]:
    """The colours that these weights have, and three widths."""
    if scale is None:
        return []
    used = set(colors_of(values, are_signed))
    meanings = {POSITIVE: "positive", NEGATIVE: "negative", UNSIGNED: "no sign"}
    entries: list[Entry] = [(name, {"color": color, "lw": 2.5}) for color, name in meanings.items() if color in used]
    for size, width, opacity in zip(sizes := scale.key(), scale.widths(sizes), scale.opacities(sizes)):
        entries.append((f"{size:.2g}", {"color": "#222222", "lw": width, "alpha": opacity}))
    return entries


def node_entries(numbers: np.ndarray, groups: list[Any], ring: str | None) -> list[Entry]:
    """The groups that these nodes are in, and what their rings show."""
    present = np.unique(numbers[numbers >= 0]).tolist()
    entries = [(as_text(groups[number]), _marker_of(number, 8)) for number in present[:MOST_NAMED_GROUPS]]
    if len(present) > MOST_NAMED_GROUPS:
        entries.append((f"and {len(present) - MOST_NAMED_GROUPS:,} more", {"ls": ""}))
    if present and (numbers < 0).any():
        entries.append(("other", _marker_of(-1, 8)))
    if ring is not None:
        entries.append((ring, {"ls": "", "marker": "o", "ms": 8, "mfc": "none", "mec": RING, "mew": 2}))
    return entries


def _add_legend(owner: Any, entries: list[Entry], **options: Any) -> Any:
    line = optional_module("matplotlib.lines").Line2D
    handles = [line([], [], solid_capstyle="butt", **style) for _, style in entries]
    return legend_of(owner, handles, [name for name, _ in entries], **options)


def _letters_across(owner: Any, font: float) -> int:
    return int(owner.bbox.width / owner.figure.dpi * POINTS_PER_INCH / (LETTER_WIDTH * font))


def draw_legend(axes: list[Any], entries: list[Entry]) -> float:
    """Beside a single drawing, and above several. Returns the inches of height that it takes."""
    if not entries:
        return 0
    if len(axes) == 1:
        _add_legend(axes[0], entries, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=LEGEND_FONT)
        return 0
    figure = axes[0].figure
    longest = max(len(name) for name, _ in entries)
    columns = max(_letters_across(figure, LEGEND_FONT) // (longest + LETTERS_BESIDE_A_NAME), 1)
    _add_legend(figure, entries, loc="outside upper center", ncols=columns, fontsize=LEGEND_FONT, columnspacing=1.2)
    return math.ceil(len(entries) / columns) * 1.6 * LEGEND_FONT / POINTS_PER_INCH


def draw_key(ax: Any, meanings: list[tuple[str, int]], *, of_whole_figure: bool) -> float:
    """Below the figure or the axes, a line for each node, with its group's marker. Returns its height in inches."""
    if not meanings:
        return 0
    across = _letters_across(ax.figure if of_whole_figure else ax, KEY_FONT)
    longest = min(max(len(text) for text, _ in meanings), NARROWEST_WRAPPED)
    columns = int(np.clip(across // (longest + LETTERS_BETWEEN_COLUMNS), 1, MOST_KEY_COLUMNS))
    width = max(across // columns - LETTERS_BETWEEN_COLUMNS, longest)
    entries = [(as_text(textwrap.fill(text, width)), _marker_of(number, 5)) for text, number in meanings]
    look = {
        "ncols": columns,
        "fontsize": KEY_FONT,
        "labelspacing": KEY_SPACING,
        "handlelength": 0.8,
        "columnspacing": 1,
    }
    if of_whole_figure:
        _add_legend(ax.figure, entries, loc="outside lower center", **look)
    else:
        ax.add_artist(_add_legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, 0), **look)).set_clip_on(False)
        ax.legend_ = None  # so that the next legend does not replace it
    heights = [1.2 * (name.count("\n") + 1) + KEY_SPACING for name, _ in entries]
    return max(part.sum() for part in np.array_split(heights, columns)) * KEY_FONT / POINTS_PER_INCH
