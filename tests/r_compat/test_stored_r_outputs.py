"""Parity without R. To regenerate the file: python -m validation.store_r_outputs."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.r_cases import CASES

STORED = json.loads((Path(__file__).parent / "r_outputs.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_the_result_is_rs(name):
    code, compute, tolerance = CASES[name]
    assert STORED["results"][name]["code"] == code
    ours = np.concatenate([np.ravel(part, order="F") for part in compute()])
    assert_allclose(ours, STORED["results"][name]["values"], rtol=0, atol=tolerance)
