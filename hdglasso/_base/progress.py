"""A progress bar that costs nothing on short work."""

import threading
import time
from typing import Any, ClassVar

PATIENCE = 2.0  # seconds before a bar appears unasked
SECONDS_BETWEEN_DRAWINGS = 0.2


class Progress:
    """Shows on standard error: at once if `show` is true, never if false, and on long work if None."""

    _open: ClassVar[list["Progress"]] = []

    def __init__(self, total: float, title: str, show: bool | None) -> None:
        self.step = 1.0  # how much the work in hand will add
        self.slows_down = False  # whether later steps take longer, so that only a least time can be given
        self._total, self._title, self._done, self._share = total, title, 0.0, 0.0
        self._began = self._step_began = time.monotonic()
        self._due = self._began + (PATIENCE if show is None else 0 if show else float("inf"))
        self._last_pace = 0.0
        self._bar: Any = None
        self._drawing = threading.Lock()

    def advance(self, amount: float = 1) -> None:
        now = time.monotonic()
        self._last_pace, self._step_began = (now - self._step_began) / (amount or 1), now
        self._done, self._share = min(self._done + amount, self._total), 0.0
        self._draw_if_due()

    def within_step(self, share: float) -> None:
        """Kernels call this as they work, which also keeps the clocks of the bars around them running."""
        self._share = max(self._share, share)
        for progress in tuple(self._open):
            progress._draw_if_due()

    def _time_left(self, now: float, done: float) -> str:
        if not done:
            return "?"
        pace = (now - self._began) / done
        if self.slows_down:
            pace = max(
                self._last_pace, (now - self._step_began) / self.step / (self._share if self._share > 0.2 else 1)
            )
        left = self._bar.format_interval(pace * (self._total - done))
        return f"at least {left}" if self.slows_down and self._total - done > self.step else left

    def _draw_if_due(self) -> None:
        if (now := time.monotonic()) >= self._due:
            with self._drawing:
                if now >= self._due:
                    self._draw(now)

    def _draw(self, now: float) -> None:
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {n:.3g}/{total:.0f} [" if self._total < 100 else "{l_bar}{bar}| {n:.0f}/{total:.0f} ["
        if self._bar is None:
            self._bar = tqdm(total=self._total, desc=self._title, bar_format="{desc}")
        self._bar.n = done = min(self._done + self._share * self.step, self._total)
        self._bar.bar_format = f"{layout}{tqdm.format_interval(now - self._began)}<{self._time_left(now, done)}]"
        self._bar.refresh()
        self._due = now + SECONDS_BETWEEN_DRAWINGS

    def __enter__(self) -> "Progress":
        self._open.append(self)
        self._draw_if_due()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.remove(self)
        with self._drawing:
            if self._bar is not None:
                self._draw(time.monotonic())
                self._bar.close()
            self._due = float("inf")
