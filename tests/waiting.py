import time
from contextlib import suppress

from nfweave.models.drivers import UnreachableError


def until(condition, seconds=120):
    """Its first answer that is true. A device that cannot be reached is waited for."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(UnreachableError):
            if found := condition():
                return found
        time.sleep(0.02)
    raise AssertionError("it never happened")
