"""What the R package calls: r_compat's functions, where R's indices or R's storage ask for a step before or after."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hdglasso.r_compat._generator import check_strength_and_margin
from hdglasso.r_compat._huge import Huge
from hdglasso.r_compat._random import stream
from hdglasso.r_compat._select import DEFAULT_CRITERIA
from scipy import sparse

from hdglasso import r_compat
from hdglasso._base.arguments import check_integer
from hdglasso._study.graphs import make_graph


def _from_one(zero: Any, s: Any) -> Any:
    if zero is None or np.asarray(zero).dtype.kind not in "if":
        return zero
    zero, p = np.asarray(zero), len(np.atleast_2d(s))
    if (wrong := zero[~((zero >= 1) & (zero <= p) & (zero == np.round(zero)))]).size:
        raise ValueError(f"zero holds {wrong[0]:g}, but variables run from 1 to {p}")
    if zero.shape[-1:] != (2,):
        raise ValueError("zero must be a matrix with two columns, and a row for each pair")
    return (zero - 1).reshape(-1, 2).astype(int)


def glasso(s: Any, zero: Any = None, **options: Any) -> Any:
    return r_compat.glasso(s, zero=_from_one(zero, s), **options)


def ebic_glasso(S: Any, zero: Any = None, **options: Any) -> Any:
    return r_compat.EBICglasso(S, zero=_from_one(zero, S), **options)


def _sparse_fields(fit: Huge) -> dict[str, Any]:
    """R has the data already, and makes the dense matrices itself, so that they exist only once."""
    fields = {name: fit[name] for name in fit if name != "data"}
    if "icov" in fields:
        fields["icov"] = [estimate.precision for estimate in fit.graph_path]
    return fields


def _estimator(function: Callable[..., Huge]) -> Callable[..., dict[str, Any]]:
    return lambda **options: _sparse_fields(function(**options))


def select(criterion: str | None = None, **options: Any) -> dict[str, Any]:
    """R holds no handle to its fit, so that is made again from the data. RIC needs none of its lambdas."""
    fit = {name: options.pop(name) for name in ("x", "lambda_", "method", "scr", "scr_num", "sym", "input_type")}
    if (criterion or DEFAULT_CRITERIA.get(fit["method"])) == "ric":
        fit["lambda_"] = np.max(fit["lambda_"])
    est = r_compat.huge(**fit, cov_output=options.pop("cov_output"), verbose=False)
    chosen = r_compat.huge_select(est, criterion, **options)
    on_path = ("refit", "opt.icov", "opt.cov") if "opt.index" in chosen else ()
    fields = {name: None if name in on_path else chosen[name] for name in chosen if name not in est}
    return fields | ({"opt.index": chosen.opt_index + 1} if on_path else {})


def generate_graph(n: int, d: int, graph: str, v: Any, u: Any, g: Any, prob: Any) -> dict[str, Any]:
    """R draws the data itself, since they depend on its LAPACK."""
    check_integer("n", n)
    strength, margin = check_strength_and_margin(v, u)
    theta = make_graph(graph, check_integer("d", d), g, prob, stream.get().uniforms, ("g", "prob"))
    return {"theta": theta, "v": strength, "u": margin}


def roc(path: Any, theta: Any, verbose: bool) -> Any:
    def graph(slots: dict[str, Any]) -> sparse.csc_array:
        rows, starts = np.atleast_1d(slots["i"]), slots["p"]
        return sparse.csc_array((np.ones(len(rows)), rows, starts), (slots["rows"], len(starts) - 1))

    return r_compat.huge_roc(list(map(graph, path)), graph(theta), verbose)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "glasso": glasso,
    "glassopath": r_compat.glassopath,
    "EBICglasso": ebic_glasso,
    "huge": _estimator(r_compat.huge),
    "huge.mb": _estimator(r_compat.huge_mb),
    "huge.glasso": _estimator(r_compat.huge_glasso),
    "huge.ct": _estimator(r_compat.huge_ct),
    "huge.tiger": _estimator(r_compat.huge_tiger),
    "huge.select": select,
    "huge.npn": r_compat.huge_npn,
    "huge.generator": generate_graph,
    "huge.roc": roc,
    "huge.inference": r_compat.huge_inference,
}
