"""Holds a chain's alerts to a server's rate, as each one costs the service a write."""

from collections.abc import Callable
from threading import Lock

from nfweave.models.buckets import Buckets
from nfweave.models.drivers import Event

_A_SECOND, _AT_ONCE = 10, 100


def paced(emit: Callable[[Event], None]) -> Callable[[Event], None]:
    """Alerts about proven senders have an allowance of their own, which forged packets cannot use up."""
    buckets, lock = Buckets(_A_SECOND, _AT_ONCE), Lock()

    def emit_within_rate(event: Event) -> None:
        if event.kind == "alert":
            source = repr((event.chain, event.detail.get("instance"), bool(event.detail.get("proven"))))
            with lock:
                if buckets.wait(source):
                    return
                buckets.take(source)
        emit(event)

    return emit_within_rate
