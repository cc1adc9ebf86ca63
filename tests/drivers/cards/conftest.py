import time
from contextlib import ExitStack

import pytest

from footfall.hardware_sim.devices.transports import HAS_PTY


@pytest.fixture
def stack():
    if not HAS_PTY:
        pytest.skip("the virtual devices need pseudo-terminals")
    with ExitStack() as exit_stack:
        yield exit_stack


@pytest.fixture
def poll_until():
    """`poll_until(link, condition)` services `link` until the result is truthy, and returns it."""

    def poll_link(link, condition):
        deadline_s = time.monotonic() + 30
        while not (result := condition()):
            assert time.monotonic() < deadline_s, (link.state, link.detail)
            link.poll_link()
        return result

    return poll_link
