"""Fast, certified sparse graphical models, with the interfaces of R's glasso and huge."""

from pkgutil import extend_path

# A checkout that shadows an installed copy still finds the compiled kernels there.
__path__ = extend_path(__path__, __name__)
from hdglasso._base.errors import ConvergenceWarning, MemoryLimitError, NoSolutionError
from hdglasso._data.containers import LabelledMatrix
from hdglasso._data.counts import Filtered, filter_variables, log_ratios
from hdglasso._data.nonparanormal import nonparanormal
from hdglasso._data.ordinal import polychoric
from hdglasso._io.loading import load
from hdglasso._models.batch import GraphBatch, glasso_batch
from hdglasso._models.glasso import glasso_path, graph_mle
from hdglasso._models.ising.estimate import IsingEstimate
from hdglasso._models.ising.method import ising_path
from hdglasso._models.joint.estimate import JointEstimate
from hdglasso._models.joint.method import joint_glasso_path
from hdglasso._models.latent.estimate import LatentEstimate
from hdglasso._models.latent.method import latent_glasso_path
from hdglasso._models.neighborhood import neighborhood_path
from hdglasso._models.stepwise.find import find_graph
from hdglasso._models.threshold import threshold_path
from hdglasso._models.tiger import tiger_path
from hdglasso._models.var.estimate import VarEstimate
from hdglasso._models.var.path import var_path
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath
from hdglasso._selection.choose import select
from hdglasso._selection.result import Selection
from hdglasso._study.bootstrap import Bootstrap, bootstrap, bootstrap_edges
from hdglasso._study.comparison import compare_networks
from hdglasso._study.edge_tests import edge_tests
from hdglasso._study.permutation_tests import NetworkComparison
from hdglasso._study.running import run_study
from hdglasso._study.simulate import Simulation, simulate
from hdglasso._study.stability import CaseDropping, case_dropping
from hdglasso._study.study import Study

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
