"""A model's entry in the registry, which gives it to the command line."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hdglasso._base.options import Option
from hdglasso._paths.method import Method
from hdglasso._paths.path import GraphPath


@dataclass(frozen=True)
class Model:
    """Of the command's general options, such as --tol, it gets those that `fit` has a keyword for."""

    method: type[Method]
    fit: Callable[..., GraphPath]
    options: tuple[Option, ...] = ()  # those that it alone has
    needs_order_of_groups: Callable[[Mapping[str, Any]], bool] = lambda keywords: False

    @property
    def name(self) -> str:
        return self.method.name

    def defaults(self) -> dict[str, Any]:
        """The keywords of its function, with their defaults."""
        return {name: each.default for name, each in inspect.signature(self.fit).parameters.items()}
