"""The estimators, one in each file. A line here gives one to the command line."""

from collections.abc import Callable

from hdglasso._models.glasso import GlassoMethod, glasso_path
from hdglasso._models.ising import IsingMethod, ising_path
from hdglasso._models.joint import JointMethod, joint_glasso_path
from hdglasso._models.latent import LatentMethod, latent_glasso_path
from hdglasso._models.neighborhood import NeighborhoodMethod, neighborhood_path
from hdglasso._models.threshold import ThresholdMethod, threshold_path
from hdglasso._models.tiger import TigerMethod, tiger_path
from hdglasso._paths.method import Method
from hdglasso._paths.path import GraphPath

MODELS: dict[str, tuple[type[Method], Callable[..., GraphPath]]] = {
    GlassoMethod.name: (GlassoMethod, glasso_path),
    NeighborhoodMethod.name: (NeighborhoodMethod, neighborhood_path),
    TigerMethod.name: (TigerMethod, tiger_path),
    ThresholdMethod.name: (ThresholdMethod, threshold_path),
    IsingMethod.name: (IsingMethod, ising_path),
    JointMethod.name: (JointMethod, joint_glasso_path),
    LatentMethod.name: (LatentMethod, latent_glasso_path),
}
