"""A progress bar that costs nothing on short work."""

import threading
import time
from typing import Any, ClassVar

PATIENCE = 2.0  # seconds before a bar appears unasked
SECONDS_BETWEEN_DRAWINGS = 0.2  # more often looks smoother, and takes more time from the work
LEAST_TELLING_SHARE = 0.2  # of a step; the time of a smaller part is too noisy to be scaled up to the whole
FEW_STEPS = 100  # a bar with fewer also shows fractions of a step


class Progress:
    """A bar on standard error, for a `with` block.

    It appears at once if `show` is true, never if it is false, and after `PATIENCE` seconds if it is None.
    """

    _open: ClassVar[list["Progress"]] = []  # all the bars whose blocks are running

    def __init__(self, total: float, title: str, show: bool | None) -> None:
        self.step = 1.0  # how much the work in hand will add
        self.slows_down = False  # whether later steps take longer, so that only a least time can be given
        self._total = total
        self._title = title
        self._done = 0.0
        self._share = 0.0  # of the step in hand
        self._began = self._step_began = time.monotonic()
        if show is None:
            self._due = self._began + PATIENCE  # the time of the next drawing
        elif show:
            self._due = self._began
        else:
            self._due = float("inf")
        self._last_pace = 0.0  # seconds for a unit of work, in the last step
        self._bar: Any = None
        self._drawing = threading.Lock()

    def advance(self, amount: float = 1) -> None:
        """Record that a step has ended, and did this much of the total."""
        now = time.monotonic()
        self._last_pace = (now - self._step_began) / (amount or 1)
        self._step_began = now
        self._done = min(self._done + amount, self._total)
        self._share = 0.0
        self.draw_if_due()

    def within_step(self, share: float) -> None:
        """Record the share of the current step that is done. This also keeps the clocks of all open bars running."""
        self._share = max(self._share, share)
        for progress in tuple(self._open):
            progress.draw_if_due()

    def _time_left(self, now: float, done: float) -> str:
        if not done:
            return "?"
        pace = (now - self._began) / done
        if self.slows_down:  # the average would be too hopeful, so take the slower of the last step and this one
            current_pace = (now - self._step_began) / self.step
            if self._share > LEAST_TELLING_SHARE:
                current_pace /= self._share
            pace = max(self._last_pace, current_pace)
        remaining = self._total - done
        left = self._bar.format_interval(pace * remaining)
        if self.slows_down and remaining > self.step:
            return f"at least {left}"
        return left

    def draw_if_due(self) -> None:
        """Draw the bar, if it is to be shown and was not drawn just now."""
        now = time.monotonic()
        if now >= self._due:
            with self._drawing:
                if now >= self._due:  # another thread may have drawn it meanwhile
                    self._draw(now)

    def _draw(self, now: float) -> None:
        from tqdm import tqdm

        if self._bar is None:
            self._bar = tqdm(total=self._total, desc=self._title, bar_format="{desc}")
        done = min(self._done + self._share * self.step, self._total)
        count = "{n:.3g}" if self._total < FEW_STEPS else "{n:.0f}"
        times = f"{tqdm.format_interval(now - self._began)}<{self._time_left(now, done)}"
        self._bar.n = done
        self._bar.bar_format = "{l_bar}{bar}| " + count + "/{total:.0f} [" + times + "]"
        self._bar.refresh()
        self._due = now + SECONDS_BETWEEN_DRAWINGS

    def __enter__(self) -> "Progress":
        self._open.append(self)
        self.draw_if_due()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.remove(self)
        with self._drawing:
            if self._bar is not None:
                self._draw(time.monotonic())
                self._bar.close()
            self._due = float("inf")
