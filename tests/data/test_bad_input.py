import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hdglasso as hg
from hdglasso._base import resources
from tests.problems import chain_data

X = chain_data(30, 4)
FRAME = pd.DataFrame(X, columns=list("abcd"))
PATHS = [hg.glasso_path, hg.neighborhood_path, hg.tiger_path, hg.threshold_path]


def with_entry(matrix, value, row=1, column=2):
    matrix = np.array(matrix, dtype=float)
    matrix[row, column] = value
    return matrix


@pytest.mark.parametrize("function", PATHS)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either data"),
        ({"data": X, "cov": np.eye(4)}, "not both"),
        ({"data": X[0]}, "data must be a non-empty 2-D"),
        ({"data": X[:1]}, "at least 2 rows"),
        ({"data": X + 1j}, "data must hold real numbers"),
        ({"data": [[1, 2], [3]]}, "data must be a numeric matrix"),
        ({"data": with_entry(X, np.nan)}, r"NaN\) in column 2"),
        ({"data": np.ma.masked_equal(with_entry(X, 99), 99)}, r"NaN\) in column 2"),
        ({"data": with_entry(X, np.inf), "missing": "pairwise"}, "infinite values in column 2"),
        ({"data": FRAME.assign(b=pd.array([None] + [1] * 29, "Int64"))}, "NaN.*column 'b'"),
        ({"data": FRAME.assign(kind="x")}, "column 'kind' is not"),
        ({"data": FRAME.assign(c=7.3)}, "constant in column 'c'"),
        ({"data": FRAME.set_axis(list("abca"), axis=1)}, "duplicate column names: 'a'"),
        ({"data": X, "n_samples": 31}, "n_samples is 31"),
        ({"data": X, "lambdas": [0.1, -1]}, "lambdas must be finite and not negative"),
        ({"data": X, "lambdas": []}, "lambdas must be a non-empty"),
        ({"data": X, "n_lambdas": 0}, "n_lambdas"),
        ({"data": X, "lambda_min_ratio": 2}, "lambda_min_ratio"),
        ({"data": X, "n_threads": 0}, "n_threads"),
        ({"data": X, "missing": "drop"}, "missing must be one of"),
        ({"cov": X}, "cov must be a square"),
        ({"cov": with_entry(np.eye(4), 0.5)}, "not symmetric.*columns 1, 2"),
        ({"cov": with_entry(np.eye(4), np.nan, 2)}, r"NaN\) in column 2"),
        ({"cov": with_entry(np.eye(4), -1, 2)}, "negative variance in column 2"),
        ({"cov": FRAME.corr().iloc[::-1]}, "different orders"),
        ({"cov": np.eye(4), "transform": "kendall"}, "apply to data"),
    ],
)
def test_the_error_names_the_cause(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tol": 0}, "tol must be"),
        ({"max_iter": 1.5}, "max_iter must be"),
        ({"penalize_diagonal": "FALSE"}, "penalize_diagonal must be True or False"),
        ({"weights": np.ones((3, 3))}, "weights must be 4 x 4"),
        ({"weights": with_entry(np.ones((4, 4)), -1)}, "weights has a negative"),
        ({"weights": with_entry(np.ones((4, 4)), 2)}, "weights is not symmetric"),
        ({"zeros": [(1, 4)]}, "0-based"),
        ({"zeros": [(-1, 2)]}, "index -1"),
        ({"zeros": [("a", "z")]}, "'z'"),
        ({"zeros": [(2, 2)]}, "diagonal"),
    ],
)
def test_bad_solver_settings(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hg.glasso_path(FRAME, **arguments)


def test_a_covariance_passed_as_data_is_not_read_in_silence():
    with pytest.warns(UserWarning, match="cov="):
        hg.glasso_path(FRAME.corr())


def test_work_too_large_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 2**30)
    with pytest.raises(hg.MemoryLimitError, match=r"needs 20\.1 GiB"):
        hg.glasso_path(chain_data(5, 30_000), weights=sparse.eye_array(30_000), common_weight=0)
