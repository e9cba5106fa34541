"""No wait for R is without a limit."""

import signal

import numpy as np
import pytest
from hdglasso.r_compat._r_session import RCrashError, RSession, RTimeoutError


@pytest.mark.parametrize(
    "code", ["Sys.sleep(600)", "parallel::mclapply(1:2, function(i) Sys.sleep(600), mc.cores = 2)"]
)
def test_an_r_that_does_not_return(code):
    with RSession(timeout=1) as session:
        with pytest.raises(RTimeoutError):
            session.run(code)
        session.timeout = 60
        assert session.run("1 + 1") == 2


def test_an_r_that_does_not_read_its_request():
    with RSession() as session:
        session.run("1")
        session._process.send_signal(signal.SIGSTOP)
        session.timeout = 1
        with pytest.raises(RTimeoutError):
            session.run("sum(x)", x=np.ones(10**6))


def test_an_r_that_dies():
    with RSession() as session, pytest.raises(RCrashError):
        session.run("tools::pskill(Sys.getpid(), tools::SIGKILL)")
