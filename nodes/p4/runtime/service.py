"""P4Runtime's six calls, on one switch with a fixed pipeline."""

import logging
import select
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from queue import SimpleQueue
from threading import Event, RLock, Semaphore, Thread
from typing import Any

import grpc
from finsy.proto import p4i, p4r, rpc_code, rpc_status
from grpc import StatusCode

from nfweave.models.closing import Closing
from nfweave.models.p4.pipeline import PIPELINE
from nfweave.models.p4.runtime.p4info import schema
from nfweave.models.p4.runtime.schema import EntityError, Schema, nested
from nfweave.models.tls import identity
from nfweave.nodes.p4.lowering import lowered
from nfweave.nodes.p4.runtime.arbitration import MAX_WAITING, Arbitration, Controller, check_device
from nfweave.nodes.p4.runtime.forwarding import Forwarding
from nfweave.nodes.p4.switch import CPU_PORT, Frame, Switch
from nfweave.nodes.server.process import NodeGoneError, NodeRefusedError

log = logging.getLogger(__name__)

VERSION = "1.4.1"
MOST_READ_BYTES = 1 << 30
_RESPONSE_BYTES = 1 << 20
_TICK_SECONDS = 0.1
_PING_SECONDS, _STUCK_SECONDS = 1, 10
_LONGEST_PAUSE = 30

_Set = p4r.SetForwardingPipelineConfigRequest
_Get = p4r.GetForwardingPipelineConfigRequest


class Service(Closing):
    """It calls `start` for its switch, and again whenever that stops. The new one is empty."""

    def __init__(self, p4info: p4i.P4Info, start: Callable[[], Switch]) -> None:
        self._schema, self._start = Schema(p4info), start
        self._config = p4r.ForwardingPipelineConfig(p4info=p4info)
        self._lock, self._closing = RLock(), Event()
        self._arbitration = Arbitration()
        self.switch = start()
        self._forwarding = Forwarding(self._schema, self.switch)
        self._watcher = Thread(target=self._watch, name="watch", daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            self.switch.stop()
        self._watcher.join()
        self.switch.close()

    def run(self, frames: Iterable[Frame]) -> tuple[list[list[Frame]], list[bytes]]:
        """As `Switch.run` with `stop`. The digests are given too, and go to no controller."""
        with self._lock:
            return self.switch.run(frames, stop=True), [each.data for each in self.switch.notices() if each.digest]

    def handlers(self) -> dict[str, Any]:
        def unary(call: Callable[[Any, Any], Any], request: Any) -> Any:
            return grpc.unary_unary_rpc_method_handler(call, request.FromString, _serialised)

        return {
            "Write": unary(self._write, p4r.WriteRequest),
            "Read": grpc.unary_stream_rpc_method_handler(self._read, p4r.ReadRequest.FromString),
            "SetForwardingPipelineConfig": unary(self._set_config, _Set),
            "GetForwardingPipelineConfig": unary(self._get_config, _Get),
            "Capabilities": unary(self._capabilities, p4r.CapabilitiesRequest),
            "StreamChannel": grpc.stream_stream_rpc_method_handler(
                self._stream, p4r.StreamMessageRequest.FromString, _serialised
            ),
        }

    @contextmanager
    def _serving(self, context: grpc.ServicerContext) -> Iterator[None]:
        try:
            _authenticate(context)
            with self._lock:
                if not self.switch.alive:
                    raise NodeGoneError("it is being started again")
                yield
        except EntityError as error:
            context.abort(error.code, str(error))
        except NodeGoneError as error:
            context.abort(StatusCode.UNAVAILABLE, f"the data plane has stopped: {error}")

    def _write(self, request: p4r.WriteRequest, context: grpc.ServicerContext) -> p4r.WriteResponse:
        with self._serving(context):
            self._arbitration.check_primary(request)
            errors = self._forwarding.write(request)
        if errors:
            _fail(context, errors, len(request.updates))
        return p4r.WriteResponse()

    def _read(self, request: p4r.ReadRequest, context: grpc.ServicerContext) -> Iterator[bytes]:
        """It is all read before any is sent, so that a slow reader holds up no write."""
        responses, size, errors = [bytearray()], 0, {}
        with self._serving(context):
            check_device(request.device_id, request.role)
            for place, wanted in enumerate(request.entities):
                try:
                    for entity in self._forwarding.read(wanted):
                        if len(responses[-1]) > _RESPONSE_BYTES:
                            responses.append(bytearray())
                        responses[-1] += nested(p4r.ReadResponse.ENTITIES_FIELD_NUMBER, entity)
                        if (size := size + len(entity)) > MOST_READ_BYTES:
                            context.abort(StatusCode.RESOURCE_EXHAUSTED, f"a read gives {MOST_READ_BYTES:,} bytes")
                except EntityError as error:
                    errors[place] = error
        yield from map(bytes, responses)
        if errors:
            _fail(context, errors, len(request.entities))

    def _set_config(self, request: _Set, context: grpc.ServicerContext) -> p4r.SetForwardingPipelineConfigResponse:
        with self._serving(context):
            self._arbitration.check_primary(request)
            if request.action == _Set.COMMIT:
                raise EntityError("no config has been saved", StatusCode.NOT_FOUND)
            if request.action == _Set.VERIFY_AND_SAVE:
                raise EntityError("a config cannot be saved for later", StatusCode.UNIMPLEMENTED)
            if request.action not in (_Set.VERIFY, _Set.VERIFY_AND_COMMIT, _Set.RECONCILE_AND_COMMIT):
                raise EntityError("the request has no action")
            if request.config.p4info != self._schema.p4info or request.config.p4_device_config:
                raise EntityError("the pipeline is fixed: give this switch's own P4Info, and no device config")
            if request.action == _Set.VERIFY_AND_COMMIT:
                self.switch.load(self.switch.pipeline)
                self._forwarding = Forwarding(self._schema, self.switch)
            if request.action != _Set.VERIFY:
                self._config = request.config
        return p4r.SetForwardingPipelineConfigResponse()

    def _get_config(self, request: _Get, context: grpc.ServicerContext) -> p4r.GetForwardingPipelineConfigResponse:
        with self._serving(context):
            check_device(request.device_id)
            response = p4r.GetForwardingPipelineConfigResponse(config=self._config)
        if request.response_type not in (_Get.ALL, _Get.P4INFO_AND_COOKIE):
            response.config.ClearField("p4info")
        return response

    def _capabilities(self, _: p4r.CapabilitiesRequest, context: grpc.ServicerContext) -> p4r.CapabilitiesResponse:
        with self._serving(context):
            return p4r.CapabilitiesResponse(p4runtime_api_version=VERSION)

    def _stream(
        self, requests: Iterator[p4r.StreamMessageRequest], context: grpc.ServicerContext
    ) -> Iterator[p4r.StreamMessageResponse]:
        controller = Controller()
        with self._serving(context):
            Thread(target=self._listen, args=(controller, requests), name="controller", daemon=True).start()
        while isinstance(message := controller.outbox.get(), p4r.StreamMessageResponse):
            yield message
        if message:
            context.abort(message.code, str(message))

    def _listen(self, controller: Controller, requests: Iterator[p4r.StreamMessageRequest]) -> None:
        ending = None
        try:
            for batch in _batches(requests):
                with self._lock:
                    for kind, alike in groupby(batch, lambda request: request.WhichOneof("update")):
                        self._hear(controller, kind, list(alike))
        except EntityError as error:
            ending = error
        except NodeGoneError:
            ending = _GONE
        finally:
            with self._lock:
                self._arbitration.leave(controller)
            controller.outbox.put(ending)

    def _hear(self, controller: Controller, kind: str | None, requests: Sequence[p4r.StreamMessageRequest]) -> None:
        if kind == "arbitration":
            for request in requests:
                # So its answer tells the primary that it has had all the digests and packets from before it asked.
                self._deliver()
                self._arbitration.update(controller, request.arbitration)
            return
        try:
            if controller is not self._arbitration.primary:
                raise EntityError("only the primary controller may send this", StatusCode.PERMISSION_DENIED)
            if kind == "digest_ack":
                for request in requests:
                    self._forwarding.digests.acknowledge(request.digest_ack)
            elif kind != "packet" or any(request.packet.metadata for request in requests):
                raise EntityError("the switch takes acknowledgements, and packets with no metadata")
            else:
                self.switch.inject(Frame(request.packet.payload, CPU_PORT) for request in requests)
        except (EntityError, NodeRefusedError) as error:
            if len(requests) > 1:
                for request in requests:
                    self._hear(controller, kind, [request])
                return
            code = error.code if isinstance(error, EntityError) else StatusCode.INVALID_ARGUMENT
            report = p4r.StreamError(canonical_code=code.value[0], message=str(error))
            details: dict[str, Any] = {"packet": report.packet_out, "digest_ack": report.digest_list_ack}
            details.get(kind or "", report.other).SetInParent()
            controller.offer(p4r.StreamMessageResponse(error=report))

    def _deliver(self) -> None:
        notices, primary = self.switch.notices(), self._arbitration.primary
        if primary is None:
            return
        for each in self._forwarding.digests.lists((data for digest, data in notices if digest), time.monotonic_ns()):
            primary.offer(p4r.StreamMessageResponse(digest=each))
        for digest, data in notices:
            if not digest:
                primary.offer(p4r.StreamMessageResponse(packet=p4r.PacketIn(payload=data)))

    def _watch(self) -> None:
        pinged, pause = time.monotonic(), 0.0
        while not self._closing.is_set():
            due = self._forwarding.digests.due if self._arbitration.primary else None
            wait = _TICK_SECONDS if due is None else min(_TICK_SECONDS, max(0, due - time.monotonic_ns()) / 1e9)
            bell = select.poll()
            bell.register(self.switch.doorbell, select.POLLIN)
            rung = bell.poll(1000 * wait)
            try:
                with self._lock:
                    if rung or due is not None:
                        self._deliver()
                    if time.monotonic() > pinged + _PING_SECONDS or not self.switch.alive:
                        self.switch.ping(_STUCK_SECONDS)
                        pinged, pause = time.monotonic(), pause / 2
            except NodeGoneError as error:
                pause = self._restart(error, pause)

    def _restart(self, error: Exception, pause: float) -> float:
        """Gives the pause for next time. Controllers lose their streams, and so look at what the switch holds."""
        with self._lock:
            for controller in self._arbitration.controllers:
                controller.outbox.put(_GONE)
        while not self._closing.wait(pause):
            log.warning("The data plane has lost all that it held: %s", error)
            pause = min(2 * pause + 0.25, _LONGEST_PAUSE)
            try:
                fresh = self._start()
            except (NodeGoneError, NodeRefusedError, OSError) as again:
                error = again
                continue
            with self._lock:
                self.switch.close()
                self.switch, self._forwarding = fresh, Forwarding(self._schema, fresh)
            break
        return pause


def hypervisor(ports: Sequence[str] = (), **options: Any) -> Service:
    """The options are those of Switch."""
    pipeline = lowered(PIPELINE)
    return Service(schema().p4info, lambda: Switch(pipeline, ports, **options))


_GONE = EntityError("the data plane has stopped", StatusCode.UNAVAILABLE)


def _batches(requests: Iterator[p4r.StreamMessageRequest]) -> Iterator[list[p4r.StreamMessageRequest]]:
    """All that have come since the last, as one call to the switch costs about the same for many packets."""
    waiting: SimpleQueue[p4r.StreamMessageRequest | None] = SimpleQueue()
    room = Semaphore(MAX_WAITING)

    def receive() -> None:
        with suppress(grpc.RpcError):
            for request in requests:
                waiting.put(request)
                room.acquire()
        waiting.put(None)

    Thread(target=receive, name="receive", daemon=True).start()
    try:
        while True:
            batch = [waiting.get(), *(waiting.get() for _ in range(waiting.qsize()))]
            yield [each for each in batch if each is not None]
            if batch[-1] is None:
                return
            room.release(len(batch))
    finally:
        room.release(2 * MAX_WAITING)


def _serialised(message: Any) -> bytes:
    return bytes(message.SerializeToString())


def _authenticate(context: grpc.ServicerContext) -> None:
    peer = context.auth_context()
    secure = b"ssl" in peer.get("transport_security_type", ())
    if secure and identity("controller").encode() not in peer.get("x509_subject_alternative_name", ()):
        raise EntityError("the certificate is not the controller's", StatusCode.UNAUTHENTICATED)


def _fail(context: grpc.ServicerContext, errors: Mapping[int, EntityError], count: int) -> None:
    status = rpc_status.Status(code=rpc_code.UNKNOWN, message=f"{len(errors)} of {count} failed")
    for place in range(count):
        error = errors.get(place)
        status.details.add().Pack(p4r.Error(canonical_code=error.code.value[0], message=str(error)) if error else _FINE)
    context.set_trailing_metadata((("grpc-status-details-bin", status.SerializeToString()),))
    context.abort(StatusCode.UNKNOWN, status.message)


_FINE = p4r.Error()
