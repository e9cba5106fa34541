"""The limits that the operating system sets on this process. All that depends on the system is here.

They come from three places: the machine itself, ``ulimit``, and on Linux the control groups of containers and job
schedulers. A control group is a folder of small files; both versions of their names are tried.
"""

import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import joblib
import psutil

if sys.platform != "win32":
    import resource

PROCESS = Path("/proc/self")
MEMORY_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
MALLOC_ARENA = 2**27  # glibc maps this for a new thread, and keeps half
USUAL_STACK = 2**23  # bytes for a thread's stack, where the system sets no limit


def _words(file: Path) -> list[str]:
    try:
        return file.read_text().split()
    except OSError:
        return []


def _numbers(group: Path, *names: str) -> list[int]:
    """The numbers in these files of a group. Missing files give none, nor do "max" and -1, which mean no limit."""
    return [int(word) for name in names for word in _words(group / name) if word.isdigit()]


def _unescape(path: str) -> str:
    """A path from mountinfo, which writes spaces and the like as octal escapes."""
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)


class _Mount(NamedTuple):
    """Where a hierarchy of control groups can be seen."""

    controllers: list[str]  # version 2 has the one controller ""
    top: str  # the group that the folder shows
    folder: Path


def _cgroup_mounts(process: Path) -> list[_Mount]:
    mounts = []
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        before, _, after = line.partition(" - ")
        mount = before.split(" ")  # id, parent, device, root, mount point, ...
        filesystem = after.split(" ")  # type, source, options
        if filesystem[0] in ("cgroup", "cgroup2"):
            controllers = filesystem[2].split(",") if filesystem[0] == "cgroup" else [""]
            mounts.append(_Mount(controllers=controllers, top=_unescape(mount[3]), folder=Path(_unescape(mount[4]))))
    return mounts


@cache
def _folders(process: Path, memberships: str, controller: str) -> list[Path]:
    """The visible folders of the groups for this controller, given the text of the process's cgroup file."""
    mounts = _cgroup_mounts(process)
    folders = []
    for line in memberships.splitlines():
        _, names, path = line.split(":", 2)
        wanted = controller if names else ""  # a line of version 2 names no controller
        group = PurePosixPath(path)
        if wanted not in names.split(",") or ".." in group.parts:  # the latter lies outside this container
            continue
        for mount in mounts:
            if wanted in mount.controllers and group.is_relative_to(mount.top):
                below = group.relative_to(mount.top)
                folders += [mount.folder / level for level in (below, *below.parents)]
    return folders


def _control_groups(controller: str) -> list[Path]:
    """The folders of this process's group and of all above it: Slurm and systemd set limits part way up."""
    try:
        return _folders(PROCESS, os.fsdecode((PROCESS / "cgroup").read_bytes()), controller)
    except OSError:
        return []


def usable_cores() -> int:
    """The number of cores that this process may use, within its affinity and the quota of every group above it."""
    cores = [joblib.cpu_count()]  # it knows of affinity, and of a quota on the top group only
    for group in _control_groups("cpu"):
        quota_and_period = _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota_and_period) == 2:
            quota, period = quota_and_period
            cores.append(math.ceil(quota / period))
    return max(1, min(cores))


def _group_memory(physical: int) -> Iterator[tuple[int, int]]:
    """The limit of each group that has one, and what its processes hold, less the cache that the kernel can drop."""
    for group in _control_groups("memory"):
        words = _words(group / "memory.stat")
        figures = dict(zip(words[::2], map(int, words[1::2])))
        inherited = figures.get("hierarchical_memory_limit", physical)  # from groups that a container hides
        limit = min([inherited, *_numbers(group, *MEMORY_LIMIT_FILES)])
        if limit < physical:
            cached = ("active_file", "inactive_file", "slab_reclaimable")
            droppable = sum(figures.get(f"total_{name}", figures.get(name, 0)) for name in cached)
            used = sum(_numbers(group, "memory.current", "memory.usage_in_bytes"))
            yield limit, max(0, used - droppable)


def _address_limits() -> dict[str, int]:
    """The limits of ``ulimit -v`` and ``ulimit -d``, each under psutil's name for the size that it bounds."""
    if sys.platform == "win32":
        return {}
    limits = {"vms": resource.getrlimit(resource.RLIMIT_AS)[0], "data": resource.getrlimit(resource.RLIMIT_DATA)[0]}
    return {size: limit for size, limit in limits.items() if limit != resource.RLIM_INFINITY}


def free_address_space() -> int | None:
    """Bytes that may still be mapped, touched or not. None, at next to no cost, if there is no limit."""
    limits = _address_limits()
    if not limits:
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
