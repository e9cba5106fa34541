"""What must hold for every random problem. The quick tests and the long campaign both call these."""

import warnings
from contextlib import contextmanager, nullcontext
from unittest import mock

import numpy as np
from scipy import signal

import hdglasso as hg
from hdglasso import _ext
from hdglasso._base.compressed import compress
from hdglasso._base.resources import working_team
from hdglasso._data.redrawing import redrawing_of
from hdglasso._data.transforms.kendall import kendall_tau
from hdglasso._data.transforms.levels import Levels
from hdglasso._solvers import routes
from hdglasso._solvers.plain import solve_plain
from tests import audit, large, latent, mixed
from tests.certified import TOL, assert_certified, solved_part
from tests.large import sparse_storage
from tests.problems import KINDS, chain_data, factor_data, random_data, random_glasso_problem

LARGEST_AWKWARD = 60  # variables; larger awkward problems would take most of a campaign's time


@contextmanager
def instructions(rank):
    """The processor's lesser instruction sets, as far as it has them."""
    _ext.use_instructions(rank)
    try:
        yield
    finally:
        _ext.use_instructions(0)


@contextmanager
def large_blocks():
    """Makes small components share their products, as very large ones do."""
    before = _ext.set_large_block(8)
    try:
        yield
    finally:
        _ext.set_large_block(before)


def check_glasso(seed, largest=40):
    problem = random_glasso_problem(seed, largest)
    path = solved_part(
        hg.glasso_path,
        cov=problem.s,
        lambdas=problem.lambdas,
        weights=problem.weights,
        zeros=problem.zeros,
        penalize_diagonal=problem.penalize_diagonal,
        progress=False,
    )
    for estimate in path:
        assert_certified(estimate, audit.glasso_residual(problem.s, estimate.precision, problem.penalty(estimate.lam)))
    if len(path) < len(problem.lambdas):
        penalty = problem.penalty(problem.lambdas[len(path)])
        assert not audit.has_obvious_minimizer(problem.s, penalty)
        assert len(problem.s) > 25 or audit.best_least_eigenvalue(problem.s, penalty) < 1e-6


def check_plain_routes(seed, largest=40):
    """One problem by itself, as R's interface has it, and in a batch beside others."""
    problems = [random_glasso_problem(seed + k, largest) for k in range(3)]
    problem = problems[0]
    penalty = problem.penalty(problem.lambdas[0])
    zeros = np.argwhere(np.isinf(penalty))
    single = solve_plain(
        problem.s, np.where(np.isinf(penalty), 0, penalty), zeros if len(zeros) else None, True, TOL, 99
    )
    if single is not None:
        assert audit.glasso_residual(problem.s, single[1], penalty) <= single[2] * 1.001 + 1e-11 <= 2 * TOL
    weights = [each.penalty(1.0) for each in problems]
    try:
        batch = hg.glasso_batch([each.s for each in problems], [each.lambdas for each in problems], weights=weights)
    except hg.NoSolutionError:
        assert not all(audit.has_obvious_minimizer(each.s, each.penalty(each.lambdas.min())) for each in problems)
        return
    for each, path in zip(problems, batch):
        for estimate in path:
            assert_certified(estimate, audit.glasso_residual(each.s, estimate.precision, each.penalty(estimate.lam)))


LARGEST_IN_LANES = routes.MOST_VARIABLES_IN_LANES  # as it is before `check_stretches` patches it


def check_lanes(seed, largest=40):
    """Many lambdas, unevenly spaced, as a path and as a survey of it."""
    problem = random_glasso_problem(seed, min(largest, LARGEST_IN_LANES))
    rng = np.random.default_rng(seed)
    lambdas = problem.lambdas.max() * np.cumprod(rng.choice([1, 0.99, 0.9, 0.7], rng.integers(8, 40)))
    options = {"weights": problem.weights, "zeros": problem.zeros, "penalize_diagonal": problem.penalize_diagonal}
    path = solved_part(hg.glasso_path, cov=problem.s, lambdas=lambdas, progress=False, **options)
    for estimate in path:
        assert_certified(estimate, audit.glasso_residual(problem.s, estimate.precision, problem.penalty(estimate.lam)))
    if not path or len(problem.s) < 2:
        return
    stack = np.ascontiguousarray(problem.s[None])
    with _ext.Team() as team:
        found = path.estimator.surveyor(len(problem.s), team).survey(stack, stack, lambdas[None], seed % 2, True)
    assert np.isnan(found.fits[0, len(path) :]).all()
    for estimate, fit, weights in zip(path, found.fits[0], found.weights[0]):
        precision = audit.dense(estimate.precision)
        slack = 100 * TOL * np.max(precision.diagonal() * np.linalg.inv(precision).diagonal()) ** 2
        if np.isfinite(fit):
            assert abs(fit - np.linalg.slogdet(precision)[1] + np.vdot(precision, problem.s)) < len(precision) * slack
            assert np.abs(weights - audit.dense(estimate.weights)[np.triu_indices(len(precision), 1)]).max() < slack


def check_stretches(seed, largest=40):
    with mock.patch.multiple(routes, MOST_VARIABLES_IN_LANES=0, FEWEST_LAMBDAS_IN_STRETCHES=8):
        check_lanes(seed, largest)


def check_stacks(seed, largest=40):
    """S of resamples as it is redrawn, against the ordinary way's; and the shortest paths of their graphs."""
    rng = np.random.default_rng(seed)
    data = factor_data(int(rng.integers(20, 400)), int(rng.integers(2, largest + 1)), seed=seed)
    options = {"standardize": bool(seed % 2)}
    if rng.random() < 0.5:
        data = np.digitize(data, np.sort(rng.normal(size=rng.integers(1, 6))) / 2).astype(float)
        data[rng.random(data.shape) < rng.choice([0, 0.02])] = np.nan
        options = {"transform": "polychoric", "missing": "pairwise"}
    with warnings.catch_warnings(action="ignore"):
        path = hg.glasso_path(data, n_lambdas=int(rng.choice([3, 20])), **options)
        draws = [rng.integers(len(data), size=rng.integers(2, 2 * len(data))) for _ in range(3)]
        with working_team(1, 0) as team:
            for rows, redrawn in zip(draws, redrawing_of(path.input, path.sample).samples(draws, team)):
                if redrawn is not None:
                    ordinary = path.input.take(rows).sample(team, strict=False)
                    assert np.abs(redrawn.matrix - ordinary.matrix).max() < 1e-7
                    assert (redrawn.n_samples, ordinary.rarity) == (ordinary.n_samples, None)
                    assert abs(redrawn.information - ordinary.information) < 1e-12
        nodes = hg.bootstrap(path, "ebic", n_resamples=3, seed=seed, progress=False).nodes("betweenness")
    assert (nodes.select_dtypes("number") >= 0).all(axis=None)


def _wide_data(seed, largest):
    rng = np.random.default_rng(seed)
    p = int(rng.integers(8, largest + 1))
    return random_data(KINDS[rng.integers(len(KINDS))], p, rng)[: p - 1], rng


def check_glasso_in_sparse_storage(seed, largest=40):
    data, rng = _wide_data(seed, largest)
    standardize, penalize_diagonal = (bool(flag) for flag in rng.random(2) < 0.7)
    data = data * 10.0 ** (rng.uniform(-1, 1, data.shape[1]) + rng.uniform(-10, 10))
    s = audit.correlation(data) if standardize else np.cov(data, rowvar=False, bias=True)
    with sparse_storage():
        path = solved_part(
            hg.glasso_path,
            data,
            n_lambdas=rng.choice([2, 5]),
            lambda_min_ratio=rng.choice([0.7, 0.4, 0.1]),
            standardize=standardize,
            penalize_diagonal=penalize_diagonal,
            progress=False,
        )
    assert path[0].n_edges == 0
    for estimate in path:
        assert_certified(estimate, audit.glasso_residual(s, estimate.precision, estimate.lam, penalize_diagonal))


def check_regressions(seed, largest=40):
    data, rng = _wide_data(seed, largest)
    r = audit.correlation(data)
    lambdas = np.geomspace(0.9, rng.choice([0.3, 0.05, 1e-2, 1e-4]), rng.choice([2, 6]))
    for function in (hg.neighborhood_path, hg.tiger_path):
        stored = solved_part(function, data, lambdas=lambdas, progress=False)
        with sparse_storage():
            implied = solved_part(function, data, lambdas=lambdas, progress=False)
        assert len(stored) == len(implied)
        assert function is hg.tiger_path or len(stored) == len(lambdas)
        for estimate in [*stored, *implied]:
            audited = audit.lasso_residual(r, estimate.coef, estimate.lam, function is hg.tiger_path)
            assert_certified(estimate, audited)


def check_glasso_in_large_blocks(seed, largest=40):
    with large_blocks():
        check_glasso(seed, largest)


def check_long_paths(seed, largest=40):
    """Short steps to a dense graph, which Newton steps take, and a start from a fit to other rows."""
    rng = np.random.default_rng(seed)
    data = random_data(KINDS[rng.integers(len(KINDS))], int(rng.integers(8, 2 * largest)), rng)
    r, grid = audit.correlation(data), {"n_lambdas": 7, "lambda_min_ratio": rng.choice([0.1, 1e-2, 1e-3])}
    path = solved_part(hg.glasso_path, data, progress=False, **grid)
    earlier = solved_part(hg.glasso_path, data + rng.random() * rng.standard_normal(data.shape), progress=False, **grid)
    started = solved_part(hg.glasso_path, data, lambdas=path[-2].lam, start=earlier, progress=False)
    for estimate in [*path, *started]:
        assert_certified(estimate, audit.glasso_residual(r, estimate.precision, estimate.lam))
    for estimate in solved_part(hg.neighborhood_path, data, n_lambdas=25, lambda_min_ratio=1e-3, progress=False):
        assert_certified(estimate, audit.lasso_residual(r, estimate.coef, estimate.lam))


def check_ising(seed, largest=40):
    data, rng = _wide_data(seed, largest)
    x = (data > np.quantile(data, rng.uniform(0.1, 0.9), axis=0)).astype(float)
    x[0], x[1] = 0, 1
    for fit in hg.ising_path(
        x, n_lambdas=rng.choice([2, 6]), lambda_min_ratio=rng.choice([0.1, 1e-2, 1e-4]), progress=False
    ):
        assert_certified(fit, audit.logistic_residual(x, fit.coef, fit.intercepts, fit.lam))


def check_fine_ising_paths(seed, largest=40):
    """Steps short enough for a Hessian to last, on rows that repeat, with each instruction set and any design."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(30, 10 * largest))
    data = factor_data(n, int(rng.integers(2, largest)), 2, rng.choice([0.1, 1, 3]), rng)
    x = (data > np.quantile(data, rng.uniform(0.5, 0.97), axis=0)).astype(float)
    design = {}
    if rng.random() < 0.3:
        design["covariates"] = np.append([0, 0], rng.integers(3, size=n - 2))[:, None]
    if rng.random() < 0.3:
        design["subjects"] = np.append([0, 0], rng.integers(n // 10, size=n - 2))
    if rng.random() < 0.3:
        design["sample_weight"] = rng.lognormal(0, 0.5, n)
    x = x[rng.integers(n, size=n)]
    x[0], x[1] = 0, 1
    grid = {"n_lambdas": rng.choice([20, 60]), "lambda_min_ratio": rng.choice([0.5, 0.1, 1e-3])}
    with instructions(rng.integers(3)):
        path = hg.ising_path(x, progress=False, **grid, **design)
        assert np.isfinite(path.estimator.test_edges(path.problem, 0.1, False)[0].log_likelihoods).all()
    for fit in list(path)[::-7]:
        assert_certified(fit, audit.designed_logistic_residual(x, fit, **design))


def check_ising_under_designs(seed, largest=40):
    """Covariates that repeat each other or separate the answers, subjects of one row, and very uneven weights."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(40, 6 * largest))
    data = factor_data(n, int(rng.integers(2, largest // 2)), 1, rng.choice([0.1, 1]), rng)
    x = (data > np.quantile(data, rng.uniform(0.1, 0.9), axis=0)).astype(float)
    x[0], x[1] = 0, 1
    design = {}
    if rng.random() < 0.6:
        batches = np.eye(4)[rng.integers(4, size=n)]
        design["covariates"] = np.column_stack([data[:, 0] * 1e3 + 1e4, batches, rng.random(n)])[:, rng.integers(2) :]
    if rng.random() < 0.6:
        design["subjects"] = np.append([0, 0], rng.integers(rng.integers(2, n // 2), size=n - 2))
    if rng.random() < 0.6:
        design["sample_weight"] = rng.lognormal(0, rng.choice([0.3, 1]), n)
    grid = {"n_lambdas": rng.choice([2, 6]), "lambda_min_ratio": rng.choice([0.1, 1e-2, 1e-4])}
    try:
        path = hg.ising_path(x, progress=False, **grid, **design)
    except ValueError as error:
        assert "too few for a graph" in str(error) or "does not vary within" in str(error)
        return
    for fit in path:
        assert_certified(fit, audit.designed_logistic_residual(x, fit, **design))


def check_ordinal_correlations(seed, largest=40):
    """Sparse tables, rare levels, gaps and outliers: no nearby correlation is likelier."""
    rng = np.random.default_rng(seed)
    n, p = int(rng.integers(8, 10 * largest)), 3
    data = factor_data(n, p, 1, rng.choice([0.03, 0.3, 1]), rng)
    data[: rng.integers(3), 0] *= -3
    for j in range(rng.integers(1, p + 1)):
        data[:, j] = np.digitize(
            data[:, j], np.quantile(data[:, j], np.sort(rng.uniform(0, 1, rng.integers(1, 7)))), True
        )
    data[rng.random((n, p)) < rng.choice([0, 0.1])] = np.nan
    ordinal = ~(data % 1 > 0).any(axis=0)
    try:
        matrix = hg.polychoric(data)
    except ValueError as error:
        assert "constant" in str(error) or "observed together and vary" in str(error)
        return
    for j, k in zip(*np.triu_indices(p, 1)):
        if ordinal[j]:
            likelihood, rho = latent.log_likelihood(data[:, j], data[:, k], ordinal[k]), matrix[j, k]
            others = np.clip(rho + (1 - rho**2) * np.array([-0.2, -1e-3, 1e-3, 0.2]), -0.999, 0.999)
            assert likelihood(rho) >= max(map(likelihood, others)) - 1e-8


def check_kendall(seed, largest=40):
    """Ties, gaps, constant columns and weights of every kind: tau is that of the signs of all pairs of rows."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, rng.choice([10, 100, 400])))
    p = int(rng.integers(1, min(largest, 40) + 1))
    data = np.round(factor_data(n, p, 1, 1, rng) * rng.choice([0, 0.5, 5, 1e6], p))
    data[rng.random((n, p)) < rng.choice([0, 0.2, 0.9])] = np.nan
    weights = [np.ones(n), rng.integers(1, 4, n) * 1.0, rng.integers(1, 400, n) * 1.0, rng.uniform(1, 3, n)][
        rng.integers(4)
    ]
    j, k = np.triu_indices(n, 1)
    signs = np.sign(data[j] - data[k])
    weighted = np.nan_to_num(signs).T * weights[j] * weights[k]
    untied = np.abs(weighted) @ ~np.isnan(signs)
    expected = weighted @ np.nan_to_num(signs) / np.sqrt(np.maximum(untied * untied.T, 1))
    with _ext.Team(int(rng.integers(1, 4))) as team:
        assert np.abs(kendall_tau(Levels(data), weights, team) - expected).max() < 1e-12


def check_series(seed, largest=40):
    """Rising series, alone and as products, in any order: each root is the point that gave its target."""
    rng = np.random.default_rng(seed)
    degree = 2 * int(rng.integers(1, 51))
    factors = rng.uniform(0.5, 1, (rng.integers(1, 6), degree)) * 0.2 ** np.arange(degree)
    first, second = rng.integers(len(factors), size=(2, rng.integers(1, 60 * largest)), dtype=np.intc)
    if rng.random() < 0.5:
        first.sort()
    is_product = rng.random() < 0.5
    coefficients = factors[first] * (factors[second] if is_product else 1)
    roots = rng.uniform(-1, 1, (rng.integers(1, 3), len(first)))
    targets = roots * np.polynomial.polynomial.polyval(roots, coefficients.T, tensor=False)
    with _ext.Team(int(rng.integers(1, 4))) as team:
        found = _ext.solve_series(factors, first, second if is_product else None, targets, team)
    assert np.abs(found - roots).max() < 1e-9


def _correlations(p, rng):
    """Of any kind of data. Some are made indefinite."""
    s = audit.correlation(random_data(KINDS[rng.integers(len(KINDS))], p, rng))
    errors = np.triu(rng.normal(0, rng.choice([0, 0, 0, 0.2]), (p, p)), 1)
    return np.clip(s + errors + errors.T, -1, 1)


def check_joint(seed, largest=40):
    rng = np.random.default_rng(seed)
    p, count = int(rng.integers(2, largest // 2 + 1)), int(rng.integers(1, 6))
    s = [_correlations(p, rng) for _ in range(count)]
    s = np.array([s[0] + rng.choice([0, 0.1, 1]) * (each - s[0]) for each in s])
    spreads = rng.uniform(rng.choice([0.5, 1]), 1, (count, p))
    s *= spreads[:, :, None] * spreads[:, None]
    coupling, similarity = rng.choice(["group", "fused", "sequence"]), rng.choice([0, 0.05, 0.5, 5])
    weights, lambdas = rng.uniform(rng.choice([0.1, 1]), 1, count), np.geomspace(0.8, rng.choice([0.2, 0.03, 0.005]), 3)
    options = {"coupling": coupling, "similarity": similarity, "group_weights": weights, "progress": False}
    path = solved_part(hg.joint_glasso_path, cov=s, lambdas=lambdas[rng.integers(3) :], **options)
    for fit in path:
        precisions = [fit[k].precision for k in fit]
        assert_certified(fit, audit.joint_residual(s, precisions, fit.lam, similarity * fit.lam, coupling, weights))
    if path.problem.cut_short and p <= 12:
        lam = path.problem.grid.lambdas[len(path)]
        assert audit.best_dual_eigenvalue(s * weights[:, None, None], lam, similarity * lam, coupling) < 1e-5


def check_latent(seed, largest=40):
    rng = np.random.default_rng(seed)
    s = _correlations(p := int(rng.integers(2, largest + 1)), rng)
    lambdas = np.geomspace(0.5, rng.choice([0.1, 0.02]), 3)[rng.integers(3) :]
    penalty = {"rank": rng.integers(min(p, 4))} if rng.random() < 0.3 else {"rank_penalty": 10 ** rng.uniform(-1.5, 1)}
    path = solved_part(hg.latent_glasso_path, cov=s, lambdas=lambdas, progress=False, **penalty)
    for fit in path:
        low_rank = fit.loadings @ fit.loadings.T
        assert_certified(fit, audit.latent_residual(s, fit.precision, low_rank, fit.lam, fit.rank_penalty))
        assert fit.rank <= penalty.get("rank", p)
    if path.problem.cut_short and p <= 12:
        assert audit.best_dual_eigenvalue([s], lambdas[len(path)], mu=penalty.get("rank_penalty")) < 1e-5


def check_latent_in_panels(seed, largest=40):
    """Whatever `largest` is, there are enough variables for several panels of the eigenproblem, and for threads."""
    rng = np.random.default_rng(seed)
    p = int(rng.choice([64, 65, rng.integers(66, 200), 257]))
    s = audit.correlation(factor_data(2 * p, p, 3, 1, rng))
    (fit,) = hg.latent_glasso_path(cov=s, lambdas=0.2, rank_penalty=rng.uniform(1, 4), n_threads=2, progress=False)
    low_rank = fit.loadings @ fit.loadings.T
    assert_certified(fit, audit.latent_residual(s, fit.precision, low_rank, fit.lam, fit.rank_penalty))


def check_found_graph(seed, largest=40):
    """The passes over the rows agree with NumPy, and the graph's fit is certified, in either storage of S."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(2, largest + 1))
    n = int(rng.choice([12, 30, 201, 700]))
    data = _awkward_data(rng.choice(["walk", "chain", "market", "factors"]), n, p, rng)
    rows = np.ascontiguousarray(data.T)
    lag = rng.integers(n + 1)
    products = rows[:, : n - lag] * rows[:, lag:]
    filters = rng.standard_normal((p, p)) * (rng.random((p, p)) < 0.3)
    assert np.allclose(_ext.lagged_sums(rows, lag), products.sum(axis=1))
    assert np.allclose(_ext.products_of_samples(rows, lag), products.sum(axis=0))
    assert np.allclose(_ext.power_sums(rows), [np.sum(rows**power, axis=1) for power in (2, 3, 4)])
    assert np.allclose(_ext.filtered_rows(compress(filters.T), rows), filters @ rows)

    with sparse_storage() if rng.random() < 0.3 else nullcontext(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "S is singular|.* is a gross outlier")
        fit = hg.find_graph(data, progress=False)
    if fit.outlier is None and not fit.is_stabilized:  # or else it is the fit to another S
        penalty = np.where(fit.precision.toarray() == 0, np.inf, 0)
        assert_certified(fit, audit.glasso_residual(audit.correlation(data), fit.precision, penalty))


def _awkward_data(kind, n, p, rng):
    if kind == "walk":
        return rng.standard_normal((n, p)).cumsum(axis=1)
    if kind == "chain":
        return chain_data(n, p, rng.choice([0.5, 0.9]), rng)
    if kind == "market":
        return rng.standard_normal((n, 1)) + rng.choice([1, 0.3, 0.1]) * rng.standard_normal((n, p))
    return factor_data(n, p, rng.integers(1, 4), rng.choice([1, 0.3, 0.1]), rng)


def _awkward_tables(count, sizes, rng):
    """Tables with strongly dependent columns, often wide and often in uneven units. Also whether to standardise."""
    kind = rng.choice(["walk", "chain", "market", "factors"])
    p = int(rng.choice(sizes))
    n = int(rng.choice([6, 12, 30, 200]))
    decades = rng.choice([0, 0, 0, 1, 3, 4])  # between the standard deviations, at most
    units = 10 ** (decades * rng.uniform(-0.5, 0.5, p))
    return [_awkward_data(kind, n, p, rng) * units for _ in range(count)], bool(decades == 0)


def _s_of(data, standardize):
    return audit.correlation(data) if standardize else np.cov(data, rowvar=False, bias=True)


def check_awkward_joint(seed, largest=40):
    """Few rows, strong similarity, uneven units and long steps to a small lambda. Each has a minimiser."""
    rng = np.random.default_rng(seed)
    largest = min(largest, LARGEST_AWKWARD)
    tables, standardize = _awkward_tables(rng.integers(2, 5), [2, 3, 5, 8, largest // 2, largest], rng)
    coupling = rng.choice(["group", "fused", "sequence"])
    similarity = rng.choice([0, 0.05, 0.5, 5, 50, 1000])
    s = np.array([_s_of(table, standardize) for table in tables])
    typical_variance = np.median(np.einsum("kii->ki", s))
    lambdas = typical_variance * np.geomspace(rng.choice([1e-2, 1e-3, 1e-4]), 0.3, rng.choice([1, 2, 3, 6]))[::-1]
    options = {"coupling": coupling, "similarity": similarity, "standardize": standardize, "progress": False}
    path = solved_part(hg.joint_glasso_path, tables, lambdas=lambdas, group_weights="equal", **options)
    assert len(path) == len(lambdas)
    for fit in path:
        precisions = [fit[k].precision for k in fit]
        assert_certified(fit, audit.joint_residual(s, precisions, fit.lam, similarity * fit.lam, coupling))


def check_awkward_latent(seed, largest=40):
    """Two variables and up, few rows, uneven units and long steps to a small lambda. Each has a minimiser."""
    rng = np.random.default_rng(seed)
    largest = min(largest, LARGEST_AWKWARD)
    (table,), standardize = _awkward_tables(1, [2, 3, 4, 6, 12, largest // 2], rng)
    s = _s_of(table, standardize)
    typical_variance = np.median(s.diagonal())
    options = {"standardize": standardize, "progress": False}
    if rng.random() < 0.5:
        options["rank"] = rng.integers(1, min(len(s), 4))
    else:
        options["rank_penalty"] = typical_variance * 10 ** rng.uniform(-2, 0.5)
    if rng.random() < 0.5:  # otherwise the default grid
        least = rng.choice([1e-2, 1e-3, 1e-4])
        options["lambdas"] = typical_variance * np.geomspace(least, 0.3, rng.choice([1, 2, 4]))[::-1]
    with warnings.catch_warnings(record=True, action="always") as said:
        path = hg.latent_glasso_path(table, **options)
    assert not path.problem.cut_short and bool(said) == (not all(fit.converged for fit in path))
    units = np.sqrt(np.outer(s.diagonal(), s.diagonal()))
    for fit in path:
        low_rank = fit.loadings @ fit.loadings.T
        audited = audit.latent_residual(s, fit.precision, low_rank, fit.lam, fit.rank_penalty)
        norms = [np.abs(each * units).sum(axis=0).max() for each in (fit.precision.toarray(), low_rank)]
        if 4 * np.finfo(float).eps * norms[0] * norms[1] < TOL / 2:
            assert_certified(fit, audited)
        else:  # the documented limit: T and L are so large that float64 cannot show the residual to be below tol
            assert audited <= 1.001 * fit.residual
        assert fit.rank <= options.get("rank", len(s))


def check_var(seed, largest=40):
    """Interleaved subjects with gaps, strong dependence in time and across columns, and sometimes too few rows."""
    rng = np.random.default_rng(seed)
    p = int(rng.integers(1, largest // 2 + 1))
    n = int(rng.choice([60, 150, 400]))
    lags = [[1], [1], [1, 2], [3]][rng.integers(4)]
    shocks = _awkward_data(rng.choice(["chain", "market", "factors"]), n, p, rng)
    data = signal.lfilter([1], [1, -rng.choice([0, 0.5, 0.9, 1])], shocks, axis=0) * 10 ** rng.uniform(-5, 5, p)
    data[rng.random(n) < rng.choice([0, 0.1]), 0] = np.nan
    subjects = np.arange(n) * rng.integers(1, 4) // n
    order = rng.permutation(n)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the path ends after")  # where a variable is predicted exactly
        path = hg.var_path(
            data[order],
            subjects=subjects[order],
            times=order,
            lags=lags,
            n_lambdas=rng.choice([3, 6]),
            lambda_min_ratio=rng.choice([0.2, 0.02]),
            contemporaneous_lambda=[None, 0.3, 0.02][rng.integers(3)],
            progress=False,
        )
    y, x = audit.lagged_pairs(data, subjects, np.arange(n), lags)
    assert path[0].temporal.n_edges == 0
    assert path.problem.cut_short is None or path.n_samples <= x.shape[1] + 1
    for fit in path:
        coefficients = np.vstack([fit.coefficients(lag) for lag in lags])
        second = fit.contemporaneous
        assert_certified(fit, audit.var_residual(y, x, coefficients, second.precision, fit.lam, second.lam))


# The campaign deals its seeds out to these in turn.
CHECKS = (
    check_joint,
    check_latent,
    check_latent_in_panels,
    check_found_graph,
    check_awkward_joint,
    check_awkward_latent,
    check_ordinal_correlations,
    check_kendall,
    check_series,
    *[check_glasso] * 4,
    *[check_glasso_in_sparse_storage] * 3,
    check_glasso_in_large_blocks,
    check_long_paths,
    check_plain_routes,
    *[check_lanes] * 2,
    check_stretches,
    check_stacks,
    check_regressions,
    check_ising,
    check_fine_ising_paths,
    check_ising_under_designs,
    check_var,
    *[mixed.check_mixed] * 2,
    *large.CHECKS,
)
