"""Fast, certified sparse graphical models, with the interfaces of R's glasso and huge."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# A checkout that shadows an installed copy still finds the compiled kernels there.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

__all__ = [
    "Bootstrap",
    "CaseDropping",
    "ConvergenceWarning",
    "Estimate",
    "Filtered",
    "GraphBatch",
    "GraphPath",
    "IsingEstimate",
    "JointEstimate",
    "LabelledMatrix",
    "LatentEstimate",
    "MemoryLimitError",
    "NetworkComparison",
    "NoSolutionError",
    "Selection",
    "Simulation",
    "Study",
    "VarEstimate",
    "bootstrap",
    "bootstrap_edges",
    "case_dropping",
    "compare_networks",
    "edge_tests",
    "filter_variables",
    "find_graph",
    "glasso_batch",
    "glasso_path",
    "graph_mle",
    "ising_path",
    "joint_glasso_path",
    "latent_glasso_path",
    "load",
    "log_ratios",
    "neighborhood_path",
    "nonparanormal",
    "polychoric",
    "run_study",
    "select",
    "simulate",
    "threshold_path",
    "tiger_path",
    "var_path",
]

if TYPE_CHECKING:
    from hdglasso._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Load the library when a name is first used. NumPy and SciPy take far longer than `hdglasso --help` should."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module("hdglasso._public"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
