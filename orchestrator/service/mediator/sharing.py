"""Sees who is cut off from the store of shared state: the service, or a device."""

from nfweave.models.deployment import Notice
from nfweave.models.drivers import Driver
from nfweave.orchestrator.service.mediator.roster import Roster
from nfweave.state.proxy import Status

_SERVICE = "store:service"
"""The part that is down while the service cannot reach the store. A device's is store:NAME."""


class Sharing:
    def __init__(self, roster: Roster, driver: Driver) -> None:
        self._roster, self._driver = roster, driver
        self._epoch = self._reason = ""

    def look(self) -> set[str]:
        """The parts that are down. A device that was told of no store, or of another, counts too. It does not wait."""
        proxy = getattr(self._driver, "state", None)
        status: Status = proxy.status if proxy else Status(False)
        if status.reason not in ("", self._reason):
            self._tell("lost_contact", f"the store cannot be used: {status.reason}")
        if status.reached and self._epoch not in ("", status.reached):
            self._tell("store_emptied", "it has restarted or lost its data, and devices are filling it again")
        self._epoch, self._reason = status.reached or self._epoch, status.reason
        down = {_SERVICE} if status.reason else set()
        for name, member in self._roster.devices.copy().items():
            if (pulse := member.pulse) and not member.down and _cut_off(pulse.store, status.reached):
                down.add(f"store:{name}")
        return down

    def _tell(self, kind: str, reason: str) -> None:
        self._roster.lease.tell(Notice(kind, _SERVICE, None, {"reason": reason}))


def _cut_off(own: str | None, ours: str) -> bool:
    return own != ours if ours else own == ""
