"""What the values of a table make doubtful, whatever its format and its labels."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hdglasso._core import are_shares, describe_nested_ranks, is_fraction, looks_like_covariance, name_columns
from hdglasso.cli._files.doubts.codes import missing_codes
from hdglasso.cli._files.doubts.identifiers import identifiers
from hdglasso.cli._files.doubts.separators import split_by_a_separator
from hdglasso.cli._files.doubts.strangers import strange_rows
from hdglasso.cli._files.doubts.summaries import summary_rows
from hdglasso.cli._files.doubts.totals import subtotal_rows, total_columns
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.statistical import labelled_as_no_answer
from hdglasso.cli._files.table import Codebook, Side, spelled_option


class Doubt(NamedTuple):
    finding: str
    remedy: str  # the options that remove it
    may_be_data: bool = True  # whether --as-data is a way on


Doubts = Iterator[Doubt]


def _is_a_statistic(values: np.ndarray, j: int) -> bool:
    """A spread or a median of whole numbers has fractions, and one of measurements is no whole number either."""
    return bool((values[:, j] % 1 > 0).any())


def _summaries(values: np.ndarray, samples: Side, variables: Side) -> Doubts:
    """Margins come in pairs, so both sides are told at once."""
    findings, remedies = [], []
    rows, columns, exact = subtotal_rows(values) | summary_rows(values), summary_rows(values.T), total_columns(values)
    if exact:  # it knows which columns a total leaves out, so those need not be summaries too
        columns = exact | {j: kind for j, kind in columns.items() if kind != "a summary" or _is_a_statistic(values, j)}
    for side, found in ((samples, rows), (variables, columns)):
        if found:
            first = min(found, key=lambda i: (found[i] == "a summary", i))
            findings.append(f"{side.describe(first)} is {found[first]} of others")
            remedies.append(side.option_to_drop(sorted(found)))
    if findings:
        yield Doubt(", and ".join(findings), " ".join(remedies))


def _codes(values: np.ndarray, variables: Side, names: list[str], options: ReadOptions) -> Doubts:
    declared, codes = [], missing_codes(values)
    for code, columns in codes.items():
        ordinary = (values == code).any(axis=0) & (np.fmin.reduce(values) < code) & (np.fmax.reduce(values) > code)
        ordinary[columns], digits = False, np.format_float_positional(code, trim="-")  # argparse takes no -1e+20
        declared += [f"{names[j]}={digits}" for j in columns] if ordinary.any() else [digits]
    if codes:
        code, columns = next(iter(codes.items()))
        yield Doubt(
            f"{code:.12g} lies apart from the rest of {variables.describe(columns[0])}, like a missing-value code",
            f"{spelled_option('--na-values', declared)} --missing {options.remedy_for_gaps}",
        )


def _labelled_codes(values: np.ndarray, names: list[str], codebook: Codebook, options: ReadOptions) -> Doubts:
    if found := list(labelled_as_no_answer(values, names, codebook)):
        declared = spelled_option("--na-values", (f"{name}={code}" for name, code, _ in found))
        yield Doubt(
            "column {!r} labels {} as {!r}, but does not declare it missing".format(*found[0]),
            f"{declared} --missing {options.remedy_for_gaps}",
        )


def _doubts(values: np.ndarray, samples: Side, variables: Side, options: ReadOptions) -> Doubts:
    assert variables.names is not None
    yield from _summaries(values, samples, variables)
    if options.decimal is None and options.thousands is None and (columns := split_by_a_separator(values)):
        finding = (
            f"{variables.describe(columns[0])} mixes values like 1.595 and 575, so remove any thousands separators"
        )
        yield Doubt(finding, variables.option_to_drop(columns))
    yield from _codes(values, variables, variables.names, options)
    rows = strange_rows(values)
    could_be_names = rows == [0] and options.transpose and variables.names[0] == "V1"
    if rows and not (could_be_names and options.row_names is False):
        finding = f"{samples.describe(rows[0])} is unlike every other sample, as ids or a second header would be"
        yield Doubt(finding, "--row-names" if could_be_names else samples.option_to_drop(rows))
    if columns := identifiers(values, variables.names, options.row_names is False and not options.transpose):
        finding = f"{variables.describe(columns[0])} could be row numbers or ids"
        yield Doubt(finding, variables.option_to_drop(columns))


def nested_ranks(values: Any, names: list[str], options: ReadOptions) -> Doubts:
    """Taxa that are listed beside the higher ranks that sum them up. `values` may be sparse."""
    if not any("|" in name or ";" in name for name in names):
        return
    values = np.nan_to_num(values) if isinstance(values, np.ndarray) else values
    if (nested := describe_nested_ranks(names, np.ravel(values.sum(axis=0)))) is not None:
        finding, remedy = nested
        entries = values if isinstance(values, np.ndarray) else values.data
        if is_fraction(entries).any() and are_shares(np.ravel(values.sum(axis=1)), entries.max()):
            finding += ", and they are relative abundances"
            remedy += " --transform mclr" if options.needs_whole_rows else ""
        yield Doubt(finding, remedy.removeprefix("pass "), not options.needs_whole_rows)


def _nominal(values: np.ndarray, variables: Side, codebook: Codebook) -> Doubts:
    names = variables.names or []
    found = [
        j
        for j, name in enumerate(names)
        if name in codebook.nominal and len(set(values[:, j][~np.isnan(values[:, j])])) > 2
    ]
    if found:
        finding = f"it says that {name_columns(found, list(names))} is nominal, so that the codes have no order"
        yield Doubt(
            finding, f"{variables.option_to_drop(found)}, or {spelled_option('--ordinal', (names[j] for j in found))}"
        )


def find_doubts(
    values: np.ndarray, samples: Side, variables: Side, codebook: Codebook, options: ReadOptions
) -> list[Doubt]:
    """An earlier finding may be the cause of a later one."""
    if options.covariance or looks_like_covariance(values):
        return []
    names = variables.names or []
    with np.errstate(all="ignore"):  # gaps, constants and infinities give NaN, which is evidence of nothing
        return [
            *nested_ranks(values, names, options),
            *_labelled_codes(values, names, codebook, options),
            *_doubts(values, samples, variables, options),
            *_nominal(values, variables, codebook),
        ]
