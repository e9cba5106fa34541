"""A warning that the filters of both libraries match."""

from collections.abc import Iterator
from contextlib import contextmanager

from sklearn import exceptions

from hdglasso._base import errors
from hdglasso._base.errors import convergence_category


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A fit stopped short of ``tol``. A filter for hdglasso's warning, or for scikit-learn's, matches it."""


@contextmanager
def scikit_learn_warnings() -> Iterator[None]:
    token = convergence_category.set(ConvergenceWarning)
    try:
        yield
    finally:
        convergence_category.reset(token)
