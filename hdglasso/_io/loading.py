"""Reads what was saved."""

from typing import Any

from hdglasso._base.schema import File
from hdglasso._io.archive import read_archive


def load(file: File) -> Any:
    """Read what ``save`` wrote. The file holds no pickle, so it runs no code.

    Parameters
    ----------
    file : path
        From this or any earlier release.

    Returns
    -------
    GraphPath, Estimate, Selection, Bootstrap, CaseDropping or NetworkComparison

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> hg.glasso_path(data, lambdas=0.3).save("path.npz")
    >>> hg.load("path.npz")[0].n_edges
    5
    """
    return read_archive(file)
