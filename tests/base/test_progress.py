import re
from unittest import mock

import pytest

from hdglasso._base import progress


@pytest.fixture
def clock():
    with mock.patch.object(progress, "time") as time:
        time.monotonic.return_value = 0.0
        yield time.monotonic


def last_drawn(capsys):
    return re.findall(r"\| (\S+ \[.*?\])", capsys.readouterr().err)[-1]


def test_the_clock_counts_from_the_start_of_the_work_and_the_bar_moves_within_a_step(clock, capsys):
    with progress.Progress(100, "", None) as bar:
        bar.step, clock.return_value = 100, 30
        bar.within_step(0.25)
        assert last_drawn(capsys) == "25/100 [00:30<01:30]"


def test_where_steps_grow_the_estimate_follows_the_one_in_hand(clock, capsys):
    with progress.Progress(10, "", None) as bar:
        bar.slows_down, clock.return_value = True, 5
        bar.advance(5)
        clock.return_value = 65
        bar.within_step(0.5)
        assert last_drawn(capsys) == "5.5/10 [01:05<at least 09:00]"


def test_a_silent_inner_fit_keeps_the_outer_clock_running(clock, capsys):
    with progress.Progress(20, "", None):
        clock.return_value = 7
        progress.Progress(0, "", False).within_step(0.5)
        assert last_drawn(capsys) == "0/20 [00:07<?]"
