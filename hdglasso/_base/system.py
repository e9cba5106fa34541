"""The limits that the operating system sets on this process. All that depends on the system is here."""

import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

import joblib
import psutil

if sys.platform != "win32":
    import resource

PROCESS = Path("/proc/self")
MEMORY_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
MALLOC_ARENA = 2**27  # glibc maps this for a new thread, and keeps half
USUAL_STACK = 2**23


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []


def _numbers(group: Path, *names: str) -> list[int]:
    """Missing files give none, nor do "max" and -1, which mean no limit."""
    return [int(word) for name in names for word in _words(group / name) if word.isdigit()]


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)


def _cgroup_mounts(process: Path) -> list[tuple[list[str], str, Path]]:
    """The controllers, the group at the top, and the folder of each. Version 2 has the one controller ""."""
    mounts = []
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        mount, _, filesystem = (part.split(" ") for part in line.partition(" - "))
        if filesystem[0] in ("cgroup", "cgroup2"):
            controllers = filesystem[2].split(",") if filesystem[0] == "cgroup" else [""]
            mounts.append((controllers, _unescape(mount[3]), Path(_unescape(mount[4]))))
    return mounts


@cache
def _folders(process: Path, memberships: str, controller: str) -> list[Path]:
    folders, mounts = [], _cgroup_mounts(process)
    for _, names, path in (line.split(":", 2) for line in memberships.splitlines()):
        if names and controller not in names.split(","):
            continue
        group = PurePosixPath(path)
        for controllers, top, folder in mounts:
            if (controller if names else "") in controllers and group.is_relative_to(top) and ".." not in group.parts:
                below = group.relative_to(top)
                folders += [folder / level for level in (below, *below.parents)]
    return folders


def _control_groups(controller: str) -> list[Path]:
    """The folders of this process's group and of all above it: Slurm and systemd set limits part way up."""
    try:
        return _folders(PROCESS, os.fsdecode((PROCESS / "cgroup").read_bytes()), controller)
    except OSError:
        return []


def usable_cores() -> int:
    cores = [joblib.cpu_count()]  # it knows of affinity, and of a quota on the top group only
    for group in _control_groups("cpu"):
        quota_and_period = _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota_and_period) == 2:
            cores.append(math.ceil(quota_and_period[0] / quota_and_period[1]))
    return max(1, min(cores))


def _group_memory(physical: int) -> Iterator[tuple[int, int]]:
    """The limit of each group that has one, and what its processes hold, less the cache that the kernel can drop."""
    for group in _control_groups("memory"):
        words = _words(group / "memory.stat")
        figures = dict(zip(words[::2], map(int, words[1::2])))
        inherited = figures.get("hierarchical_memory_limit", physical)  # from groups that a container hides
        if (limit := min([inherited, *_numbers(group, *MEMORY_LIMIT_FILES)])) < physical:
            cached = ("active_file", "inactive_file", "slab_reclaimable")
            droppable = sum(figures.get(f"total_{name}", figures.get(name, 0)) for name in cached)
            yield limit, max(0, sum(_numbers(group, "memory.current", "memory.usage_in_bytes")) - droppable)


def _address_limits() -> dict[str, int]:
    """Those of ``ulimit -v`` and ``ulimit -d``, each under psutil's name for the size that it bounds."""
    if sys.platform == "win32":
        return {}
    limits = {"vms": resource.getrlimit(resource.RLIMIT_AS)[0], "data": resource.getrlimit(resource.RLIMIT_DATA)[0]}
    return {size: limit for size, limit in limits.items() if limit != resource.RLIM_INFINITY}


def free_address_space() -> int | None:
    """Bytes that may still be mapped, touched or not. None, at next to no cost, if there is no limit."""
    if not (limits := _address_limits()):
        return None
    sizes = psutil.Process().memory_info()
    return max(0, min(limit - getattr(sizes, size, sizes.rss) for size, limit in limits.items()))


def address_space_of_a_thread() -> int:
    if sys.platform == "win32":
        return USUAL_STACK
    stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return MALLOC_ARENA + (USUAL_STACK if stack == resource.RLIM_INFINITY else stack)


def total_memory() -> int:
    """Bytes that this process may ever use. Storage is chosen by it, so a busy machine changes no bit."""
    physical = psutil.virtual_memory().total
    return min([physical, *(limit for limit, _ in _group_memory(physical)), *_address_limits().values()])


def free_memory() -> int:
    """Bytes that the machine and every group above this process can still give."""
    machine = psutil.virtual_memory()
    return max(0, min([machine.available, *(limit - used for limit, used in _group_memory(machine.total))]))


def after_fork(action: Callable[[], None]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=action)
