"""The edges of a network drawing: lines, or arrows and loops, whose width and opacity grow with their weight."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hdglasso._base.optional import optional_module
from hdglasso.plots._nodes import POINTS_PER_INCH
from hdglasso.plots._style import NEGATIVE, NEUTRAL, POSITIVE, UNSIGNED

MOST_IN_SMALL_GRAPH = 60  # nodes
THINNEST = 0.06  # of the widest line
PALEST = 0.11
PALEST_BELOW_CUT = 0.2
OPAQUE_SHARE = 0.4  # of the maximum: stronger edges are at full colour
OPAQUE_QUANTILE = 0.9  # so are those above this, lest one outstanding edge make all the others pale
# In a large graph, the least opacity of an edge, and its least width in points.
LEAST_POSITIVE = 0.28
LEAST_NEGATIVE = 0.35
FEW_NEGATIVE = 0.2  # as a share of the edges; more need no help to be seen
ARROW_BEND = 0.12  # so that the arrows of the two directions part
LEAST_ARROW_OPACITY = 0.3  # a direction must stay legible
THINNEST_ARROW = 0.6  # points
HEAD_SIZE = 8  # of the thinnest arrow, in points
LOOP_SIZE = 0.7  # of its node's radius
LEAST_LOOPED_RADIUS = 7  # points; a smaller node gets the loop of one of this size


@dataclass(frozen=True)
class EdgeScale:
    maximum: float
    cut: float
    widest: float  # points
    opaque: float  # the size from which an edge is at full colour

    def widths(self, sizes: np.ndarray) -> np.ndarray:
        above = np.clip((sizes - self.cut) / max(self.maximum - self.cut, 1e-300), 0, 1)
        return self.widest * (THINNEST + (1 - THINNEST) * above**1.2)

    def opacities(self, sizes: np.ndarray) -> np.ndarray:
        opacities = PALEST + (1 - PALEST) * np.minimum(sizes / self.opaque, 1) ** 1.5
        return np.where(sizes < self.cut, np.minimum(opacities, PALEST_BELOW_CUT), opacities)

    def key(self) -> np.ndarray:
        """Three round sizes, for the legend."""
        step = 10 ** math.floor(math.log10(self.maximum))
        top = step * math.floor(self.maximum / step * (1 + 1e-9))
        least = top / 10 if top / step in (1, 2) else step / 2
        return np.array([top, top / 2, least])


def colors_of(values: np.ndarray, are_signed: np.ndarray) -> list[str]:
    return np.where(are_signed, np.where(values < 0, NEGATIVE, POSITIVE), UNSIGNED).tolist()


def draw_lines(
    ax: Any, weights: sparse.csc_array, positions: np.ndarray, scale: EdgeScale | None, unsigned: np.ndarray
) -> None:
    """An undirected graph's edges, the weakest first. Without a scale, it has no weights. `unsigned` marks nodes."""
    edges = sparse.triu(weights, 1, format="coo")
    if not edges.nnz:
        return
    p = weights.shape[0]
    # In a large graph, a few negative edges would drown. They go on top, and fade only so far.
    stands_out = (edges.data < 0) & (p > MOST_IN_SMALL_GRAPH) & (np.mean(edges.data < 0) < FEW_NEGATIVE)
    order = np.lexsort((np.abs(edges.data), stands_out))
    style: dict[str, Any] = {"colors": NEUTRAL, "linewidths": 0.9 * min(1, (300 / edges.nnz) ** 0.3), "alpha": 0.7}
    if scale is not None:
        values = edges.data[order]
        is_sparse = p > MOST_IN_SMALL_GRAPH / 2 and edges.nnz < 4 * p  # then no node may look isolated
        least = np.where(stands_out[order], LEAST_NEGATIVE, LEAST_POSITIVE if is_sparse else 0)
        style = {
            "colors": colors_of(values, ~(unsigned[edges.row] | unsigned[edges.col])[order]),
            "linewidths": np.maximum(scale.widths(np.abs(values)), least),
            "alpha": np.maximum(scale.opacities(np.abs(values)), least),
        }
    segments = np.stack([positions[edges.row[order]], positions[edges.col[order]]], axis=1)
    ax.add_collection(optional_module("matplotlib.collections").LineCollection(segments, zorder=1, **style))


def _freest_direction(positions: np.ndarray, node: int, neighbours: np.ndarray) -> float:
    """The angle halfway across the widest gap between a node's edges. The middle of the drawing counts as one."""
    towards = np.vstack([positions[neighbours], positions.mean(axis=0)]) - positions[node]
    angles = np.sort(np.arctan2(towards[:, 1], towards[:, 0]))
    gaps = np.diff(angles, append=angles[0] + 2 * math.pi)
    return float(angles[gaps.argmax()] + gaps.max() / 2)


def _unit_loop(angle: float) -> Any:
    """An arc on this side of a node of radius 1 at the origin, which meets the node's outline at right angles."""
    hidden = math.degrees(math.atan2(1, LOOP_SIZE))  # half of the part that would lie within the node
    arc = optional_module("matplotlib.path").Path.arc(hidden - 180, 180 - hidden)
    place = optional_module("matplotlib.transforms").Affine2D().scale(LOOP_SIZE).translate(math.hypot(1, LOOP_SIZE), 0)
    return place.rotate(angle).transform_path(arc)


class Arrows:
    """A directed graph's edges, from the row of each to its column. They end at the outlines of the nodes."""

    def __init__(
        self,
        ax: Any,
        weights: sparse.csc_array,
        positions: np.ndarray,
        scale: EdgeScale | None,
        node_scales: np.ndarray,
    ) -> None:
        self._node_scales = node_scales
        self._between: list[tuple[Any, int, int]] = []  # each arrow with its two nodes
        self._loops: list[tuple[Any, int]] = []  # each loop's scaling with its node
        edges = weights.tocoo()
        for k in np.argsort(np.abs(edges.data), kind="stable"):
            look = {"arrowstyle": "-|>", "zorder": 1, "clip_on": False} | _look_of_arrow(edges.data[k], scale)
            if edges.row[k] == edges.col[k]:
                node = edges.row[k]
                is_own = (edges.row == node) ^ (edges.col == node)
                neighbours = (edges.row + edges.col - node)[is_own]
                self._add_loop(ax, positions, node, _freest_direction(positions, node, neighbours), look)
            else:
                self._add_arrow(ax, positions, edges.row[k], edges.col[k], look)

    def _add_arrow(self, ax: Any, positions: np.ndarray, source: int, target: int, look: dict[str, Any]) -> None:
        patch = optional_module("matplotlib.patches").FancyArrowPatch
        arrow = patch(positions[source], positions[target], connectionstyle=f"arc3,rad={ARROW_BEND}", **look)
        self._between.append((ax.add_artist(arrow), source, target))

    def _add_loop(self, ax: Any, positions: np.ndarray, node: int, angle: float, look: dict[str, Any]) -> None:
        transforms = optional_module("matplotlib.transforms")
        to_inches = transforms.Affine2D()
        to_page = to_inches + ax.figure.dpi_scale_trans + transforms.ScaledTranslation(*positions[node], ax.transData)
        path = _unit_loop(angle)
        ax.add_artist(optional_module("matplotlib.patches").FancyArrowPatch(path=path, transform=to_page, **look))
        self._loops.append((to_inches, node))

    def fit_to(self, diameter: float) -> None:
        """Follow the nodes, of which the largest has this diameter in points."""
        radii = diameter / 2 * self._node_scales
        for arrow, source, target in self._between:
            arrow.shrinkA = radii[source]
            arrow.shrinkB = radii[target] + 1
        for to_inches, node in self._loops:
            to_inches.clear().scale(max(radii[node], LEAST_LOOPED_RADIUS) / POINTS_PER_INCH)


def _look_of_arrow(weight: float, scale: EdgeScale | None) -> dict[str, Any]:
    if scale is None:
        return {"color": NEUTRAL, "linewidth": 1, "mutation_scale": HEAD_SIZE}
    size = np.abs(weight)
    width = max(float(scale.widths(size)), THINNEST_ARROW)
    return {
        "color": NEGATIVE if weight < 0 else POSITIVE,
        "linewidth": width,
        "alpha": max(float(scale.opacities(size)), LEAST_ARROW_OPACITY),
        "mutation_scale": HEAD_SIZE + 2 * width,
        "joinstyle": "miter",
        "capstyle": "butt",
    }
