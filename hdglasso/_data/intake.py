"""From what the caller passed to an `Input` that suits it."""

from collections.abc import Sequence
from typing import Any

from hdglasso._base.arguments import check_integer
from hdglasso._base.errors import warn
from hdglasso._data.blocks import LARGEST_HELD_DENSE, suits_blocks
from hdglasso._data.containers import LabelledMatrix, unwrapped
from hdglasso._data.frames import as_pandas, as_table
from hdglasso._data.input import PLAIN, Input
from hdglasso._data.preparation import Preparation
from hdglasso._data.streamed import streamed
from hdglasso._data.tables import looks_like_covariance


def _of_rows(data: Any, preparation: Preparation, remedies: Sequence[str]) -> Input:
    if hasattr(data, "iloc") and 8 * data.size > LARGEST_HELD_DENSE and data.ndim == 2:
        data = as_table(data, "data")
        if all(dtype.kind in "biuf" and not hasattr(dtype, "na_value") for dtype in data.dtypes):
            data = LabelledMatrix(
                data.to_numpy(None if data.dtypes.nunique() == 1 else float), data.columns, data.index
            )
    values, *names = (
        (data.values, data.labels, data.row_names) if isinstance(data, LabelledMatrix) else (data, None, None)
    )
    in_blocks = preparation.kind.is_row_by_row and suits_blocks(values)
    return (in_blocks and streamed(values, names[0], names[1], preparation, remedies)) or Input.of_data(
        data, "data", preparation, remedies
    )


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
    given = _of_rows(as_pandas(unwrapped(data, layer)), preparation, remedies)
    if n_samples not in (None, n_rows := given.n_samples if given.kept is None else len(given.kept)):
        raise ValueError(f"n_samples is {n_samples}, but data has {n_rows} rows")
    if n_rows > 2 and given.data is not None and looks_like_covariance(given.data):
        warn("data is square and symmetric, and is read as samples; pass a covariance matrix as cov=")
    return given
