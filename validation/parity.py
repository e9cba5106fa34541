"""glasso here and in R, both at a tight threshold. python -m validation.parity prints the table."""

import sys
from typing import NamedTuple

import numpy as np
from hdglasso.r_compat._compare.call import Call

from hdglasso import r_compat
from hdglasso.r_compat import RSession
from tests.audit import correlation
from tests.problems import factor_data, r_design
from validation import datasets

TOLERANCE, THRESHOLD = 1e-6, 1e-9

MATRICES = {
    "chain": lambda _: correlation(r_design(200, 30, 0.5)),
    "wide": lambda _: correlation(r_design(30, 50, 0.6)),
    "near-singular": lambda _: correlation(r_design(100, 30, 0.95)),
    "factors, unscaled": lambda _: np.cov(factor_data(60, 40), rowvar=False),
    "bfi": lambda session: correlation(datasets.bfi(session)),
    "stockdata": lambda _: correlation(datasets.stocks()),
    "golub": lambda session: correlation(datasets.golub(session, 200)),
}
LARGE = ("stockdata", "golub")


def _symmetric_weights(p):
    weights = np.random.default_rng(0).uniform(0.3, 1, (p, p))
    return weights + weights.T


def _warm(s, rho):
    nearby = r_compat.glasso(s, 1.02 * rho)
    return {"start": "warm", "w_init": nearby.w, "wi_init": nearby.wi}


ARGUMENTS = {
    "scalar rho, nobs": lambda s, rho: {"nobs": 100},
    "vector rho": lambda s, rho: {"rho": rho * np.linspace(0.7, 1.5, len(s)), "nobs": 100},
    "matrix rho": lambda s, rho: {"rho": rho * _symmetric_weights(len(s))},
    "zero": lambda s, rho: {"zero": [(j, j + 1) for j in range(0, len(s) - 1, 2)], "nobs": 100},
    "free diagonal": lambda s, rho: {"penalize_diagonal": False, "nobs": 100},
    "approx": lambda s, rho: {"approx": True},
    "warm start": _warm,
    "glassopath": None,
}
# R takes up to a minute for each path on the large matrices, so the test suite gives them these.
ARGUMENTS_ON_LARGE = ("scalar rho, nobs", "approx")


class Differences(NamedTuple):
    """The worst along a path: relative to the largest entry, and counted above the tolerance."""

    w: float
    wi: float
    loglik: float
    edges: int

    @property
    def agree(self):
        return max(self.w, self.wi, self.loglik) <= TOLERANCE and self.edges == 0


def _relative(ours, theirs):
    return np.abs(ours - theirs).max() / (np.abs(ours).max() or 1)


def _differences(call, session):
    ours, theirs = call.run_here(), call.run_in_r(session)
    if theirs.failure is not None:
        raise theirs.failure
    for i, (here, there) in enumerate(zip(ours.solutions, theirs.solutions, strict=True)):
        if call.method == "mb":
            np.fill_diagonal(there, 0)  # G6
        visible = np.maximum(np.abs(here), np.abs(there)) > max(TOLERANCE * np.abs(here).max(), 1e-15)
        loglik = _relative(ours.loglik, theirs.loglik) if call.option("nobs") else 0
        wi = _relative(here, there) if visible.any() else 0
        yield (
            _relative(ours.inverses[i], theirs.inverses[i]),
            wi,
            loglik,
            (visible & ((here != 0) != (there != 0))).sum(),
        )


def compare_path(session, matrix, variant):
    s = MATRICES[matrix](session)
    lambdas = np.abs(np.triu(s, 1)).max() * (np.geomspace(1, 0.3, 4) if matrix in LARGE else np.geomspace(1, 0.1, 10))
    if variant == "glassopath":
        calls = [Call(r_compat.glassopath, {"s": s, "rholist": lambdas, "thr": THRESHOLD})]
    else:
        calls = [
            Call(r_compat.glasso, {"s": s, "rho": rho, "thr": THRESHOLD} | ARGUMENTS[variant](s, rho))
            for rho in lambdas
        ]
    return Differences(*np.max([row for call in calls for row in _differences(call, session)], axis=0))


def cases():
    return [
        (matrix, variant) for matrix in MATRICES for variant in (ARGUMENTS_ON_LARGE if matrix in LARGE else ARGUMENTS)
    ]


def main():
    failures = 0
    with RSession(timeout=600) as session:
        print(", ".join(f"{name} {version}" for name, version in session.versions("glasso").items()))
        print(f"{'matrix':18}{'arguments':18}{'w':>9}{'wi':>9}{'loglik':>9}{'edges':>7}")
        for matrix, variant in cases():
            found = compare_path(session, matrix, variant)
            failures += not found.agree
            print(
                f"{matrix:18}{variant:18}{found.w:9.0e}{found.wi:9.0e}{found.loglik:9.0e}{found.edges:7.0f}",
                "agrees" if found.agree else "DIFFERS",
                flush=True,
            )
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
