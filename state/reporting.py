"""How a device tells the controller of its way to the store."""

from nfweave.models.bookkeeping import Pulses
from nfweave.models.drivers import Event
from nfweave.state.proxy import StateProxy, Status


def report(proxy: StateProxy | None, pulses: Pulses) -> None:
    """Each heartbeat then says which store it reaches, and an event says why it lost one."""

    def tell(status: Status) -> None:
        pulses.store = status.reached
        if not status.up:
            pulses.emit(Event("lost_contact", None, {"reason": f"the store cannot be used: {status.reason}"}))

    if proxy:
        pulses.store = ""
        proxy.watch(tell)
