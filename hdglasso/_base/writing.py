"""Writes files so that an interruption leaves either the old ones or the new ones."""

import os
import signal
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spreadsheet_text(label: object) -> str:
    """A spreadsheet would run such a label as a formula, unless an apostrophe comes first."""
    text = str(label)
    return "'" + text if text.startswith(FORMULA_STARTS) else text


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Signals that arrive meanwhile are dropped: the run is about to end anyway."""
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _swap_in(new: Path, folder: Path, old: Path, owned: Collection[str]) -> None:
    moves = [(folder / name, old / name) for name in owned if (folder / name).exists()]
    moves += [(file, folder / file.name) for file in sorted(new.iterdir())]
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
def replacing_files(folder: Path, owned: Collection[str]) -> Iterator[Path]:
    """A folder to write in. On success its files replace those of `folder` that are named in `owned`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".hdglasso-", dir=folder if folder.exists() else folder.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        old.mkdir()
        yield new
        with _uninterrupted():
            if folder.exists():
                _swap_in(new, folder, old, owned)
            else:
                new.rename(folder)


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A file to write. On success it takes the place of `path`."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder of {path} does not exist")
    with tempfile.TemporaryDirectory(prefix=".hdglasso-", dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        os.replace(Path(scratch, path.name), path)


def write_text(path: Path, text: str) -> None:
    with replacing_file(path) as fresh:
        fresh.write_text(text, encoding="utf-8")
