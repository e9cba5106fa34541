"""How much each group's likelihood counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hdglasso._base.arguments import check_choice, check_number
from hdglasso._base.errors import option, warn
from hdglasso._data.grouped import Grouped

GROUP_WEIGHTS = ("equal", "sqrt", "size")
MOST_UNEQUAL = 8  # the ratio of sizes that equal weights serve without a warning


def _named_weights(rule: str, given: Grouped) -> np.ndarray:
    if given.n_samples is None:
        if rule != "equal":
            raise ValueError(f"{option('group_weights', rule)} needs {option('n_samples')}")
        return np.ones(len(given.names))
    sizes = np.array(given.sizes)
    if rule == "equal" and sizes.max() > MOST_UNEQUAL * sizes.min():
        warn(
            f"group {given.names[sizes.argmin()]!r} has {sizes.min():,} rows and another {sizes.max():,}, so a "
            f"lambda that suits the larger gives it many false edges; {option('group_weights', 'sqrt')} suits both"
        )
    return {"equal": np.ones(len(sizes)), "size": sizes / sizes.sum(), "sqrt": np.sqrt(sizes / sizes.mean())}[rule]


def check_group_weights(weights: Any, given: Grouped) -> np.ndarray:
    names = given.names
    if isinstance(weights, str):
        return _named_weights(check_choice("group_weights", weights, GROUP_WEIGHTS), given)
    if isinstance(weights, Mapping) or hasattr(weights, "iloc"):
        if absent := [name for name in names if name not in weights]:
            raise ValueError(f"group_weights has no entry for group {absent[0]!r}")
        weights = [weights[name] for name in names]
    if np.shape(weights) != (len(names),):
        raise ValueError(f"group_weights must be a rule's name, or a number for each of the {len(names)} groups")
    return np.array([check_number("group_weights", weight, above=True) for weight in weights])
