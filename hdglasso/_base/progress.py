"""A progress bar that costs nothing on short work."""

import time
from typing import Any

PATIENCE = 2.0  # seconds before a bar appears unasked


class Progress:
    """Shows on standard error: at once if `show` is true, never if false, and on long work if None."""

    def __init__(self, total: float, title: str, show: bool | None) -> None:
        self._total, self._title, self._done = total, title, 0.0
        self._due = time.monotonic() + (PATIENCE if show is None else 0 if show else float("inf"))
        self._bar: Any = None

    def advance(self, amount: float = 1) -> None:
        self._done = min(self._done + amount, self._total)
        if self._bar is not None:
            self._bar.update(self._done - self._bar.n)
        elif time.monotonic() >= self._due:
            from tqdm import tqdm

            layout = "{l_bar}{bar}| {n:.0f}/{total:.0f} [{elapsed}<{remaining}]"
            self._bar = tqdm(total=self._total, initial=self._done, desc=self._title, bar_format=layout)

    def __enter__(self) -> "Progress":
        self.advance(0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
