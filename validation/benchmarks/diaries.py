"""How right and how fast the graphical VAR is, on simulated diaries and brain scans."""

import warnings
from dataclasses import dataclass

import numpy as np

import hdglasso as hg
from tests.problems import var_series
from validation.benchmarks.measuring import measure, print_header, print_row, seconds

SEEDS = range(20)
NULL_COMPARISONS = 400
PLANTED_COMPARISONS = 50
PERMUTATIONS = 39
LEVEL = 0.05
BURN_IN = 100
LARGEST_ROOT = 0.95
GRAPHS = ("temporal", "contemporaneous", "between")


@dataclass(frozen=True)
class Setting:
    """Every variable has a loop, and one more predecessor on average. The undirected graphs are chains."""

    n_rows: int = 500  # of each subject
    p: int = 8
    n_subjects: int = 1
    lags: int = 1
    loops: tuple[float, float] = (0.2, 0.5)  # their range
    tail: float | None = None  # the degrees of freedom of multivariate t shocks
    missed: float = 0.0  # the share of the prompts
    slope_spread: float = 0.0  # of the subjects' own coefficients around the common ones
    shared: float = 0.0  # the size of a shock that all the variables share; it makes the contemporaneous graph dense

    def coefficients(self, rng):
        """By lag, source and target. They are drawn until they are stable."""
        p = self.p
        while True:
            is_effect = rng.random((self.lags, p, p)) < 1 / (p * self.lags)
            matrices = is_effect * rng.uniform(0.15, 0.3, is_effect.shape) * rng.choice([-1, 1], is_effect.shape)
            np.fill_diagonal(matrices[0], rng.uniform(*self.loops, p))
            companion = np.hstack([np.vstack(matrices), np.eye(self.lags * p, (self.lags - 1) * p)])
            if np.abs(np.linalg.eigvals(companion)).max() < LARGEST_ROOT:
                return matrices

    def _chain(self, n, rng, has_edges):
        """n rows, and their graph."""
        if not has_edges:
            return rng.standard_normal((n, self.p)), np.zeros((self.p, self.p), bool)
        truth = hg.simulate(n, self.p, "band", seed=rng)
        order = rng.permutation(self.p)
        return truth.data[:, order], truth.adjacency.toarray()[np.ix_(order, order)] != 0

    def draw(self, seed, has_edges=True):
        """The data, the keywords of `var_path`, and the true graphs by name."""
        rng = np.random.default_rng(seed)
        length = BURN_IN + self.n_rows
        coefficients = self.coefficients(rng) * has_edges
        shocks, contemporaneous = self._chain(length * self.n_subjects, rng, has_edges)
        shocks = shocks + self.shared * rng.standard_normal((len(shocks), 1))
        if self.tail is not None:
            shocks = shocks / np.sqrt(rng.chisquare(self.tail, (len(shocks), 1)) / self.tail)
        by_subject = []
        for own in shocks.reshape(self.n_subjects, length, self.p):
            strays = self.slope_spread * rng.standard_normal(coefficients.shape)
            by_subject.append(var_series(coefficients + strays, own)[BURN_IN:])
        data = np.vstack(by_subject)
        truth = {"temporal": coefficients.any(axis=0), "contemporaneous": contemporaneous}
        keywords = {"lags": self.lags}
        if self.n_subjects > 1:
            keywords["subjects"] = np.repeat(np.arange(self.n_subjects), self.n_rows)
            means, truth["between"] = self._chain(self.n_subjects, rng, has_edges)
            data += means[keywords["subjects"]]
        data[rng.random(len(data)) < self.missed] = np.nan
        return data, keywords, truth


SETTINGS = {
    "500 rows of 8 variables": Setting(),
    "two lags": Setting(lags=2),
    "heavy tails (t with 4 degrees of freedom)": Setting(tail=4),
    "200 subjects of 5 rows": Setting(n_rows=5, n_subjects=200),
    "100 subjects of 10 rows, two lags": Setting(n_rows=10, n_subjects=100, lags=2),
    "60 subjects of 30 rows, a fifth missed": Setting(n_rows=30, n_subjects=60, missed=0.2),
    "60 subjects of 50 rows, whose effects differ": Setting(n_rows=50, n_subjects=60, slope_spread=0.08),
    "1,200 rows of 100 variables": Setting(n_rows=1200, p=100),
}


def chosen(data, keywords, criterion="default"):
    return hg.select(hg.var_path(data, progress=False, **keywords), criterion, progress=False).best


def _f1_and_false_share(estimate, truth):
    found = estimate.adjacency.toarray() != 0
    n_right = np.count_nonzero(found & truth)
    return 2 * n_right / (found.sum() + truth.sum()), (found.sum() - n_right) / max(found.sum(), 1)


def _accuracy(setting, seeds, criterion):
    """A cell for each graph."""
    scores = {name: [] for name in GRAPHS}
    for seed in seeds:
        data, keywords, truth = setting.draw(seed)
        for name, part in chosen(data, keywords, criterion).parts.items():
            scores[name].append(_f1_and_false_share(part, truth[name]))
    return ["{:.2f}, {:.2f}".format(*np.mean(each, axis=0)) if each else "" for each in scores.values()]


def _edges_on_noise(setting, seeds, criterion):
    fits = [chosen(*setting.draw(seed, has_edges=False)[:2], criterion) for seed in seeds]
    return f"{np.mean([sum(part.n_edges for part in fit.parts.values()) for fit in fits]):.2f}"


def run_var_graphs(options):
    print("\nF1 and the share of false edges, and the edges of all the graphs on noise.")
    print_header("Data", *(name.capitalize() for name in GRAPHS), "On noise")
    seeds = SEEDS[:5] if options.quick else SEEDS
    rows = [(name, setting, "default") for name, setting in SETTINGS.items()]
    rows += [
        (f"by EBIC: {name}", SETTINGS[name], "ebic") for name in ("500 rows of 8 variables", "200 subjects of 5 rows")
    ]
    with warnings.catch_warnings(action="ignore"):
        for name, setting, criterion in rows:
            print_row(name, *_accuracy(setting, seeds, criterion), _edges_on_noise(setting, seeds, criterion))


def _own_means(values, n_rows):
    """Those of each run of so many rows."""
    runs = np.arange(len(values)) // n_rows
    return (np.bincount(runs, values) / np.bincount(runs))[runs]


def _rejects(setting, seed, is_planted):
    """Two halves of the rows have unequal means and spreads. A planted difference reverses one variable's loop."""
    data, keywords, _ = setting.draw(seed)
    groups = np.arange(len(data)) >= len(data) // 2
    if is_planted:
        data[groups, 0] -= _own_means(data[groups, 0], setting.n_rows)
        data[groups, 0] *= (-1) ** np.arange(groups.sum())
    data[groups] = 2 + 1.5 * data[groups]
    path = hg.var_path(data, lambdas=0.05, progress=False, **keywords)
    test = hg.compare_networks(path, groups, None, n_permutations=PERMUTATIONS, seed=seed, n_jobs=1, progress=False)
    return test.p_structure <= LEVEL


def run_var_comparisons(options):
    print(f"\nThe share of comparisons of the temporal graph that reject at {LEVEL}.")
    print_header("Groups", "No difference", "A planted one")
    settings = {"Halves of one series": Setting(p=5), "Halves of 30 subjects": Setting(p=5, n_rows=20, n_subjects=30)}
    counts = {False: NULL_COMPARISONS // (4 if options.quick else 1), True: PLANTED_COMPARISONS}
    with warnings.catch_warnings(action="ignore"):
        for name, setting in settings.items():
            shares = [np.mean([_rejects(setting, k, planted) for k in range(n)]) for planted, n in counts.items()]
            print_row(name, *(f"{share:.3f}" for share in shares))


def run_var_speed(options):
    diary, _, _ = Setting(n_rows=1476, p=6, shared=1, missed=0.23).draw(0)
    scan, _, _ = Setting(n_rows=1200, p=100).draw(0)
    slow_scan, _, _ = Setting(n_rows=1200, p=100, loops=(0.6, 0.8), shared=1).draw(0)
    workloads = {
        "1,476 prompts of 6 items: EBIC on a 50 x 50 grid": (
            diary,
            {"n_lambdas": 50, "lambda_min_ratio": 0.05},
            "ebic",
        ),
        "The same diary: path and default choice": (diary, {}, "default"),
        "1,200 volumes of 100 regions: path and default choice": (scan, {}, "default"),
        "The same, with slow regions and a global signal": (slow_scan, {}, "default"),
    }
    print_header("Work", "Time")
    with warnings.catch_warnings(action="ignore"):
        for name, arguments in workloads.items():
            print_row(name, seconds(measure(chosen, *arguments)))
