"""The direction of an L-BFGS step."""

from collections.abc import Callable, Iterable

import numpy as np


def curved(history: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[tuple[np.ndarray, np.ndarray, float]]:
    """Of these steps and their changes of the gradient, those that show positive curvature, each with that."""
    return [(step, change, curvature) for step, change in history if (curvature := step @ change) > 0]


def lbfgs_direction(
    gradient: np.ndarray,
    history: list[tuple[np.ndarray, np.ndarray, float]],
    precondition: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """The two-loop recursion over the `curved` steps, oldest first. `precondition` is the first inverse Hessian."""
    direction = -gradient
    shares = []
    for step, change, curvature in reversed(history):
        shares.append(step @ direction / curvature)
        direction -= shares[-1] * change
    direction = precondition(direction)
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / (change @ precondition(change))
    for step, change, curvature in history:
        direction += (shares.pop() - change @ direction / curvature) * step
    return direction
