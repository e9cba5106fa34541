"""``python -m tests.paths.test_saving`` writes the manual's schema, and any samples that the format's version lacks."""

import json
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import hdglasso as hg
from hdglasso import r_compat
from hdglasso._base.schema import RECORDS
from hdglasso._graph.nodes import NODE_MEASURES
from hdglasso._io.archive import FORMAT_VERSION
from tests.mixed import markov_field
from tests.problems import chain_data

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SAMPLES = Path(__file__).with_name("saved")
FORMAT_PAGE = Path(__file__).parents[2] / "docs/saved-format.md"
DATA = pd.DataFrame(chain_data(80, 4), columns=["a", 2, ("c", 3.5), pd.Timestamp("2020-01-31")])
GAPPY = DATA.round().mask(np.eye(80, 4, dtype=bool))
MIXED = markov_field(200, 6)
FEW = {"lambdas": [0.4, 0.1]}
EXACT = {"tol": 1e-9}  # rare levels leave coefficients loose, and the samples come from another machine
RESULTS = {
    "ebic": lambda: hg.select(
        hg.glasso_path(GAPPY, transform="polychoric", missing="pairwise", **FEW), "ebic", refit=True
    ),
    "stars": lambda: hg.select(hg.neighborhood_path(GAPPY, missing="complete", screen=2, **FEW), "stars", seed=0),
    "cv": lambda: hg.select(hg.tiger_path(DATA, **FEW), "cv", seed=0),
    "ric": lambda: hg.select(hg.threshold_path(DATA, n_lambdas=2), "ric", seed=0),
    "ising": lambda: hg.select(hg.ising_path(DATA > 0, lambdas=[0.1, 0.01]), "ebic"),
    "covariance": lambda: hg.glasso_path(cov=DATA.cov(), n_samples=80, zeros=[("a", 2)], **FEW),
    "screened": lambda: r_compat.huge(DATA.to_numpy(), 0.3, method="glasso", scr=True, verbose=False).graph_path,
    "joint": lambda: hg.select(hg.joint_glasso_path(DATA, [1, 2] * 40, coupling="fused", **FEW), similarity=[0.1, 1]),
    "covariances": lambda: hg.joint_glasso_path(cov={"a": DATA[:40].cov(), "b": DATA[40:].cov()}, n_samples=40, **FEW),
    "latent": lambda: hg.select(hg.latent_glasso_path(DATA, rank_penalty=0.3, **FEW), "stars", seed=0),
    "joint-stars": lambda: hg.select(hg.joint_glasso_path(DATA, ["x", "y"] * 40, **FEW), "stars", seed=0),
    "rare-pairs": lambda: hg.glasso_path(
        DATA.mask(np.tri(80, 4, -20, bool) & (np.arange(4) == 0)), missing="pairwise", **FEW
    ),
    "counts": lambda: hg.glasso_path(
        sparse.csr_array(np.exp(DATA.to_numpy()).round() + 1), transform="clr", adjust_depth=False, **FEW
    ),
    "attributes": lambda: hg.bootstrap(
        hg.joint_glasso_path(DATA, [1, 2] * 40, lambdas=0.1), None, n_resamples=4, seed=0
    ).estimate.with_attributes({"kind": {"a": "first"}}),
    "estimate": lambda: hg.glasso_path(DATA.set_axis([date(2020, 1, k) for k in range(1, 5)], axis=1), **FEW)[
        1
    ].in_data_units(),
}


ANALYSES = {  # which version 1 could not hold
    "mixed": lambda: hg.select(hg.mixed_path(MIXED.table, kinds=MIXED.kinds, reverse="v0", **FEW, **EXACT)),
    "mixed-bootstrap": lambda: hg.bootstrap(
        hg.mixed_path(MIXED.table, kinds=MIXED.kinds, **FEW, **EXACT), n_resamples=4, communities=[0, 1] * 3, seed=0
    ),
    "found": lambda: hg.find_graph(DATA),
    "var": lambda: hg.select(hg.var_path(DATA, subjects=np.arange(80) // 8, lags=2, **FEW)),
    "bootstrap": lambda: hg.bootstrap(hg.joint_glasso_path(DATA, [1, 2] * 40, **FEW), "ebic", n_resamples=4, seed=0),
    "case-dropping": lambda: hg.case_dropping(hg.glasso_path(DATA, **FEW), "ebic", n_resamples=10, seed=0),
    "comparison": lambda: hg.compare_networks(
        hg.glasso_path(DATA, **FEW), [1, "b"] * 40, "ebic", n_permutations=3, seed=0
    ),
}
TABLES = {
    hg.Estimate: lambda fit: [fit.edges(), fit.nodes()],
    hg.Bootstrap: lambda found: [found.edges(), found.draws("betweenness"), found.draws("bridge_expected_influence")],
    hg.CaseDropping: lambda found: [found.correlations, found.coefficients.to_frame()],
    hg.NetworkComparison: lambda found: [found.edges(), found.nodes(), found.permutations],
}


def assert_same(found, expected, tolerance=0):
    """In all that a user can read."""
    assert type(found) is type(expected) or np.isscalar(expected)
    if isinstance(expected, hg.GraphPath):
        names = ["labels", "method", "n_samples", "n_dropped", "lambdas"]
        assert_same(list(found), list(expected), tolerance)
    elif isinstance(expected, hg.Estimate):
        names = ["lam", "tol", "converged", "labels", "weights", "precision", "coef", "means", "scales"]
        names += ["intercepts", "node_lambdas"] * isinstance(expected, hg.IsingEstimate)
        names += ["intercepts", "terms"] * isinstance(expected, hg.MixedEstimate)
        names += ["groups", "coupling", "similarity", "parts"] * isinstance(expected, hg.JointEstimate)
        names += ["loadings", "rank_penalty"] * isinstance(expected, hg.LatentEstimate)
        names += ["lags", "focus", "parts"] * isinstance(expected, hg.VarEstimate)
        names += ["residual", "n_iter", "route"] * (tolerance == 0)
    elif isinstance(expected, hg.Selection):
        names = ["best", "index", "scores", "criterion", "path", "details"]
        names += ["noise_edges"] * (tolerance == 0)  # a stored count is of its own release's noise
        assert (found.at_end is None) == (expected.at_end is None)
    elif isinstance(expected, hg.Bootstrap):
        names = ["estimate", "n_resamples", "n_failed", "level", "groups"]
    elif isinstance(expected, hg.CaseDropping):
        names = ["estimate", "threshold"]
    elif isinstance(expected, hg.NetworkComparison):
        names = ["estimates", "sizes", "strengths", "p_structure", "p_strength", "n_permutations"]
    else:
        names = []
        if isinstance(expected, dict):
            assert_same(list(found.items()), list(expected.items()), tolerance)
        elif isinstance(expected, list | tuple):
            for pair in zip(found, expected, strict=True):
                assert_same(*pair, tolerance)
        elif sparse.issparse(expected):
            assert_same(found.toarray(), expected.toarray(), tolerance)
        elif isinstance(expected, np.ndarray | float):
            assert_allclose(found, expected, tolerance, tolerance)
        else:
            assert found == expected
    for name in names:
        assert_same(getattr(found, name), getattr(expected, name), tolerance)
    for kind, tables in TABLES.items():
        for own, other in zip(tables(found), tables(expected)) if isinstance(expected, kind) else ():
            pd.testing.assert_frame_equal(own, other, rtol=10 * tolerance, atol=10 * tolerance)


def save(result, file, with_data):
    result.save(file, data=with_data) if isinstance(result, hg.GraphPath | hg.Selection) else result.save(file)


@pytest.mark.parametrize("name", RESULTS)
@pytest.mark.parametrize("with_data", [False, True])
def test_what_is_saved_comes_back(tmp_path, name, with_data):
    save(result := RESULTS[name](), tmp_path / "fit", with_data)
    save(hg.load(tmp_path / "fit"), tmp_path / "fit", with_data)
    assert_same(hg.load(tmp_path / "fit"), result)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", RESULTS)
def test_the_stored_samples_open(version, name, monkeypatch):
    if version == 1:  # which has no predictability
        monkeypatch.setitem(TABLES, hg.Estimate, lambda fit: [fit.edges(), fit.nodes(NODE_MEASURES)])
    assert_same(hg.load(SAMPLES / f"version{version}-{name}.npz"), RESULTS[name](), 1e-4)


@pytest.mark.parametrize("name", ANALYSES)
def test_analyses_come_back(tmp_path, name):
    (result := ANALYSES[name]()).save(tmp_path / "fit")
    assert_same(hg.load(tmp_path / "fit"), result)
    for version in range(2, FORMAT_VERSION + 1):
        assert_same(hg.load(SAMPLES / f"version{version}-{name}.npz"), result, 1e-4)


def test_the_stored_count_of_noise_edges_is_kept():
    with zipfile.ZipFile(SAMPLES / "version1-latent.npz") as archive:
        stored = json.loads(archive.read("content.json"))["objects"][-1]["fields"]["found"]["dict"]["noise_edges"]
    assert hg.load(SAMPLES / "version1-latent.npz").noise_edges == stored


def test_a_selection_of_version_1_is_resampled_through_its_path():
    chosen = hg.load(SAMPLES / "version1-cv.npz")
    with pytest.raises(ValueError, match=r"pass its \.path"):
        hg.bootstrap(chosen)
    assert hg.bootstrap(chosen.path, "cv", n_resamples=2, seed=0).n_resamples == 2


def schema_table():
    lines = ["| Record | Extends | Its own fields |", "|---|---|---|"]
    for name, record in sorted(RECORDS.items()):
        if record.kind.__module__.startswith("hdglasso."):
            inherited = RECORDS[record.parent].fields if record.parent else {}
            own = "; ".join(f"`{field}`: {kind}" for field, kind in record.fields.items() if field not in inherited)
            lines.append(f"| {name} | {record.parent or ''} | {own} |")
    return "\n".join(lines) + "\n"


def test_the_manual_has_the_whole_schema():
    assert schema_table() in FORMAT_PAGE.read_text("utf-8")


@pytest.mark.parametrize(
    "fit", [hg.glasso_path, lambda x: hg.ising_path(x > 0), lambda _: hg.glasso_path(chain_data(37, 4200), lambdas=0.9)]
)
def test_no_rows_are_in_the_file_unless_asked_for(tmp_path, fit):
    path = fit(chain_data(37, 6))
    for with_data in (False, True):
        path.save(tmp_path / "fit.npz", data=with_data)
        with np.load(tmp_path / "fit.npz") as archive:
            assert any(37 in np.shape(archive[name]) for name in archive) == with_data


def test_selecting_on_what_was_loaded(tmp_path, frame):
    path = hg.glasso_path(frame, n_lambdas=3, lambda_min_ratio=0.5)
    path.save(tmp_path / "bare")
    path.save(tmp_path / "whole", data=True)
    bare, whole = hg.load(tmp_path / "bare"), hg.load(tmp_path / "whole")
    assert_array_equal(hg.select(bare, "ebic").scores, hg.select(path, "ebic").scores)
    assert_array_equal(hg.select(whole, "stars", seed=0).scores, hg.select(path, "stars", seed=0).scores)
    for call in (
        lambda: hg.select(bare, "cv"),
        lambda: hg.bootstrap(bare, "ebic"),
        lambda: hg.compare_networks(bare, [0, 1] * 100, "ebic"),
    ):
        with pytest.raises(ValueError, match="data=True"):
            call()


def test_files_that_cannot_be_read(tmp_path):
    RESULTS["covariance"]().save(file := tmp_path / "fit.npz")
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-30])
    np.savez(tmp_path / "other.npz", x=np.ones(2))
    with zipfile.ZipFile(tmp_path / "pickled", "w") as archive:
        archive.writestr("content.json", json.dumps({"format_version": 1, "objects": [], "content": {"array": "0"}}))
        with archive.open("0", "w") as member:
            np.save(member, np.array([{}]))
    for name in ("cut", "other.npz", "pickled"):
        with pytest.raises(ValueError, match="is damaged, or was not written by"):
            hg.load(tmp_path / name)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("content.json", json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(ValueError, match="upgrade hdglasso"):
        hg.load(file)


def test_a_failed_save_keeps_the_earlier_file(tmp_path, frame):
    hg.glasso_path(frame).save(file := tmp_path / "fit.npz")
    with pytest.raises(TypeError, match="cannot be saved"):
        hg.glasso_path(frame.rename(columns={"a": frozenset("a")})).save(file)
    assert hg.load(file).labels == list(frame) and list(tmp_path.iterdir()) == [file]


if __name__ == "__main__":
    page = FORMAT_PAGE.read_text("utf-8")
    FORMAT_PAGE.write_text(page[: page.index("| Record |")] + schema_table(), "utf-8")
    for name, make in (RESULTS | ANALYSES).items():
        if not (file := SAMPLES / f"version{FORMAT_VERSION}-{name}.npz").exists():
            save(make(), file, name in ("ebic", "cv", "joint", "var"))


@pytest.mark.parametrize(("name", "refit"), [("ebic", True), ("cv", False), ("stars", False), ("ising", False)])
def test_a_selection_of_version_1_says_whether_it_was_refitted(name, refit):
    assert hg.load(Path(__file__).with_name("saved") / f"version1-{name}.npz").refit is refit
