"""The correlation matrix of ordinal and mixed data."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from hdglasso._base.arguments import check_choice, check_integer
from hdglasso._base.resources import working_team
from hdglasso._data.intake import BOTH_REMEDIES, dense_rows
from hdglasso._data.missing import require_every_pair
from hdglasso._data.opened import take_table
from hdglasso._data.preparation import Preparation
from hdglasso._data.prepared import Prepared
from hdglasso._data.tables import labelled
from hdglasso._data.transforms.answers import MOST_LEVELS, find_ordinal

FEWEST_VARIABLES_FOR_THREADS = 16  # each pair takes a search of its own, so threads pay early


def polychoric(
    data: Any,
    *,
    ordinal: Sequence[Hashable] = (),
    max_levels: int = MOST_LEVELS,
    missing: str = "pairwise",
    n_threads: int | None = None,
) -> Any:
    """The latent correlations of ordinal and continuous variables.

    A pair of ordinal columns gets the polychoric correlation, a mixed pair the polyserial, and any other pair
    Pearson's. Thresholds come from all of a column's observed values. To fit a graph, prefer
    ``transform="polychoric"``, which is redone in every resample.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p)
        Ordered categoricals are ordinal, as are columns with at most `max_levels` values. Whole numbers with a few
        fractions among them, as imputed means leave, are an error.
    ordinal : sequence of labels, optional
        More ordinal columns; for an array, their positions.
    max_levels : int
        0 leaves only those that are declared.
    missing : {"pairwise", "complete", "error"}
        Use each pair's observed rows, use the complete rows, or refuse missing values.
    n_threads : int, optional
        All cores by default. It never changes the result.

    Returns
    -------
    array or DataFrame of shape (p, p)
        It may be indefinite. Latent correlations go no further than 0.999 in size.

    References
    ----------
    Olsson (1979). Maximum likelihood estimation of the polychoric correlation coefficient. Psychometrika 44.

    Olsson, Drasgow and Dorans (1982). The polyserial correlation coefficient. Psychometrika 47.

    Examples
    --------
    >>> import hdglasso as hg
    >>> answers = [[0, 0]] * 40 + [[0, 1]] * 20 + [[1, 0]] * 20 + [[1, 1]] * 40
    >>> print(hg.polychoric(answers)[0].round(6))
    [1.  0.5]
    """
    check_choice("missing", missing, ("pairwise", "complete", "error"))
    given = dense_rows(take_table(data), Preparation(True, missing, "polychoric"), BOTH_REMEDIES)
    labels = given.labels or list(range(given.p))
    ordinal = [ordinal] if isinstance(ordinal, str) else list(ordinal)
    if unknown := [name for name in ordinal if name not in labels]:
        raise ValueError(f"ordinal names {unknown[0]!r}, which is not a column of data")
    assert given.preparation.columns is not None
    declared = [*given.preparation.columns.levels_by_position(), *map(labels.index, ordinal)]
    is_ordinal = find_ordinal(given.rows, declared, given.labels, check_integer("max_levels", max_levels, 0))
    preparation = replace(given.preparation, settings={"ordinal": is_ordinal})
    with working_team(n_threads, given.p, small=given.p < FEWEST_VARIABLES_FOR_THREADS) as team:
        sample = Prepared(preparation, given.rows).covariance(given.labels, team)
        require_every_pair(sample.overlap, given.labels)
        return labelled(sample.dense(team).copy(), given.labels, given.labels)
