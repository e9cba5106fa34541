"""Finds values that may not be data, whatever the table's format: totals, missing-value codes, ids and the like.

Each file here holds one detector, which works on the numbers alone. This one words their findings as `Doubt`s.
The detectors' thresholds all trade the same two things: a looser one catches more faults, and stops more sound files.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hdglasso._data.cleaning import is_fraction
from hdglasso._data.lineages import describe_nested_ranks
from hdglasso._data.tables import looks_like_covariance, name_columns
from hdglasso._data.transforms.clr import are_shares
from hdglasso._io.files.doubts.codes import missing_codes
from hdglasso._io.files.doubts.identifiers import identifiers
from hdglasso._io.files.doubts.separators import split_by_a_separator
from hdglasso._io.files.doubts.strangers import strange_rows
from hdglasso._io.files.doubts.summaries import SOME_SUMMARY, summary_rows
from hdglasso._io.files.doubts.totals import subtotal_rows, total_columns
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.statistical import labelled_as_no_answer
from hdglasso._io.files.table import Codebook, Side, spelled_option


class Doubt(NamedTuple):
    """A reason to stop reading, until the user says what is meant."""

    finding: str
    remedy: str  # the options that remove it
    may_be_data: bool = True  # whether --as-data is a way on


Doubts = Iterator[Doubt]


def _is_a_statistic(values: np.ndarray, j: int) -> bool:
    """Whether column j has fractions, as a spread or a median has even among whole numbers."""
    return bool((values[:, j] % 1 > 0).any())


def _summaries(values: np.ndarray, samples: Side, variables: Side) -> Doubts:
    """One doubt for the rows and the columns that summarise others, since a table's margins come in pairs."""
    rows = subtotal_rows(values) | summary_rows(values)
    columns = summary_rows(values.T)
    exact = total_columns(values)
    if exact:  # it knows which columns a total leaves out, so those need not be summaries too
        columns = exact | {j: kind for j, kind in columns.items() if kind != SOME_SUMMARY or _is_a_statistic(values, j)}
    findings = []
    remedies = []
    for side, found in ((samples, rows), (variables, columns)):
        if found:
            of_known_kind = [i for i, kind in found.items() if kind != SOME_SUMMARY]
            first = min(of_known_kind or found)
            findings.append(f"{side.describe(first)} is {found[first]} of others")
            remedies.append(side.option_to_drop(sorted(found)))
    if findings:
        yield Doubt(", and ".join(findings), " ".join(remedies))


def _codes(values: np.ndarray, variables: Side, names: list[str], options: ReadOptions) -> Doubts:
    codes = missing_codes(values)
    declared = []
    for code, columns in codes.items():
        # Where the same number lies within another column's range, it is declared for its own columns alone.
        is_ordinary = (values == code).any(axis=0) & (np.fmin.reduce(values) < code) & (np.fmax.reduce(values) > code)
        is_ordinary[columns] = False
        digits = np.format_float_positional(code, trim="-")  # argparse takes no -1e+20
        if is_ordinary.any():
            declared += [f"{names[j]}={digits}" for j in columns]
        else:
            declared.append(digits)
    if codes:
        code, columns = next(iter(codes.items()))
        yield Doubt(
            f"{code:.12g} lies apart from the rest of {variables.describe(columns[0])}, like a missing-value code",
            f"{spelled_option('--na-values', declared)} --missing {options.remedy_for_gaps}",
        )


def _labelled_codes(values: np.ndarray, names: list[str], codebook: Codebook, options: ReadOptions) -> Doubts:
    if found := list(labelled_as_no_answer(values, names, codebook)):
        declared = spelled_option("--na-values", (f"{name}={code}" for name, code, _ in found))
        name, code, label = found[0]
        finding = f"column {name!r} labels {code} as {label!r}, but does not declare it missing"
        yield Doubt(finding, f"{declared} --missing {options.remedy_for_gaps}")


def _separators(values: np.ndarray, variables: Side, options: ReadOptions) -> Doubts:
    if options.decimal is not None or options.thousands is not None:
        return
    if columns := split_by_a_separator(values):
        where = variables.describe(columns[0])
        finding = f"{where} mixes values like 1.595 and 575, so remove any thousands separators"
        yield Doubt(finding, variables.option_to_drop(columns))


def _strangers(values: np.ndarray, samples: Side, names: list[str], options: ReadOptions) -> Doubts:
    rows = strange_rows(values)
    if not rows:
        return
    finding = f"{samples.describe(rows[0])} is unlike every other sample, as ids or a second header would be"
    # In a transposed file whose variables have no names, the first sample is the file's first column.
    could_be_names = rows == [0] and options.transpose and names[0] == "V1"
    if not could_be_names:
        yield Doubt(finding, samples.option_to_drop(rows))
    elif options.row_names is not False:
        yield Doubt(finding, "--row-names")


def _identifiers(values: np.ndarray, variables: Side, names: list[str], options: ReadOptions) -> Doubts:
    first_is_data = options.row_names is False and not options.transpose
    if columns := identifiers(values, names, first_is_data):
        finding = f"{variables.describe(columns[0])} could be row numbers or ids"
        yield Doubt(finding, variables.option_to_drop(columns))


def nested_ranks(values: Any, names: list[str], options: ReadOptions) -> Doubts:
    """Taxa that are listed beside the higher ranks that sum them up. `values` may be sparse."""
    if not any("|" in name or ";" in name for name in names):
        return
    if isinstance(values, np.ndarray):
        values = np.nan_to_num(values)
    nested = describe_nested_ranks(names, np.ravel(values.sum(axis=0)))
    if nested is None:
        return
    finding, remedy = nested
    entries = values if isinstance(values, np.ndarray) else values.data
    if is_fraction(entries).any() and are_shares(np.ravel(values.sum(axis=1)), entries.max()):
        finding += ", and they are relative abundances"
        if options.needs_whole_rows:
            remedy += " --transform mclr"
    yield Doubt(finding, remedy.removeprefix("pass "), may_be_data=not options.needs_whole_rows)


def _count_levels(column: np.ndarray) -> int:
    return len(set(column[~np.isnan(column)]))


def _nominal(values: np.ndarray, variables: Side, codebook: Codebook) -> Doubts:
    """The variables that the file calls nominal. With only two levels, the order of the codes does not matter."""
    names = variables.names or []
    found = [j for j, name in enumerate(names) if name in codebook.nominal and _count_levels(values[:, j]) > 2]
    if found:
        finding = f"it says that {name_columns(found, list(names))} is nominal, so that the codes have no order"
        as_ordinal = spelled_option("--ordinal", (names[j] for j in found))
        yield Doubt(finding, f"{variables.option_to_drop(found)}, or {as_ordinal}, or --method mixed")


def find_doubts(
    values: np.ndarray, samples: Side, variables: Side, codebook: Codebook, options: ReadOptions
) -> list[Doubt]:
    """Every doubt about a table of samples by variables. An earlier one may be the cause of a later one."""
    if options.covariance or looks_like_covariance(values):
        return []
    names = variables.names or []
    with np.errstate(all="ignore"):  # gaps, constants and infinities give NaN, which is evidence of nothing
        return [
            *nested_ranks(values, names, options),
            *_labelled_codes(values, names, codebook, options),
            *_summaries(values, samples, variables),
            *_separators(values, variables, options),
            *_codes(values, variables, names, options),
            *_strangers(values, samples, names, options),
            *_identifiers(values, variables, names, options),
            *(() if options.mixed else _nominal(values, variables, codebook)),
        ]
