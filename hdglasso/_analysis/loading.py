"""Reads what was saved."""

from hdglasso._base.archive import File, read_archive
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.path import GraphPath
from hdglasso._selection.result import Selection


def load(file: File) -> GraphPath | Estimate | Selection:
    """Read the path, estimate or selection that ``save`` wrote. The file holds no pickle, so it runs no code.

    Parameters
    ----------
    file : path
        From this or any earlier release.

    Returns
    -------
    GraphPath, Estimate or Selection

    Examples
    --------
    >>> import hdglasso as hg
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> hg.glasso_path(data, lambdas=0.3).save("path.npz")
    >>> hg.load("path.npz")[0].n_edges
    5
    """
    return read_archive(file)
