"""What the values of a table make doubtful, whatever its format and its labels."""

import shlex
from collections.abc import Iterator

import numpy as np

from hdglasso._files.doubts.codes import missing_codes
from hdglasso._files.doubts.identifiers import identifiers
from hdglasso._files.doubts.strangers import strange_rows
from hdglasso._files.doubts.summaries import summary_rows
from hdglasso._files.options import ReadOptions
from hdglasso._files.table import Side
from hdglasso._tables import looks_like_covariance


def _doubts(values: np.ndarray, samples: Side, variables: Side, options: ReadOptions) -> Iterator[tuple[str, str]]:
    assert variables.names is not None
    findings, remedies = [], []
    for side, matrix in ((samples, values), (variables, values.T)):
        if summaries := summary_rows(matrix):
            first = min(summaries)
            findings.append(f"{side.describe(first)} is {summaries[first]} of other {side.describe(0).split()[0]}s")
            remedies.append(side.option_to_drop(sorted(summaries)))
    if findings:
        yield ", and ".join(findings), " ".join(remedies)
    if codes := missing_codes(values):
        code, columns = next(iter(codes.items()))
        declared = []
        for value, coded in codes.items():  # by name where the same number is an ordinary value of another variable
            elsewhere = (
                (values == value).any(axis=0) & (np.fmin.reduce(values) < value) & (np.fmax.reduce(values) > value)
            )
            elsewhere[coded] = False
            declared += [f"{variables.names[j]}={value:.12g}" for j in coded] if elsewhere.any() else [f"{value:.12g}"]
        yield (
            f"{code:.12g} lies apart from the other values of {variables.describe(columns[0])}, like a missing-value code",
            f"--na-values {shlex.join(declared)} --missing {'complete' if options.allow_levels else 'pairwise'}",
        )
    if rows := strange_rows(values):
        remedy = samples.option_to_drop(rows)
        if rows == [0] and options.transpose and variables.names[0] == "V1":
            remedy = "--row-names"
        yield f"{samples.describe(rows[0])} is unlike every other sample, as ids or a second header would be", remedy
    if columns := identifiers(values, variables.names, first_is_data=options.row_names is False):
        if columns == [0] and not options.transpose and options.row_names is None and samples.names is None:
            finding = f"the first column, {variables.names[0]!r}, could be row numbers or ids"
            yield finding, f"{variables.option_to_drop(columns)} (or --row-names)"
        else:
            yield f"{variables.describe(columns[0])} looks like an identifier", variables.option_to_drop(columns)


def find_doubts(values: np.ndarray, samples: Side, variables: Side, options: ReadOptions) -> list[tuple[str, str]]:
    """Each finding, with the options that remove it. An earlier one may be the cause of a later one."""
    if options.covariance or looks_like_covariance(values):
        return []
    with np.errstate(all="ignore"):  # gaps, constants and infinities give NaN, which is evidence of nothing
        return list(_doubts(values, samples, variables, options))
