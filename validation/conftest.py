"""Everything here needs R. A missing R is a failure, never a skip."""

import pytest

from hdglasso.r_compat import RSession
from tests.conftest import close_figures, frame, x0  # noqa: F401


@pytest.fixture(scope="module")
def session():
    with RSession(timeout=240) as session:
        # huge forces hundreds of garbage collections, which would take most of the suite's time.
        session.run("unlockBinding('gc', baseenv()); assign('gc', function(...) NULL, baseenv()); NULL")
        yield session


@pytest.fixture(scope="module")
def r(session):
    """Runs R code, with glasso and huge loaded."""
    return lambda code, **variables: session.run(
        f"suppressMessages({{library(glasso); library(huge)}}); {code}", **variables
    )


@pytest.fixture(scope="module")
def old_huge(session):
    """Whether this is huge 1.3.5, and not 1.5."""
    return session.versions("huge")["huge"].startswith("1.3")
