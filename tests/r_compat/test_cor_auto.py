"""Which tables cor_auto's npn_SKEPTIC applies to. validation/test_questionnaire.py has the comparison with qgraph."""

import numpy as np
import pytest

from hdglasso.r_compat import cor_auto, huge_npn


def test_the_skeptic_needs_every_column_to_be_continuous(frame):
    answers = frame.round().clip(-1, 1)
    with_gaps = answers["a"].where(frame["b"] < 1)
    for table in (answers, frame.assign(a=with_gaps), frame.assign(a=frame["a"] > 0)):
        assert cor_auto(table, npn_SKEPTIC=True).equals(cor_auto(table))
    declared = frame.assign(a=answers["a"].astype("category").cat.as_ordered())
    assert cor_auto(declared, npn_SKEPTIC=True, detectOrdinal=False).equals(cor_auto(declared))


@pytest.mark.parametrize(("step", "options"), [(0.5, {}), (1, {"detectOrdinal": False}), (1, {"ordinalLevelMax": 2})])
def test_the_skeptic_applies_to_columns_that_do_not_count_as_ordinal(frame, step, options):
    table = step * frame.round().clip(-1, 1)
    assert np.array_equal(cor_auto(table, npn_SKEPTIC=True, **options), huge_npn(table, "skeptic", verbose=False))
