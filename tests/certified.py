"""What a certificate promises, for the checks of random problems."""

import warnings

import hdglasso as hg

TOL = 1e-5


def solved_part(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return function(*args, **options)
        except hg.NoSolutionError as error:
            return error.path


def assert_certified(estimate, audited):
    assert estimate.converged
    assert audited <= estimate.residual * 1.001 + 1e-11, (audited, estimate)
    assert estimate.residual <= TOL
