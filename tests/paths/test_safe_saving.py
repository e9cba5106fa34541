"""Saving loses and leaks nothing, and a damaged file is an error."""

import io
import json
import os
import signal
import stat
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hdglasso as hg
from tests.paths.test_saving import RESULTS, SAMPLES, TABLES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
on_posix = pytest.mark.skipif(os.name != "posix", reason="it needs modes, links and signals")


@on_posix
def test_saving_again_keeps_the_mode_and_the_link(tmp_path, frame):
    private, link = tmp_path / "private.npz", tmp_path / "link.npz"
    hg.glasso_path(frame).save(private, data=True)
    private.chmod(0o600)
    link.symlink_to(private)
    hg.glasso_path(frame, n_lambdas=3).save(link, data=True)
    assert link.is_symlink() and stat.S_IMODE(private.stat().st_mode) == 0o600 and len(hg.load(private)) == 3


@on_posix
def test_nothing_stays_when_the_process_is_told_to_end(tmp_path):
    script = """
import os, signal, numpy as np, hdglasso as hg
np.lib.format.write_array = lambda *_, **__: os.kill(os.getpid(), signal.SIGTERM)
hg.glasso_path(hg.simulate(50, 4).data).save("fit.npz", data=True)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=100).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def holds_s(path, file):
    path.save(file)
    with np.load(file) as archive:
        return any(np.shape(archive[name]) == (9, 9) for name in archive)


@pytest.mark.parametrize("usual", [0, 5])
@pytest.mark.parametrize(
    "fit",
    [
        hg.glasso_path,
        lambda table: hg.glasso_path(sparse.csr_array(table)),
        lambda table: hg.glasso_path(table.mask(np.eye(200, 9, dtype=bool)), missing="pairwise", transform="spearman"),
    ],
)
def test_s_is_left_out_where_it_would_give_away_a_row(tmp_path, frame, fit, usual):
    assert holds_s(fit(frame.assign(rare=np.where(frame.index.isin([17, 18]), 1, usual))), tmp_path / "fit.npz")
    assert not holds_s(fit(frame.assign(rare=np.where(frame.index == 17, 1, usual))), tmp_path / "fit.npz")


def test_a_label_that_is_nan_can_be_looked_up(tmp_path, frame):
    fit = hg.glasso_path(frame.set_axis([np.nan, *range(1, 8)], axis=1))[-1]
    fit.save(tmp_path / "fit.npz")
    assert hg.load(tmp_path / "fit.npz").neighbors(np.nan) == fit.neighbors(fit.labels[0]) != []


DAMAGES = {
    "a huge entry": lambda array: np.where(np.arange(array.size).reshape(array.shape) == array.size // 2, 10**9, array),
    "a negative entry": lambda array: np.where(np.arange(array.size).reshape(array.shape) == 1, -7, array),
    "cut short": lambda array: array[:-1],
    "doubled": lambda array: np.concatenate([array, array]),
    "flattened": lambda array: array.ravel()[None],
}


def read_everything(result):
    for kind, tables in TABLES.items():
        if isinstance(result, kind):
            tables(result)
    if not isinstance(result, hg.Estimate | hg.GraphPath | hg.Selection):
        return
    path = getattr(result, "path", result)
    for estimate in path if isinstance(path, hg.GraphPath) else [result]:
        estimate.edges(), estimate.nodes(), estimate.variables()
        size = len(estimate.terms) if isinstance(estimate, hg.MixedEstimate) else estimate.n_variables
        for matrix in (estimate.precision, estimate.coef, estimate.observed_precision):
            assert matrix is None or matrix.toarray().shape == (size, size)
    for shares in getattr(result, "details", {}).get("frequencies", ()):
        assert shares is None or shares.toarray().ndim == 2


@settings(max_examples=150)
@given(st.sampled_from(sorted(SAMPLES.iterdir())), st.integers(0, 999), st.sampled_from(list(DAMAGES)))
def test_a_damaged_array_is_an_error_or_does_no_harm(tmp_path_factory, sample, number, damage):
    file = tmp_path_factory.mktemp("damaged") / "fit.npz"
    with zipfile.ZipFile(sample) as good, zipfile.ZipFile(file, "w") as bad:
        arrays = [name for name in good.namelist() if name.endswith(".npy")]
        for name in good.namelist():
            content = good.read(name)
            if name == arrays[number % len(arrays)]:
                array = np.atleast_1d(np.load(io.BytesIO(content)))
                np.save(changed := io.BytesIO(), DAMAGES[damage](array).astype(array.dtype))
                content = changed.getvalue()
            bad.writestr(name, content)
    with np.errstate(all="ignore"):
        try:
            result = hg.load(file)
        except ValueError as error:
            assert "is damaged" in str(error)
        else:
            read_everything(result)


def test_an_array_that_only_declares_its_size(tmp_path):
    RESULTS["estimate"]().save(tmp_path / "good.npz")
    np.lib.format.write_array_header_1_0(
        header := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(tmp_path / "good.npz") as good, zipfile.ZipFile(tmp_path / "bad.npz", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, header.getvalue() if name.endswith(".npy") else good.read(name))
    with zipfile.ZipFile(tmp_path / "deep.npz", "w") as deep:
        deep.writestr(
            "content.json", json.dumps({"format_version": 1, "objects": []})[:-1] + ', "content": ' + "[" * 10**5
        )
    for name in ("bad.npz", "deep.npz"):
        with pytest.raises(ValueError, match="is damaged"):
            hg.load(tmp_path / name)
