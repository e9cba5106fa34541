"""From what the caller passed to an `Input` that suits it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hdglasso._base.arguments import check_integer
from hdglasso._base.errors import warn
from hdglasso._data.blocks import LARGEST_HELD_DENSE, suits_blocks
from hdglasso._data.containers import LabelledMatrix, unwrapped
from hdglasso._data.frames import as_pandas, as_table
from hdglasso._data.identifiers import without_identifiers
from hdglasso._data.input import PLAIN, Input
from hdglasso._data.preparation import Preparation
from hdglasso._data.streamed import streamed
from hdglasso._data.tables import as_labelled, declared_levels, looks_like_covariance


def _of_rows(data: Any, preparation: Preparation, remedies: Sequence[str]) -> Input:
    if hasattr(data, "iloc") and data.ndim == 2:
        table = as_table(data, "data")
        data = without_identifiers(table)
        if data is not table:
            return replace(_of_rows(as_labelled(data, "data"), preparation, remedies), lost_columns=True)
        if 8 * data.size > LARGEST_HELD_DENSE and not declared_levels(data):
            data = as_labelled(data, "data")
    values, labels, row_names = data, None, None
    if isinstance(data, LabelledMatrix):
        values, labels, row_names = data.values, data.labels, data.row_names
    if preparation.kind.is_row_by_row and suits_blocks(values) and not declared_levels(data):
        given = streamed(values, labels, row_names, preparation, remedies)
        if given is not None:
            return given
    return Input.of_data(data, "data", preparation, remedies).settled()


def check_source(data: Any, cov: Any, preparation: Preparation, layer: str | None) -> None:
    if (data is None) == (cov is None):
        raise ValueError("pass either data (n x p) or cov (p x p), and not both")
    if cov is not None and (preparation.transform is not None or preparation.missing != "error" or layer is not None):
        raise ValueError("transform, missing and layer apply to data, not to cov")


def check_input(
    data: Any,
    cov: Any,
    n_samples: int | None,
    preparation: Preparation = PLAIN,
    n_threads: int | None = 1,
    layer: str | None = None,
    remedies: Sequence[str] = ("pairwise", "complete"),
) -> Input:
    check_source(data, cov, preparation, layer)
    if n_samples is not None:
        n_samples = check_integer("n_samples", n_samples, 2)
    if cov is not None:
        return Input.of_covariance(cov, "cov", n_samples, n_threads)
    if preparation.kind.needs_whole_rows:
        remedies = [remedy for remedy in remedies if remedy != "pairwise"]
    given = _of_rows(as_pandas(unwrapped(data, layer)), preparation, remedies)
    if n_samples not in (None, n_rows := given.n_samples if given.kept is None else len(given.kept)):
        raise ValueError(f"n_samples is {n_samples}, but data has {n_rows} rows")
    if n_rows > 2 and given.data is not None and looks_like_covariance(given.data):
        warn("data is square and symmetric, and is read as samples; pass a covariance matrix as cov=")
    return given
