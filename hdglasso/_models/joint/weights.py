"""How much each group's likelihood counts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hdglasso._base.arguments import check_choice, check_number
from hdglasso._base.errors import option
from hdglasso._data.grouped import Grouped

GROUP_WEIGHTS = ("equal", "sqrt", "size")


def default_weighting(given: Grouped) -> str:
    """Under equal weights, a lambda that suits a large group gives a small one many false edges."""
    are_unequal = given.n_samples is not None and len(set(given.sizes)) > 1
    return "sqrt" if are_unequal else "equal"


def _named_weights(rule: str, given: Grouped) -> np.ndarray:
    if given.n_samples is None:
        if rule != "equal":
            raise ValueError(f"{option('group_weights', rule)} needs {option('n_samples')}")
        return np.ones(len(given.names))
    sizes = np.array(given.sizes)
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
