"""compare_with_r."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from hdglasso.r_compat._ebicglasso import EBICglasso
from hdglasso.r_compat._glasso import glasso, glassopath
from hdglasso.r_compat._huge import huge, huge_ct, huge_glasso, huge_mb, huge_tiger
from hdglasso.r_compat._r_session import RSession
from hdglasso.r_compat._select import huge_select

import hdglasso
from hdglasso._base.arguments import check_choice, check_number

from .call import Call
from .paths import compare_paths
from .qgraph import compare_ebicglasso
from .report import AGREES, KNOWN_FAULT, UNEXPLAINED, Comparison
from .selection import compare_selections

FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function  # type: ignore[misc]
    for function in (glasso, glassopath, EBICglasso, huge, huge_mb, huge_glasso, huge_ct, huge_tiger, huge_select)
}


def compare_with_r(
    function: str | Callable[..., Any],
    /,
    *args: Any,
    seed: int | None = None,
    timeout: float = 120,
    session: RSession | None = None,
    **kwargs: Any,
) -> Comparison:
    """Make the same call here and in your R, and audit both answers.

    Parameters
    ----------
    function : function or str
        `glasso`, `glassopath`, `huge`, `huge_mb`, `huge_glasso`, `huge_ct` or `huge_tiger`, or its name. For
        `EBICglasso` and `huge_select`, the chosen graphs are compared too.
    *args, **kwargs
        Its arguments as you pass them here, with 0-based indices.
    seed : int, optional
        For `huge_select`: both sides draw from it, 1 by default. The stream of `set_seed` is left as it is.
    timeout : float
        Seconds that each call of R may take. R runs in a child process, which is then stopped.
    session : RSession, optional
        A running R to use, with its own time limit. By default one is started and stopped.

    Returns
    -------
    Comparison
        With a ``verdict``, a row for each lambda, any ``choice``, and ``save("report.md")``.

    Raises
    ------
    RUnavailableError
        If R, rpy2 or the R package is missing.

    Examples
    --------
    >>> from hdglasso.r_compat import compare_with_r, glasso
    >>> s = [[1, 0.5, 0.1], [0.5, 1, 0.5], [0.1, 0.5, 1]]
    >>> compare_with_r(glasso, s, rho=0.2).verdict
    'agrees'
    """
    name = function.replace(".", "_") if isinstance(function, str) else getattr(function, "__name__", repr(function))
    check_choice("function", name, FUNCTIONS)
    function = FUNCTIONS[name] if isinstance(function, str) else function
    arguments = dict(inspect.signature(function).bind(*args, **kwargs).arguments)
    if seed is not None and name != "huge_select":
        raise ValueError(f"seed applies to huge_select; {name} draws nothing")
    packages = ("qgraph", "glasso") if name == "EBICglasso" else (Call(function, arguments).package,)
    with nullcontext(session) if session else RSession(check_number("timeout", timeout, above=True)) as r:
        versions = {"hdglasso": hdglasso.__version__, **r.versions(*packages)}
        if name == "EBICglasso":
            found = compare_ebicglasso(function, arguments, r, versions)
        elif name == "huge_select":
            found = compare_selections(function, arguments, 1 if seed is None else seed, r, versions)
        else:
            found = compare_paths(Call(function, arguments), r, versions)
    verdict = UNEXPLAINED if not found.explained else KNOWN_FAULT if found.faults else AGREES
    return Comparison(verdict, name, versions, found.tolerance, found.rows, found.faults, found.notes, found.choice)
