"""Figures for papers. Each function returns a matplotlib Figure and never shows it."""

from hdglasso.plots._layout import network_layout
from hdglasso.plots._matrices import plot_dictionary, plot_factors, plot_matrix, plot_simulation, plot_thresholding
from hdglasso.plots._network import plot_groups, plot_network, plot_networks
from hdglasso.plots._paths import plot_path, plot_roc, plot_selection
from hdglasso.plots._studies import (
    plot_case_dropping,
    plot_centrality,
    plot_comparison,
    plot_differences,
    plot_edge_intervals,
)

__all__ = [
    "network_layout",
    "plot_case_dropping",
    "plot_centrality",
    "plot_comparison",
    "plot_dictionary",
    "plot_differences",
    "plot_edge_intervals",
    "plot_factors",
    "plot_groups",
    "plot_matrix",
    "plot_network",
    "plot_networks",
    "plot_path",
    "plot_roc",
    "plot_selection",
    "plot_simulation",
    "plot_thresholding",
]
