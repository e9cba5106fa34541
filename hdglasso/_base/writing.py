"""Writes files so that an interruption leaves either the old ones or the new ones.

They are written in a hidden folder on the same disk, and then renamed into place. `replacing_file` does so for one
file. For several, write into a `staging_folder` and then call `swap_in`.
"""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def spreadsheet_text(label: object) -> str:
    """A label as text for a CSV file, after an apostrophe if a spreadsheet would run it as a formula."""
    text = str(label)
    return "'" + text if text.startswith(FORMULA_STARTS) else text


@contextmanager
def _handled(numbers: Collection[int], handler: Any) -> Iterator[None]:
    """Send these signals to the handler during the block. Outside the main thread, which cannot, it does nothing."""
    earlier = {}
    if threading.current_thread() is threading.main_thread():
        earlier = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, own in earlier.items():
            signal.signal(number, own)


class _Terminated(BaseException):
    """Unwinds the stack for a signal that would have ended the process on the spot."""


def _unwind(number: int, _frame: object) -> None:
    raise _Terminated(number)


@contextmanager
def _scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is removed even if the process is told to end, which it then does."""
    fatal = [number for number in ENDING_SIGNALS if signal.getsignal(number) is signal.SIG_DFL]
    try:
        with _handled(fatal, _unwind), tempfile.TemporaryDirectory(prefix=".hdglasso-", dir=parent) as scratch:
            yield Path(scratch)
    except _Terminated as ending:
        signal.raise_signal(ending.args[0])
        raise


def _inherit_access(fresh: Path, earlier: Path) -> None:
    """Give the fresh file the owner and the permissions of the one it replaces, so that a private file stays so."""
    if not earlier.is_file():
        return
    if hasattr(os, "chown"):
        for owner in (-1, earlier.stat().st_uid):  # the group, which a member may set; then the user, which root may
            with suppress(PermissionError):
                os.chown(fresh, owner, earlier.stat().st_gid)
    shutil.copymode(earlier, fresh)


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """An empty folder to write in, on the disk of `folder`. Whatever `swap_in` has not taken from it is removed."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_folder(folder if folder.exists() else folder.parent) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"


def swap_in(staged: Path, folder: Path, replaced: Collection[str]) -> None:
    """Move the staged files to `folder`, and remove those named in `replaced` from it: all of that, or nothing."""
    with _handled((signal.SIGINT, signal.SIGTERM), signal.SIG_IGN):  # the run is about to end anyway
        if not folder.exists():
            staged.rename(folder)
            return
        # The replaced files are moved aside and not deleted, so that every move can be undone.
        old = staged.with_name("old")
        old.mkdir()
        files = sorted(staged.iterdir())
        for file in files:
            _inherit_access(file, folder / file.name)
        moves = [(folder / name, old / name) for name in replaced if (folder / name).exists()]
        moves += [(file, folder / file.name) for file in files]
        done = []
        try:
            for source, target in moves:
                os.replace(source, target)
                done.append((source, target))
        except OSError:
            for source, target in reversed(done):
                os.replace(target, source)
            raise


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A file to write. On success it takes the place of `path`, or of what that links to, with the same permissions."""
    if path.exists() and not path.is_file():  # a device or a pipe can only be written to
        yield path
        return
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder of {path} does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    with _scratch_folder(target.parent) as scratch:
        fresh = scratch / target.name
        yield fresh
        _inherit_access(fresh, target)
        os.replace(fresh, target)


def write_text(path: Path, text: str) -> None:
    with replacing_file(path) as fresh:
        fresh.write_text(text, encoding="utf-8")
