"""Checks of scalar arguments and lambda grids. Each error names its argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

Seed = int | np.random.Generator | None

TOL = 1e-5  # the default tolerance of the solvers; a smaller one takes more sweeps
MAX_ITER = 10_000
LARGEST_C_INT = 2**31 - 1
MOST_REPEATS = 1_000_000  # resamples or lambdas; more would fill the memory long before they ended
FDR = 0.1
RULES = ("or", "and")  # by which two regressions make an edge


def _scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value


def _is_real(value: Any) -> bool:
    """The usual types come first, since asking an abstract class takes longer than a small fit's checks together."""
    return type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))


def check_integer(name: str, value: Any, least: int = 1) -> int:
    """The value as an int of at least `least`. Whole floats pass, since R users write 1e4."""
    value = _scalar(value)
    if not _is_real(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    is_whole = isinstance(value, int | Integral) or float(value).is_integer()
    if not is_whole or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    return int(value)  # type: ignore[call-overload]


def check_repeats(name: str, value: Any, least: int = 1) -> int:
    """A number of resamples to draw or of lambdas to fit, as an int of at most `MOST_REPEATS`."""
    count = check_integer(name, value, least)
    if count > MOST_REPEATS:
        raise ValueError(f"{name} is {count:,}, which is over the limit of {MOST_REPEATS:,}")
    return count


def check_number(name: str, value: Any, low: float = 0, high: float = math.inf, *, above: bool = False) -> float:
    """A finite number from `low` (excluded if `above`) to `high`."""
    value = _scalar(value)
    if not _is_real(value):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    is_within = low <= number <= high and not (above and number == low)
    if math.isfinite(number) and is_within:
        return number
    conditions = ["finite"]
    if low > -math.inf:
        conditions.append(f"above {low:g}" if above else f"at least {low:g}")
    if high < math.inf:
        conditions.append(f"at most {high:g}")
    raise ValueError(f"{name} must be {' and '.join(conditions)}, not {value!r}")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_flag(name: str, value: Any) -> bool:
    """The value as a bool. Text such as "FALSE" is refused, since Python would take it as true."""
    if not isinstance(value, bool | np.bool_ | Integral) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_lambdas(name: str, lambdas: Any) -> np.ndarray:
    try:
        values = np.array(lambdas, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number or a sequence of numbers, not {lambdas!r}") from None
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"{name} must be a non-empty sequence of numbers, not of shape {values.shape}")
    bad = ~(np.isfinite(values) & (values >= 0))
    if bad.any():
        raise ValueError(f"{name} must be finite and not negative, but holds {values[bad][0]}")
    return values


def make_generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(f"seed must be a non-negative integer, a Generator or None, not {seed!r}") from None


def check_fdr(name: str, value: Any) -> float:
    """A false discovery rate. Beyond a half, most edges would be false by design."""
    return check_number(name, value, 0, 0.5, above=True)


def check_stopping(tol: float, max_iter: int) -> tuple[float, int]:
    """The tolerance and the limit on iterations, as the kernels take them."""
    tol = check_number("tol", tol, above=True)
    max_iter = check_integer("max_iter", max_iter)
    return tol, min(max_iter, LARGEST_C_INT)
