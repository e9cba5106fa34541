"""The models, each in a file or a folder of its own. An entry here gives one to the command line."""

from hdglasso._models.glasso import GLASSO
from hdglasso._models.ising.method import ISING
from hdglasso._models.joint.method import JOINT
from hdglasso._models.latent.method import LATENT
from hdglasso._models.mixed.method import MIXED
from hdglasso._models.model import Model
from hdglasso._models.neighborhood import NEIGHBORHOOD
from hdglasso._models.threshold import THRESHOLD
from hdglasso._models.tiger import TIGER
from hdglasso._models.var.path import VAR

MODELS: dict[str, Model] = {
    model.name: model for model in (GLASSO, NEIGHBORHOOD, TIGER, THRESHOLD, ISING, MIXED, JOINT, LATENT, VAR)
}
