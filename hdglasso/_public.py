"""Gathers the names in `hdglasso.__all__`. That also declares every saved record, as `load` needs."""

# ruff: noqa: F401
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
from hdglasso._models.mixed.estimate import MixedEstimate
from hdglasso._models.mixed.method import mixed_path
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
