"""Limits of control groups, on a mock of their files, and real limits on address space."""

import subprocess
import sys

import joblib
import pytest

import hdglasso as hg
from hdglasso._base import parallel, resources, system
from tests.problems import noise

MIB = 2**20
NO_V1_LIMIT = 2**63 - 4096


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(membership, mounts, files):
        lines = [
            f"30 20 0:1 {top} {tmp_path}/c\\040g/{folder} rw shared:1 - {kind} none {options}"
            for top, folder, kind, options in mounts
        ]
        files = {f"c g/{name}": text for name, text in files.items()}
        for name, text in (files | {"cgroup": membership, "mountinfo": "\n".join(lines)}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(system, "PROCESS", tmp_path)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    return make


def assert_limits(total, available, cores):
    assert (system.total_memory(), resources.available_memory()) == (total * MIB, available * MIB)
    assert resources.count_threads(None) == parallel.count_jobs(None) == parallel.count_jobs(-1) == cores


def test_nested_groups_of_version_2(machine):
    files = {
        "slurm/memory.max": 400 * MIB,
        "slurm/memory.current": 380 * MIB,  # other jobs leave less than this one's own limit does
        "slurm/memory.stat": f"anon {300 * MIB}\ninactive_file {50 * MIB}\nactive_file {30 * MIB}",
        "slurm/cpu.max": "250000 100000",
        "slurm/job/memory.max": 300 * MIB,
        "slurm/job/memory.current": 50 * MIB,
        "slurm/job/step/memory.max": "max",
        "slurm/job/step/cpu.max": "max 100000",
        "slurm/other/memory.max": MIB,
    }
    machine("0::/slurm/job/step", [("/", "", "cgroup2", "rw")], files)
    assert_limits(300, 100, 3)
    with pytest.raises(hg.MemoryLimitError, match=r"needs 0\.2 GiB of memory, and 100\.0 MiB"):
        resources.require_memory(200 * MIB, "this")


@pytest.mark.parametrize(("top", "job"), [("/", "docker/job"), ("/docker", "job")])
def test_nested_groups_of_version_1(machine, top, job):
    files = {
        f"memory/{job}/memory.limit_in_bytes": 300 * MIB,
        f"memory/{job}/memory.usage_in_bytes": 150 * MIB,
        f"memory/{job}/memory.stat": f"inactive_file 0\ntotal_inactive_file {50 * MIB}",
        f"memory/{job}/step/memory.limit_in_bytes": NO_V1_LIMIT,
        f"cpu/{job}/cpu.cfs_quota_us": 400_000,
        f"cpu/{job}/cpu.cfs_period_us": 100_000,
        f"cpu/{job}/step/cpu.cfs_quota_us": -1,
        f"cpu/{job}/step/cpu.cfs_period_us": 100_000,
    }
    mounts = [(top, "memory", "cgroup", "rw,memory"), (top, "cpu", "cgroup", "rw,cpu,cpuacct")]
    machine("4:memory:/docker/job/step\n3:cpu,cpuacct:/docker/job/step\n2:cpuset:/\n0::/", mounts, files)
    assert_limits(300, 200, 4)


def test_a_system_with_no_groups(machine):
    assert resources.count_threads(None) == 64 and system.total_memory() >= resources.available_memory() > 0


# Forks spare each limit the import. The alarm, left to its default action, ends a child that hangs.
SCAN = """
import os, resource, signal, sys, warnings, numpy as np, psutil, hdglasso as hg

warnings.simplefilter("ignore")
limit, size, p = getattr(resource, sys.argv[1]), sys.argv[2], int(sys.argv[3])
x = np.random.default_rng(0).standard_normal((100, p))
x[:, 1:] += 0.7 * x[:, :-1]
for room in map(int, sys.argv[4:]):
    if child := os.fork():
        print(os.waitpid(child, 0)[1], flush=True)
        continue
    signal.alarm(30)
    resource.setrlimit(limit, (getattr(psutil.Process().memory_info(), size) + room * 2**20, resource.RLIM_INFINITY))
    try:
        path = hg.glasso_path(x, lambdas=[0.5, 0.35], n_threads=4, progress=False)
        total = path[-1].covariance().sum()
        scores = hg.select(path, "stars", seed=0, n_subsamples=3, n_jobs=3, progress=False).scores
        print(total.hex(), scores.sum().hex(), sep=",", end=":", flush=True)
    except hg.MemoryLimitError:
        print("refused", end=":", flush=True)
    os._exit(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("limit", [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
@pytest.mark.parametrize("p", [25, 1100])
def test_under_ulimit_a_fit_finishes_or_is_refused(limit, p):
    rooms = [4, 20, 40, 55, 70, 85, 100, 130, 200, 1000, 3000]
    command = [sys.executable, "-c", SCAN, *limit, str(p), *map(str, rooms)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=280)
    outcomes = result.stdout.split()
    assert len(outcomes) == len(rooms) and outcomes[0] == "refused:0" != outcomes[-1], result.stderr
    assert set(outcomes) == {"refused:0", outcomes[-1]} and outcomes[-1].endswith(":0"), result.stderr


@pytest.mark.parametrize(
    ("fit", "purpose"),
    [
        (lambda x: hg.joint_glasso_path(x, [0, 1] * 10), "2 covariance matrices"),
        (lambda x: hg.latent_glasso_path(x, rank=1), "a latent model of 1,500 variables"),
    ],
)
def test_groups_and_factors_that_cannot_fit_are_refused_at_once(fit, purpose, monkeypatch):
    monkeypatch.setattr(system, "free_memory", lambda: 40 * MIB)
    with pytest.raises(hg.MemoryLimitError, match=purpose):
        fit(noise(20, 1500))
