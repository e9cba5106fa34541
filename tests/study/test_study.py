"""A study in Python, and analyses that repeat a selection."""

import html
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import hdglasso as hg
from hdglasso._io.archive import from_bytes, to_bytes
from hdglasso._models.glasso import GlassoMethod
from hdglasso.cli import main
from tests.problems import chain_data, noise

DATA = pd.DataFrame(chain_data(240, 6).round(4), columns=list("abcdef"))
PATH = hg.glasso_path(DATA)
ARMS = pd.Series(np.resize(["drug", "placebo"], 240), name="arm")
SUBJECTS = np.arange(240) // 4


@pytest.mark.parametrize(
    ("criterion", "options"),
    [("ebic", {"gamma": 0.1, "refit": True}), ("cv", {"cv": 3}), ("stars", {"n_subsamples": 5, "threshold": 0.3})],
)
def test_an_analysis_repeats_what_made_a_selection(criterion, options):
    for analysis, table in (
        (hg.bootstrap, lambda found: found.draws()),
        (hg.case_dropping, lambda found: found.correlations),
    ):
        rng = np.random.default_rng(3)
        chosen = hg.select(PATH, criterion, seed=rng, **options)
        of_selection = analysis(chosen, n_resamples=10, seed=rng)
        assert_frame_equal(table(of_selection), table(analysis(PATH, criterion, n_resamples=10, seed=3, **options)))
        assert_array_equal(of_selection.estimate.weights.toarray(), chosen.best.weights.toarray())


def test_a_selection_brings_its_subjects_and_its_second_penalty():
    rng = np.random.default_rng(0)
    chosen = hg.select(PATH, "cv", groups=SUBJECTS, seed=rng)
    expected = hg.bootstrap(PATH, "cv", groups=SUBJECTS, n_resamples=4, seed=0)
    assert_frame_equal(hg.bootstrap(chosen, n_resamples=4, seed=rng).draws(), expected.draws())
    joint = hg.joint_glasso_path(DATA, ARMS)
    expected = hg.bootstrap(joint, similarity=[0.1, 2], n_resamples=3, seed=0)
    found = hg.bootstrap(hg.select(joint, similarity=[0.1, 2]), n_resamples=3, seed=0)
    assert_frame_equal(found.groups["drug"].draws(), expected.groups["drug"].draws())


def test_a_comparison_of_a_selection():
    found = hg.compare_networks(hg.select(PATH, "bic"), ARMS, n_permutations=5, seed=0)
    assert_frame_equal(
        found.permutations, hg.compare_networks(PATH, ARMS, "bic", n_permutations=5, seed=0).permutations
    )
    with pytest.raises(TypeError, match=r"pass its path"):
        hg.compare_networks(hg.select(PATH, "ebic"), ARMS, "bic")


def test_no_lambda_of_a_subsample_is_solved_twice_or_from_cold(monkeypatch):
    solve = GlassoMethod.solve
    runs = []

    def recording(self, sample, lambdas, run):
        runs.append((sample, lambdas, run.after))
        return solve(self, sample, lambdas, run)

    path = hg.glasso_path(chain_data(300, 30), n_lambdas=4, lambda_min_ratio=0.7)
    monkeypatch.setattr("hdglasso._selection.noise.count_noise_edges", lambda *_: 0)  # it would run StARS again
    monkeypatch.setattr(GlassoMethod, "solve", recording)
    monkeypatch.setattr(GlassoMethod, "surveyor", lambda *_: None)  # as for larger problems
    chosen = hg.select(path, "stars", n_subsamples=5, seed=0, n_jobs=1)
    assert len(chosen.path) > len(path) and len({id(sample) for sample, _, _ in runs}) == 6
    assert sum(after is None for _, _, after in runs) == 5
    assert all(after.lam > lambdas[0] for _, lambdas, after in runs if after is not None)


def test_the_command_runs_the_same_study(tmp_path):
    DATA.assign(arm=ARMS).to_csv(tmp_path / "x.csv", index=False)
    options = "--select stars --subsamples 5 --bootstrap 4 --case-dropping 10 --compare arm --permutations 3 --seed 5"
    with warnings.catch_warnings(action="ignore"):
        assert main(["fit", str(tmp_path / "x.csv"), "-o", str(tmp_path), "--report", *options.split()]) == 0
        study = hg.run_study(
            PATH, "stars", n_subsamples=5, bootstrap=4, case_dropping=10, compare=ARMS, n_permutations=3, seed=5
        )
    for name, table in study.tables.items():
        written = pd.read_csv(tmp_path / f"{name}.csv")
        assert_allclose(written.select_dtypes("number"), table.select_dtypes("number"), atol=1e-12)
    paragraph, *references = study.methods().split("\n\n")
    assert paragraph in html.unescape((tmp_path / "report.html").read_text("utf-8")) and "groups of arm" in paragraph
    assert len(references) == 10 and paragraph.endswith("The random seed was 5.")


def test_a_report_shows_the_warnings_and_leaves_no_figure_open(tmp_path):
    import matplotlib.pyplot as plt

    with pytest.warns(UserWarning, match="empty graph"):
        study = hg.run_study(hg.glasso_path(noise(100, 5)), "ebic", gamma=5, node_groups={"<first>": [0, 1]})
    before = plt.get_fignums()
    study.report(tmp_path / "report.html")
    page = Path(tmp_path, "report.html").read_text("utf-8")
    assert "Warning: ebic chose the empty graph" in page and "<first>" not in page and plt.get_fignums() == before
    assert study.tables["nodes"]["group"].tolist()[:2] == ["<first>", "<first>"]


def test_a_study_of_a_covariance_at_one_lambda(tmp_path):
    study = hg.run_study(hg.glasso_path(cov=DATA.corr(), lambdas=0.2), None)
    study.report(tmp_path / "report.html")
    assert "a covariance matrix of 6 variables." in study.methods() and "fixed at λ = 0.2" in study.methods()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_only_a_paired_comparison_is_described_as_one():
    persons = np.arange(240) // 2
    chosen = hg.select(PATH, "cv", cv=2, groups=persons)
    unpaired = hg.run_study(chosen, bootstrap=2, compare=ARMS, n_permutations=2, seed=0).methods()
    assert "resamples of the subjects" in unpaired
    assert "within subjects" not in unpaired
    paired = hg.run_study(chosen, compare=ARMS, subjects=persons, n_permutations=2, seed=0).methods()
    assert "within subjects" in paired


@pytest.mark.parametrize("others", [{"compare": ARMS}, {"subjects": np.arange(240) // 2}])
def test_groups_are_refused_beside_a_comparison_or_subjects(others):
    with pytest.raises(TypeError, match="as subjects"):
        hg.run_study(PATH, "cv", groups=SUBJECTS, **others)


def methods_of(fit, *criterion, **options):
    with warnings.catch_warnings(action="ignore"):
        return hg.run_study(fit, *criterion, seed=0, **options).methods()


def test_the_methods_state_what_shaped_the_result():
    data = pd.DataFrame(hg.simulate(400, 5, "band", seed=0).data, columns=list("abcde"))
    gappy = data.assign(b=data["b"].mask(data.index < 40))
    pairwise = methods_of(hg.find_graph(gappy, missing="pairwise"))
    assert "2.0% were missing; b lacked the most, 10.0%" in pairwise and "force-directed layout" in pairwise
    assert re.search(r"worth about [34]\d\d independent cases", pairwise) and "definite" not in pairwise
    assert "leaving out 40 incomplete ones (10.0%)" in methods_of(hg.find_graph(gappy, missing="complete"))
    assert "from 20 subjects" in methods_of(hg.find_graph(data, subjects=data.index // 20))

    repeated = methods_of(hg.find_graph(data.assign(f=data["a"])))
    assert "was singular, so the tests used" in repeated and "a definite matrix nearby was fitted" in repeated
    frustrated = hg.glasso_path(cov=[[1, 0.6, 0.6], [0.6, 1, -0.6], [0.6, -0.6, 1]], n_samples=100, lambdas=[0.5, 0.3])
    scored = methods_of(frustrated, "ebic")
    assert "least eigenvalue was -0.2), and was fitted as it was" in scored and "were raised to 0.1." in scored


def test_a_study_that_r_holds_comes_back_whole():
    study = hg.run_study(PATH, bootstrap=5, compare=ARMS, n_permutations=5, node_groups={"first": ["a", "b"]}, seed=0)
    again = from_bytes(to_bytes(study))
    assert again.methods() == study.methods()
    for name, table in study.tables.items():
        assert_frame_equal(again.tables[name], table)


def test_the_methods_tell_of_groups_constraints_and_log_ratios():
    data = hg.simulate(400, 8, "band", seed=0).data
    joint = methods_of(hg.joint_glasso_path(data, ["a"] * 300 + ["b"] * 100))
    assert "2 groups: a (300 cases), b (100 cases)" in joint and "effective sample sizes were about" in joint
    frustrated = np.array([[1, 0.6, 0.6], [0.6, 1, -0.6], [0.6, -0.6, 1]])
    pair = hg.joint_glasso_path(cov={"a": frustrated, "b": np.eye(3)}, n_samples=100, lambdas=[0.5, 0.4])
    scored = methods_of(pair, "ebic")
    assert "associations of a was not positive definite" in scored and "For a: " in scored and "For b" not in scored

    constrained = methods_of(hg.find_graph(data, zeros=[(0, 1), (2, 5)]))
    assert "Of the 28 pairs, 2 had been ruled out" in constrained and "penalty weights" not in constrained
    of_counts = methods_of(hg.find_graph(np.round(100 * np.exp(data)), transform="clr"))
    assert "imputed each sample's mean" in of_counts and "singular" not in of_counts


@pytest.mark.parametrize("node_groups", ["phylum", ["x"] * 3 + ["y"] * 3, {"x": list("abc"), "y": list("def")}])
def test_node_groups_in_any_form(node_groups):
    taxonomy = pd.DataFrame({"Phylum": ["x"] * 3 + ["y"] * 3}, list("abcdef"))
    study = hg.run_study(PATH, attributes=taxonomy, node_groups=node_groups)
    assert study.node_groups == {"x": list("abc"), "y": list("def")}


def test_a_found_graph_can_be_saved_for_resampling(tmp_path):
    graph = hg.find_graph(hg.simulate(200, 5, "band", seed=0).data)
    graph.save(tmp_path / "with", data=True)
    graph.save(tmp_path / "without")
    again, first = (hg.bootstrap(each, n_resamples=5, seed=0) for each in (hg.load(tmp_path / "with"), graph))
    assert_frame_equal(again.edges(), first.edges())
    for without_data in (hg.load(tmp_path / "without"), first.estimate):
        with pytest.raises(TypeError, match="no data to resample"):
            hg.bootstrap(without_data)


def test_warnings_of_too_little_information():
    with pytest.warns(UserWarning, match="a typical resample has"):
        hg.bootstrap(hg.find_graph(hg.simulate(60, 150, "band", seed=0).data), n_resamples=5, seed=0)
    with pytest.warns(UserWarning, match="effective sample size is only"):
        hg.find_graph(np.random.default_rng(0).normal(size=(600, 5)).cumsum(axis=0))
