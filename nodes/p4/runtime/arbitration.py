"""Which controller is the primary. There is one role, the default, which may do everything."""

from dataclasses import dataclass, field
from queue import SimpleQueue

from finsy.proto import U128, p4r, rpc_code
from grpc import StatusCode

from nfweave.models.p4.runtime import DEVICE_ID
from nfweave.models.p4.runtime.schema import EntityError

MAX_CONTROLLERS = 16
MAX_WAITING = 1024
"""Messages that a controller has yet to take. Past that it loses digests and packets."""


@dataclass(eq=False)
class Controller:
    """One stream."""

    election_id: int | None = None
    outbox: "SimpleQueue[p4r.StreamMessageResponse | EntityError | None]" = field(default_factory=SimpleQueue)
    """Anything but a message ends the stream."""

    def offer(self, message: p4r.StreamMessageResponse) -> bool:
        if room := self.outbox.qsize() < MAX_WAITING:
            self.outbox.put(message)
        return room


def check_device(device_id: int, role: str = "") -> None:
    if device_id != DEVICE_ID:
        raise EntityError(f"this is device {DEVICE_ID}, and not {device_id}", StatusCode.NOT_FOUND)
    if role:
        raise EntityError("there is no role but the default", StatusCode.NOT_FOUND)


class Arbitration:
    """Its methods raise EntityError, which ends the call or the stream. The caller holds the server's lock."""

    def __init__(self) -> None:
        self.controllers: list[Controller] = []
        self.primary: Controller | None = None
        self._highest: int | None = None

    def update(self, controller: Controller, update: p4r.MasterArbitrationUpdate) -> None:
        known = controller in self.controllers
        if known and (update.device_id != DEVICE_ID or update.role.name):
            raise EntityError("a stream cannot change its device or role", StatusCode.FAILED_PRECONDITION)
        check_device(update.device_id)
        if update.role.name or update.role.HasField("config"):
            raise EntityError("there is no role but the default")
        bid = U128.decode(update.election_id) if update.HasField("election_id") else None
        if bid is not None and any(each.election_id == bid for each in self.controllers if each is not controller):
            raise EntityError("the election id is already used by another controller")
        if not known:
            if len(self.controllers) >= MAX_CONTROLLERS:
                raise EntityError(f"{MAX_CONTROLLERS} controllers are connected", StatusCode.RESOURCE_EXHAUSTED)
            self.controllers.append(controller)
        controller.election_id = bid
        if bid is not None and bid >= (self._highest or 0):
            self.primary, self._highest = controller, bid
            self._tell(self.controllers)
        elif self.primary is controller:
            self.primary = None
            self._tell(self.controllers)
        else:
            self._tell([controller])

    def leave(self, controller: Controller) -> None:
        if controller in self.controllers:
            self.controllers.remove(controller)
        if self.primary is controller:
            self.primary = None
            self._tell(self.controllers)

    def check_primary(self, request: p4r.WriteRequest | p4r.SetForwardingPipelineConfigRequest) -> None:
        check_device(request.device_id, request.role)
        if not (self.primary and request.HasField("election_id") and U128.decode(request.election_id) == self._highest):
            raise EntityError("only the primary controller may write", StatusCode.PERMISSION_DENIED)

    def _tell(self, controllers: list[Controller]) -> None:
        for each in controllers:
            message = p4r.StreamMessageResponse()
            message.arbitration.device_id = DEVICE_ID
            if self._highest is not None:
                message.arbitration.election_id.CopyFrom(U128.encode(self._highest))
            backup = rpc_code.ALREADY_EXISTS if self.primary else rpc_code.NOT_FOUND
            message.arbitration.status.code = rpc_code.OK if each is self.primary else backup
            if each.outbox.qsize() < 2 * MAX_WAITING:
                each.outbox.put(message)
