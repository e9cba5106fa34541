"""Whose the files in an output folder are. Only an earlier run's, as it left them, may be replaced."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

RECORD = "run.json"


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _record_text(record: dict[str, Any]) -> bytes:
    return (json.dumps(record, indent=2, ensure_ascii=False) + "\n").encode("utf-8", "backslashreplace")


def _checksum_of_record(record: dict[str, Any]) -> str:
    """A file cannot hold its own checksum, so this is of all else in it."""
    others = {name: digest for name, digest in record["checksums"].items() if name != RECORD}
    return hashlib.sha256(json.dumps(record | {"checksums": others}).encode()).hexdigest()


def write_record(folder: Path, run: dict[str, Any]) -> None:
    """Last of all, with the names and the checksums of the files."""
    checksums = {file.name: checksum(file) for file in sorted(folder.iterdir())}
    record = json.loads(_record_text(run | {"files": sorted([RECORD, *checksums]), "checksums": checksums}))
    record["checksums"][RECORD] = _checksum_of_record(record)
    (folder / RECORD).write_bytes(_record_text(record))


@dataclass(frozen=True)
class EarlierRun:
    """The files that an earlier run wrote, and that are still there."""

    untouched: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)


def _is_untouched(file: Path, record: dict[str, Any]) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    if "checksums" not in record:  # the record is written last, so a later date means an edit
        return file.stat().st_mtime_ns <= file.with_name(RECORD).stat().st_mtime_ns
    return record["checksums"].get(file.name) == (
        _checksum_of_record(record) if file.name == RECORD else checksum(file)
    )


def earlier_run(folder: Path, possible: Iterable[str]) -> EarlierRun:
    """Only the `possible` names count, whatever else the record may list."""
    found = EarlierRun()
    try:
        record = json.loads((folder / RECORD).read_text("utf-8"))
        for name in possible:
            if name in record["files"] and os.path.lexists(folder / name):
                (found.untouched if _is_untouched(folder / name, record) else found.edited).append(name)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return EarlierRun()
    return found


def in_the_way(folder: Path, names: Iterable[str], earlier: EarlierRun, inputs: Collection[Path]) -> list[str]:
    """The files that would be lost by writing these, and removing the rest of the earlier run."""
    lost = []
    for name in dict.fromkeys([*names, *earlier.untouched]):
        file = folder / name
        if os.path.lexists(file) and (name not in earlier.untouched or file.resolve() in inputs):
            lost.append(name)
    return lost
