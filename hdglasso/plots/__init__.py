"""Figures for papers. Each function returns a matplotlib Figure and never shows it."""

from hdglasso.plots._matrices import plot_dictionary, plot_factors, plot_simulation, plot_thresholding
from hdglasso.plots._network import plot_network
from hdglasso.plots._paths import plot_edge_intervals, plot_path, plot_roc, plot_selection

__all__ = [
    "plot_dictionary",
    "plot_edge_intervals",
    "plot_factors",
    "plot_network",
    "plot_path",
    "plot_roc",
    "plot_selection",
    "plot_simulation",
    "plot_thresholding",
]
