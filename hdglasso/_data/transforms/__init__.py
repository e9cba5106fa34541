"""The transforms, one in each file, by the name that users give."""

from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.clr import Clr
from hdglasso._data.transforms.kendall import Kendall
from hdglasso._data.transforms.mclr import Mclr
from hdglasso._data.transforms.polychoric import Polychoric
from hdglasso._data.transforms.shrinkage import Shrinkage
from hdglasso._data.transforms.spearman import Spearman
from hdglasso._data.transforms.truncation import Truncation

TRANSFORMS: dict[str | None, type[Transform]] = {
    kind.name: kind for kind in (Transform, Shrinkage, Truncation, Spearman, Kendall, Polychoric, Clr, Mclr)
}
