"""R's named lists: fields read as attributes, or by R's own names."""

from collections.abc import Callable, Iterator, Sequence
from textwrap import shorten
from typing import Any, ClassVar

import numpy as np

SHOWN_ENTRIES = 4


def python_name(name: str) -> str:
    return name + "_" if name in ("lambda", "del") else name.replace(".", "_")


def r_name(name: str) -> str:
    return name.rstrip("_").replace("_", ".")


class Later:
    """A field that is computed when it is first read."""

    def __init__(self, compute: Callable[[], Any]) -> None:
        self.compute = compute


class DenseMatrices(Sequence[np.ndarray]):
    """One dense matrix for each lambda, made when it is asked for."""

    def __init__(self, make: Callable[[Any], np.ndarray], estimates: Sequence[Any]) -> None:
        self._make, self._estimates = make, estimates

    def __len__(self) -> int:
        return len(self._estimates)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return DenseMatrices(self._make, self._estimates[index])
        return self._make(self._estimates[index])

    def __repr__(self) -> str:
        return f"<{len(self)} dense matrices>"


class RList:
    """As in R, a field that this kind of result can have, but this one lacks, reads as None."""

    optional: ClassVar[tuple[str, ...]] = ()

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"fields are read by name, one of {', '.join(self._fields)}")
        known = name if name in self._fields else {python_name(each): each for each in self}.get(python_name(name))
        if known is not None:
            if isinstance(value := self._fields[known], Later):
                value = self._fields[known] = value.compute()
            return value
        if python_name(name) in map(python_name, self.optional):
            return None
        raise KeyError(f"no field is called {name!r}; there are {', '.join(self._fields)}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(error.args[0]) from None

    def keys(self) -> list[str]:
        """R's names of the fields."""
        return list(self._fields)

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __contains__(self, name: str) -> bool:
        return python_name(name) in map(python_name, self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *map(python_name, self._fields)]

    def __repr__(self) -> str:
        width = max(map(len, self._fields), default=0)
        lines = (f" ${name:<{width}}  {_summary(value)}" for name, value in self._fields.items())
        return "\n".join([f"List of {len(self._fields)}", *lines])


def _summary(value: Any) -> str:
    """One line, as in R's str()."""
    if isinstance(value, Later):
        return "computed when read"
    if shape := getattr(value, "shape", ()):
        kind = f"{' x '.join(map(str, shape))} {'array' if isinstance(value, np.ndarray) else type(value).__name__}"
        if not isinstance(value, np.ndarray):
            return kind
        first = [_summary(entry) for entry in value.flat[:SHOWN_ENTRIES]]
        return " ".join([f"{kind}:", *first, *["..."] * (value.size > SHOWN_ENTRIES)])
    if isinstance(value, list | tuple | dict | RList):
        return f"list of {len(list(value))}"
    return f"{value:.7g}" if isinstance(value, float | np.floating) else shorten(str(value), 60, placeholder="...")


def report(verbose: Any, message: str) -> None:
    if verbose:
        print(message)


def progress_for(verbose: Any) -> bool | None:
    return None if verbose else False
