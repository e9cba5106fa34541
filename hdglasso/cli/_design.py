"""The keywords that state a study's design and its variables' kinds to a model, from the columns that were read."""

from typing import Any

import pandas as pd

from hdglasso._io.files.labels import named_variables
from hdglasso._io.files.reading import Reading
from hdglasso.cli._outcome import Remarks
from hdglasso.cli._plan import Plan


def _column(reading: Reading, name: str) -> pd.Series:
    return pd.Series(reading.factors[name], name=name)


def _has_one_row_each(plan: Plan, reading: Reading) -> bool:
    """Whether no subject has two rows in the same group."""
    options = plan.input.options
    cells = pd.DataFrame({name: reading.factors[name] for name in (options.subject, *options.groups) if name})
    return not cells.duplicated().any()


def _blocks(name: str, attributes: pd.DataFrame) -> dict[str, Any]:
    matches = [column for column in attributes if str(column).casefold() == name.casefold()]
    if not matches:
        known = f"theirs are {', '.join(map(repr, attributes))}" if attributes.size else "--node-attributes gives some"
        raise ValueError(f"--blocks is {name!r}, but the variables have no such attribute; {known}")
    return attributes[matches[0]].dropna().to_dict()


def _described(covariate: pd.Series) -> str:
    """So that a user sees if numbered batches were taken for a quantity."""
    is_factor = isinstance(covariate.dtype, pd.CategoricalDtype)
    kind = f"{covariate.nunique()} levels" if is_factor else "as a number"
    return f"{covariate.name!r} ({kind})"


def _kinds(plan: Plan, reading: Reading) -> dict[str, str]:
    """Those that the user or the file gives. A variable that a filter has removed has none."""
    options = plan.input.options
    nominal = [*reading.nominal, *named_variables(options.nominal, reading.variable_names, "--nominal")]
    counts = named_variables(options.counts, reading.variable_names, "--counts")
    if both := [name for name in counts if name in nominal]:
        raise ValueError(f"--counts names {both[0]!r}, which holds levels without an order")
    kinds = dict.fromkeys(nominal, "categorical") | dict.fromkeys(counts, "count")
    return {name: kinds[name] for name in reading.data if name in kinds}


def design_keywords(plan: Plan, reading: Reading, attributes: pd.DataFrame, remarks: Remarks) -> dict[str, Any]:
    options = plan.input.options
    keywords: dict[str, Any] = {}
    named = {"subjects": options.subject, "sample_weight": reading.weight, "days": options.days, "times": options.times}
    for keyword, name in named.items():
        if name is not None:
            keywords[keyword] = _column(reading, name)
    if reading.times is not None:
        keywords["times"] = reading.times
    if options.covariates:
        covariates = [_column(reading, name) for name in options.covariates]
        keywords["covariates"] = pd.concat(covariates, axis=1)
        remarks.note(f"adjusted for {', '.join(map(_described, covariates))}")
    if plan.reverse:
        items = named_variables(plan.reverse, reading.variable_names, "--reverse")
        keywords["reverse"] = [name for name in reading.data if name in items]
    if options.mixed:
        keywords["kinds"] = _kinds(plan, reading)
    if plan.blocks is not None:
        keywords["blocks"] = _blocks(plan.blocks, attributes)
    may_choose = "variation" in plan.model.model.defaults() and "variation" not in plan.model.keywords
    if options.subject is not None and may_choose and _has_one_row_each(plan, reading):
        keywords["variation"] = "pooled"
        remarks.note("no subject has two rows in one group, so their means stay in the data")
    return keywords
