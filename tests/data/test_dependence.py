import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, sparse

import hdglasso as hg
from hdglasso._data.dependence import measure_dependence, tamed
from hdglasso._data.series import Series
from hdglasso._resample.plans import RunPermutations
from hdglasso._resample.subjects import Subjects
from hdglasso._selection.information import Ebic
from hdglasso.r_compat import huge, huge_select

pytestmark = pytest.mark.filterwarnings("ignore:.*(empty graph|an end of the path|smallest lambda)")

BARTLETT = (1 + 0.7**2) / (1 - 0.7**2)  # of two autoregressions at 0.7


def noise(n, p, seed=0):
    return np.random.default_rng(seed).standard_normal((n, p))


def autoregressive(data, coefficient=0.7):
    return signal.lfilter([1], [1, -coefficient], data, axis=0)


def band_passed(data):
    return signal.sosfiltfilt(signal.butter(5, [0.01, 0.1], "band", fs=1 / 0.72, output="sos"), data, axis=0)


def heavy_tailed(data):
    return data / np.sqrt(np.random.default_rng(9).chisquare(5, (len(data), 1)) / 5)


def centred(data):
    return (data - data.mean(axis=0)).T


@pytest.fixture(scope="module")
def series():
    return autoregressive(hg.simulate(600, 8, "band", seed=0).data)


@pytest.fixture(scope="module")
def path(series):
    return hg.glasso_path(series)


@pytest.mark.parametrize("shape", [(5, 3), (30, 2), (100, 25), (40, 300), (2000, 5)], ids=str)
@pytest.mark.parametrize("loading", [0, 2])
def test_independent_gaussian_rows_are_left_alone(shape, loading):
    for seed in range(20):
        rows = centred(noise(*shape, seed) + loading * noise(shape[0], 1, seed + 100))
        assert measure_dependence(rows).typical == 1
        assert tamed(rows) is None


ORDERS = {
    "by total": lambda data: data[np.argsort(data.sum(axis=1))],
    "by a column": lambda data: data[np.argsort(data[:, 0])],
    "by group": lambda data: data + 3 * noise(4, data.shape[1], 2)[np.arange(len(data)) * 4 // len(data)],
    "groups in turn": lambda data: data + 3 * (np.arange(len(data)) % 2)[:, None],
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("shape", [(100, 200), (600, 20), (3000, 4)], ids=str)
def test_a_sorted_table_is_no_series(order, shape):
    data = ORDERS[order](noise(*shape) + noise(shape[0], 1, 1))
    assert not measure_dependence(centred(data)).is_series


@pytest.mark.parametrize("coefficient", [0.7, -0.7])
def test_each_pair_gets_bartletts_factor(coefficient):
    data = noise(4000, 9)
    data[:, :8] = autoregressive(data[:, :8], coefficient)
    dependence = measure_dependence(centred(data))
    assert_allclose(dependence.inflation(np.array([0, 0]), np.array([1, 8])), [BARTLETT, 1], rtol=0.12)
    assert_allclose(dependence.typical, BARTLETT, rtol=0.1)
    assert_allclose(measure_dependence(centred(data[:, ::-1])).typical, dependence.typical)


def test_taming_removes_most_of_a_shared_tail_and_keeps_gaps():
    rows = centred(heavy_tailed(noise(600, 30)))
    rows[0, :50] = 0
    rows[1] = 0
    cut = tamed(rows)
    assert measure_dependence(rows).tail > 1.8 > 1.3 > measure_dependence(cut).tail
    assert_array_equal(cut == 0, rows == 0)
    assert_allclose(cut.sum(axis=1), 0, atol=1e-12)
    assert_allclose(np.linalg.norm(cut[2:], axis=1), 1)


@pytest.mark.parametrize(
    ("change", "shape"),
    [(autoregressive, (300, 60)), (autoregressive, (600, 20)), (band_passed, (1200, 94)), (heavy_tailed, (600, 40))],
)
def test_edge_tests_find_next_to_nothing_in_dependent_noise(change, shape):
    found = hg.edge_tests(change(noise(*shape)), fdr=0.1)
    assert len(found) <= 2
    assert found.attrs["effective_n"] < shape[0]


def test_edge_tests_of_independent_rows_count_them_all():
    assert hg.edge_tests(noise(200, 10)).attrs["effective_n"] == 200


def test_the_intervals_of_a_series_cover():
    pairs = hg.edge_tests(autoregressive(noise(1000, 30)), fdr=1)
    assert 0.92 < ((pairs["lower"] < 0) & (pairs["upper"] > 0)).mean() < 0.99


def test_two_series_of_noise_do_not_differ():
    assert len(hg.edge_tests(autoregressive(noise(1000, 20)), groups=np.arange(1000) // 500)) <= 1


def test_a_plain_path_measures_nothing(series):
    assert "series" not in vars(hg.glasso_path(series).input)


@pytest.mark.parametrize("criterion", ["ebic", "bic", "aic"])
def test_information_criteria_score_as_if_there_were_fewer_rows(series, criterion):
    chosen = hg.select(hg.glasso_path(series, lambdas=[0.3, 0.1, 0.03]), criterion)
    effective_n = chosen.details["effective_n"]
    assert_allclose(effective_n, 600 / BARTLETT, rtol=0.2)
    fewer = hg.glasso_path(cov=np.corrcoef(series.T), n_samples=round(effective_n), lambdas=[0.3, 0.1, 0.03])
    assert_allclose(chosen.scores, hg.select(fewer, criterion).scores, rtol=0.005)


def test_sparse_and_grouped_rows_are_measured_too(series, path):
    inflation = path.input.series.inflation
    assert_allclose(hg.glasso_path(sparse.csr_array(series)).input.series.inflation, inflation)
    joint = hg.joint_glasso_path(series, groups=np.arange(600) // 300)
    assert_allclose(joint.input.series.inflation, inflation, rtol=0.2)


def test_r_compat_counts_every_row(series):
    shuffled = np.random.default_rng(0).permutation(series)
    fits = [huge(data, method="glasso", verbose=False) for data in (series, shuffled)]
    assert_allclose(*(huge_select(fit, "ebic", verbose=False)["ebic.score"] for fit in fits), rtol=1e-5)


def test_default_folds_are_contiguous_unless_there_are_subjects(path):
    for _, test in hg.select(path, "cv", seed=0).options["cv"]:
        assert (np.diff(test) == 1).all()
    for _, test in hg.select(path, "cv", groups=np.arange(600) % 10).options["cv"]:
        assert (np.diff(test) > 1).any()


def test_blocks_are_drawn_unless_there_are_subjects(path):
    assert (np.diff(Subjects(None, path.input).resample(0)) == 1).mean() > 0.9
    assert Subjects(np.arange(600) % 10, path.input).count == 10


def test_blocks_are_permuted_whole(path):
    groups = np.arange(600) // 400
    runs = path.input.series.blocks(groups)
    first, second = RunPermutations([0], groups, runs, np.zeros(runs.max() + 1)).draws(0)
    assert not set(runs[first.rows]) & set(runs[second.rows])
    assert abs(len(first.rows) - 400) < 20


def test_the_widening_restores_the_variance_that_blocks_miss():
    lags = np.arange(1, 200)
    squares = 0.9 ** (2 * lags)
    whole = 1 + 2 * squares.sum()
    within_blocks = 1 + 2 * squares @ np.maximum(1 - lags / 15, 0)
    series = Series(inflation=whole, block_length=15, reach=2 * squares @ lags / whole)
    assert_allclose(series.widening(15) ** 2, whole / within_blocks, rtol=0.01)


def test_block_intervals_and_permutations_are_widened(series):
    path = hg.glasso_path(series, lambdas=0.01)
    resampled = hg.bootstrap(path, None, n_resamples=5, seed=0)
    assert 0.96 < resampled.percentile_level < 0.99
    assert hg.bootstrap(path, None, n_resamples=5, groups=np.arange(600) // 20, seed=0).percentile_level == 0.95
    test = hg.compare_networks(path, np.arange(600) // 300, None, n_permutations=5, seed=0)
    weights = test.table.weights.toarray()
    differences = np.abs(weights[:, ::2] - weights[:, 1::2]).max(axis=0)
    assert test.widening > 1 and test.structure == differences[0]
    assert_allclose(test.permutations["structure"], test.widening * differences[1:])


def test_resamples_inherit_the_decision(path, monkeypatch):
    inflations = set()
    inflation = Ebic.inflation

    def recorded(self, path):
        inflations.add(inflation(self, path))
        return inflation(self, path)

    monkeypatch.setattr(Ebic, "inflation", recorded)
    hg.case_dropping(path, "ebic", n_resamples=10, seed=0, n_jobs=1)
    assert inflations == {path.input.series.inflation}


def test_noise_keeps_the_margins_and_the_serial_correlation(series, path):
    shifted = path.input.noise(np.ones(8), 600, np.random.default_rng(0)).rows
    assert_array_equal(np.sort(shifted, axis=0), np.sort(series, axis=0))
    assert_allclose(measure_dependence(centred(shifted)).typical, BARTLETT, rtol=0.2)
    assert np.abs(np.corrcoef(shifted.T) - np.eye(8)).max() < 0.25


def test_the_methods_paragraph_names_the_blocks(path):
    study = hg.run_study(path, "ebic", bootstrap=5, compare=np.arange(600) // 300, n_permutations=5, seed=0)
    assert study.methods().count("blocks of consecutive cases") == 2
