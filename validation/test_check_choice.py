"""compare_with_r and hdglasso check on the chosen graph."""

import functools
import json

import numpy as np
import pytest
from hdglasso.r_compat._random import stream

from hdglasso import r_compat
from hdglasso.cli import main
from hdglasso.r_compat import EBICglasso, compare_with_r, huge, huge_select
from tests.audit import correlation
from tests.problems import chain_data, r_design
from validation import datasets


@pytest.mark.parametrize(
    "options",
    [{}, {"gamma": 0, "nlambda": 20}, {"nlambda": 1}, {"threshold": True}, {"zero": [(0, 1), (1, 2)], "refit": True}],
    ids=lambda options: "-".join(options),
)
def test_ebicglasso_on_bfi(session, options):
    answers = datasets.bfi(session)
    report = compare_with_r(EBICglasso, np.cov(answers.T), len(answers), session=session, **options)
    assert report.verdict == "agrees" and report.choice.agrees and report.choice.difference < 1e-3, report
    assert report.choice.n_edges_here == report.choice.n_edges_in_r > 50 and "qgraph" in report.versions


def test_a_network_that_qgraphs_loose_threshold_tips(session):
    matrices = (correlation(r_design(100, 30, 0.95, seed)) for seed in range(1, 9))
    reports = [compare_with_r(EBICglasso, s, 100, gamma=0, session=session) for s in matrices]
    assert "unexplained" not in [report.verdict for report in reports]
    assert {fault.code for report in reports if not report.choice.agrees for fault in report.faults} == {"R1"}


def test_noise_is_never_unexplained(session):
    for seed in range(12):
        s = correlation(np.random.default_rng(seed).standard_normal((40, 6)))
        assert compare_with_r(EBICglasso, s, 40, session=session).verdict != "unexplained"


@pytest.mark.parametrize(
    ("fit", "criterion", "scale", "code"),
    [
        ({"method": "glasso"}, "ebic", 1, "H1"),
        ({"method": "mb"}, "ric", 10, "H3"),
        ({"method": "ct"}, "stars", 1, "H12"),
        ({"method": "mb", "scr": True, "scr_num": 2, "lambda_min_ratio": 0.01}, "stars", 1, "H12"),
        ({"method": "tiger"}, "stars", 1, "H7b"),
    ],
)
def test_a_choice_that_r_gets_wrong(session, old_huge, x0, fit, criterion, scale, code):
    report = compare_with_r(huge_select, huge(scale * x0, verbose=False, **fit), criterion, session=session)
    assert report.verdict != "unexplained", report
    if old_huge or code != "H12":
        assert code in [fault.code for fault in report.faults] and not report.choice.agrees, report


@pytest.mark.parametrize("method", ["mb", "glasso"])
@pytest.mark.parametrize("seed", [1, 2])
def test_stars_with_a_seed(session, x0, method, seed):
    r_compat.set_seed(1)
    report = compare_with_r(huge_select, huge(x0, method=method, verbose=False), "stars", seed=seed, session=session)
    assert report.verdict == "agrees" and report.choice.agrees and report.choice.seed == seed, report
    assert stream.get().uniforms(1) == pytest.approx(0.2655086631)


@pytest.mark.parametrize("criterion", ["stars", "ric", "ebic"])
def test_a_wrong_loglik_does_not_count_against_the_same_choice(session, criterion):
    data = chain_data(1000, 6)
    fit = huge(data / data.std(axis=0, ddof=1), method="glasso", verbose=False)
    assert "H1" in [fault.code for fault in compare_with_r(huge, fit.data, method="glasso", session=session).faults]
    report = compare_with_r(huge_select, fit, criterion, session=session)
    if criterion == "ric" and session.run('packageVersion("huge") >= "1.5"'):  # whose own faults of RIC move an edge
        assert {fault.code for fault in report.faults} in ({"H3"}, {"H3b"}, {"H3", "H3b"}), report
        return
    assert report.verdict == "agrees" and not report.faults, report
    assert any("H1" in note for note in report.notes) == (criterion == "ebic")
    assert any("H3" in note for note in report.notes) == (criterion == "ric")  # the means move lambda, but no edge


def test_a_wrong_loglik_is_not_blamed_for_another_choice_of_ric(session, x0):
    report = compare_with_r(huge_select, huge(10 * x0, method="glasso", verbose=False), "ric", session=session)
    assert [fault.code for fault in report.faults] == ["H3"], report


@pytest.mark.parametrize(
    ("criterion", "wrong"), [("ebic", {"ebic_gamma": 0}), ("stars", {"stars_thresh": 0.3}), ("ric", {"rep_num": 2})]
)
def test_a_wrong_choice_of_ours_is_never_put_down_to_r(session, x0, criterion, wrong):
    @functools.wraps(huge_select)
    def faulty(**arguments):
        return huge_select(**arguments | wrong)

    report = compare_with_r(faulty, huge(x0, method="glasso", nlambda=30, verbose=False), criterion, session=session)
    assert report.verdict == "unexplained" and "Unexplained: the chosen graph." in report.notes


def test_a_wrong_network_of_ours_is_never_put_down_to_r(session, x0):
    @functools.wraps(EBICglasso)
    def faulty(**arguments):
        return EBICglasso(**arguments | {"gamma": 0})

    assert compare_with_r(faulty, correlation(x0), 100, session=session).verdict == "unexplained"


@pytest.mark.parametrize(
    ("options", "is_repeatable", "function"),
    [
        ("--select ebic", True, "huge_select"),
        ("--select bic --no-penalize-diagonal --n-lambdas 30", True, "EBICglasso"),
        ("--select ebic --npn spearman", True, "EBICglasso"),
        ("--select stars --method mb --subsamples 4 --seed 3", False, "huge_select"),
        ("--select ric", False, "huge_select"),
    ],
)
def test_the_command(frame, tmp_path, monkeypatch, capsys, options, is_repeatable, function):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv")
    assert main(["check", "data.csv", "--report", "report.json", *options.split()]) == 0
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["function"] == function and "Chosen by" in capsys.readouterr().out
    if is_repeatable:  # it is the graph that fit would publish
        assert main(["fit", "data.csv", "--out", "out", *options.split()]) == 0
        published = json.loads((tmp_path / "out/run.json").read_text())["selection"]
        assert report["choice"]["lam_here"] == pytest.approx(published["lambda"])
