"""Fast, certified sparse graphical models, with the interfaces of R's glasso and huge."""

# ruff: noqa: F403, F405
import sys
from importlib import import_module
from pathlib import PurePath
from pkgutil import extend_path
from typing import TYPE_CHECKING

# A checkout that shadows an installed copy still finds the compiled kernels there.
__path__ = extend_path(__path__, __name__)
__version__ = "0.2.0"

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
    "MixedEstimate",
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
    "mixed_path",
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


def _is_the_command() -> bool:
    """Whether this process was started as `hdglasso` or as `python -m hdglasso`."""
    program = sys.orig_argv[-len(sys.argv) :][:1]
    return any(PurePath(name).stem == "hdglasso" for name in program)


# NumPy and SciPy take far longer to load than `hdglasso --help` should, so the command loads the library on first use.
# Everyone else gets it now, since a later import would be repeated in each fork, and can hang under a memory limit.
if TYPE_CHECKING or not _is_the_command():
    from hdglasso._public import *
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("hdglasso._public"), name)
