"""The choice of a graph from a path. Each criterion has a file, and an entry here."""

from hdglasso._selection.criterion import Criterion
from hdglasso._selection.cross_validation import CrossValidation
from hdglasso._selection.fdr import Fdr
from hdglasso._selection.information import Aic, Bic, Ebic
from hdglasso._selection.ric import Ric
from hdglasso._selection.stars import Stars

CRITERIA: dict[str, type[Criterion]] = {kind.name: kind for kind in (Fdr, Ebic, Bic, Aic, CrossValidation, Stars, Ric)}
