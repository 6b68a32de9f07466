"""The one sender: a gRPC channel to a switch, and the stream on which the driver is its primary controller."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Condition, Lock, Thread
from typing import Any

import grpc
from finsy.p4client import P4Error, P4RpcStatus
from finsy.proto import U128, p4i, p4r, rpc_code

from nfweave.models.drivers import DriverError, RefusedError, StaleTokenError, UnreachableError
from nfweave.models.errors import BadValueError
from nfweave.models.p4.runtime import DEVICE_ID, MOST_BYTES, credentials, target
from nfweave.models.tls import Tls, identity
from nfweave.models.wiring import Endpoint
from nfweave.southbound.redialling import Redialler

BATCH = 4096
"""Updates in a write that need not be atomic."""
_SERVICE = "/p4.v1.P4Runtime"
_OPTIONS = {
    "grpc.max_receive_message_length": MOST_BYTES,
    # A failed write reports on each of its updates there.
    "grpc.max_metadata_size": 8 << 20,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,
    "SingleThreadedUnaryStream": 1,
    # Or a new channel would inherit the last one's back-off.
    "grpc.use_local_subchannel_pool": 1,
}
_SILENCE = grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED

Listener = Callable[[p4r.StreamMessageResponse], None]


class _Session:
    """One channel and its stream. An election id is the fencing token, and below it a number that only rises."""

    def __init__(self, channel: grpc.Channel, listener: Listener) -> None:
        self.channel, self._listener = channel, listener
        self.outbox: SimpleQueue[p4r.StreamMessageRequest | None] = SimpleQueue()
        self.bid = self._highest = self._answers = 0
        self.term: object | None = None
        """The same for as long as no other controller can have written."""
        self._ended: str | None = None
        self._changed, self._electing = Condition(), Lock()
        call = channel.stream_stream(
            f"{_SERVICE}/StreamChannel",
            p4r.StreamMessageRequest.SerializeToString,
            p4r.StreamMessageResponse.FromString,
        )
        self._reader = Thread(target=self._read, args=(call(iter(self.outbox.get, None)),), name="stream", daemon=True)
        self._reader.start()

    @property
    def open(self) -> bool:
        return self._ended is None

    def elect(self, token: int | None, timeout: float) -> object:
        """With the same token again, if none is given. Raises StaleTokenError, or OSError."""
        deadline = time.monotonic() + timeout
        with self._electing, self._changed:  # one at a time, or another's answer would pass for its own
            token = self.bid >> 64 if token is None else token
            while token >= self._highest >> 64:
                if self.term is None or self.bid >> 64 != token:
                    self.bid = max(token << 64 | time.time_ns(), self._highest + 1)
                update = p4r.MasterArbitrationUpdate(device_id=DEVICE_ID, election_id=U128.encode(self.bid))
                self.outbox.put(p4r.StreamMessageRequest(arbitration=update))
                asked = self._answers
                while self._answers == asked or self._highest < self.bid:
                    if self._ended is not None:
                        raise ConnectionError(self._ended)
                    if not self._changed.wait(deadline - time.monotonic()):
                        raise TimeoutError("it did not answer in time")
                if self.term is not None:
                    return self.term
        raise StaleTokenError(f"it has seen token {self._highest >> 64}, which is later than {token}")

    def close(self) -> None:
        self.outbox.put(None)
        self.channel.close()
        self._reader.join()

    def _read(self, responses: Iterable[p4r.StreamMessageResponse]) -> None:
        ended = "it closed the stream"
        try:
            for response in responses:
                if not response.HasField("arbitration"):
                    self._listener(response)
                    continue
                with self._changed:
                    self._highest = U128.decode(response.arbitration.election_id)
                    self.term = (self.term or object()) if response.arbitration.status.code == rpc_code.OK else None
                    self._answers += 1
                    self._changed.notify_all()
        except grpc.RpcError as error:
            ended = _reason(error)
        finally:
            with self._changed:
                self.term, self._ended = None, ended
                self._changed.notify_all()


class Connection:
    """It dials when it is first used. `listener` gets the switch's digests and packets, and must not wait."""

    def __init__(
        self,
        name: str,
        endpoint: Endpoint,
        tls: Tls | None,
        p4info: p4i.P4Info,
        listener: Listener,
        timeout: float,
        dial_timeout: float,
    ) -> None:
        if endpoint.scheme != "unix" and tls is None:
            raise BadValueError(f"the switch at {endpoint.address} needs certificates", "make them with `nfweave keys`")
        self._name, self._endpoint, self._tls = name, endpoint, None if endpoint.scheme == "unix" else tls
        self._p4info, self._listener = p4info, listener
        self._timeout, self._dial_timeout = timeout, dial_timeout
        self._session: _Session | None = None
        self._dialling = Lock()
        self.redialler = Redialler(name, self.connect)

    @property
    def term(self) -> object | None:
        """None unless this is the primary controller, as far as it has heard."""
        session = self._session
        return session and session.term

    @property
    def backlog(self) -> int:
        """The packets that wait to be sent."""
        session = self._session
        return session.outbox.qsize() if session else 0

    def connect(self) -> None:
        self._current()

    def elect(self, token: int) -> object:
        """Become the primary, and give the term. By then the listener has had all that the switch had to send."""
        if (session := self._session) and session.open:
            # It may have closed a moment ago.
            with self._calling(session), suppress(ConnectionError):
                return session.elect(token, self._dial_timeout)
        with self._calling(session := self._current()):
            return session.elect(token, self._dial_timeout)

    def catch_up(self) -> None:
        """For the primary. The switch has then run the packets that it was sent, and the listener has had its own."""
        if (session := self._session) and session.term:
            with self._calling(session):
                session.elect(None, self._dial_timeout)

    def write(self, updates: Iterable[bytes], atomicity: Any = 0) -> dict[int, P4Error]:
        """`updates` are fields of a WriteRequest. Gives the errors of those that failed, by their places."""
        session = self._session
        if not session or session.term is None:
            raise UnreachableError("the connection was lost, or another controller has taken the switch")
        head = p4r.WriteRequest(device_id=DEVICE_ID, election_id=U128.encode(session.bid), atomicity=atomicity)
        if len(request := b"".join([head.SerializeToString(), *updates])) > MOST_BYTES:
            raise RefusedError(f"a write has {len(request):,} bytes, and the limit is {MOST_BYTES:,}")
        with self._calling(session):
            try:
                session.channel.unary_unary(f"{_SERVICE}/Write")(request, timeout=self._timeout)
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.PERMISSION_DENIED:
                    self._hang_up(session)
                    raise UnreachableError("another controller has taken the switch") from None
                if not (details := _details(error)):
                    raise
                return details
        return {}

    def read(self, entities: Sequence[p4r.Entity]) -> list[p4r.Entity]:
        request = p4r.ReadRequest(device_id=DEVICE_ID, entities=entities).SerializeToString()
        with self._calling(session := self._current()):
            call = session.channel.unary_stream(f"{_SERVICE}/Read", None, p4r.ReadResponse.FromString)
            return [entity for response in call(request, timeout=self._timeout) for entity in response.entities]

    def send_packet(self, payload: bytes) -> None:
        if session := self._session:
            session.outbox.put(p4r.StreamMessageRequest(packet=p4r.PacketOut(payload=payload)))

    def close(self) -> None:
        self.redialler.closed.set()
        with self._dialling:
            if self._session:
                self._hang_up(self._session)

    def _current(self) -> _Session:
        with self._dialling:
            if self.redialler.closed.is_set():
                raise UnreachableError("its driver has been closed")
            if (session := self._session) and not session.open:
                self._hang_up(session)
            if not (session := self._session):
                session = _Session(self._channel(), self._listener)
                with self._calling(session):
                    self._check_pipeline(session.channel)
                self._session = session
            self.redialler.found()
            return session

    def _channel(self) -> grpc.Channel:
        options: list[tuple[str, int | str]] = list(_OPTIONS.items())
        if self._tls is None:
            return grpc.insecure_channel(target(self._endpoint), options)
        options.append(("grpc.ssl_target_name_override", identity("agent", self._name)))
        return grpc.secure_channel(target(self._endpoint), credentials(self._tls).to_client_credentials(), options)

    def _check_pipeline(self, channel: grpc.Channel) -> None:
        request = p4r.GetForwardingPipelineConfigRequest(device_id=DEVICE_ID).SerializeToString()
        answer = channel.unary_unary(f"{_SERVICE}/GetForwardingPipelineConfig")(request, timeout=self._dial_timeout)
        if p4r.GetForwardingPipelineConfigResponse.FromString(answer).config.p4info != self._p4info:
            raise ConnectionError("its pipeline is not that of this version of nfweave")

    def _hang_up(self, session: _Session) -> None:
        """The next session bids higher, so a write that timed out cannot land after a later one."""
        if self._session is session:
            self._session = None
        session.close()

    @contextmanager
    def _calling(self, session: _Session) -> Iterator[None]:
        try:
            yield
        except (grpc.RpcError, OSError, ValueError) as error:  # the last is for a channel that has been closed
            reason = _reason(error) if isinstance(error, grpc.RpcError) else str(error)
            if isinstance(error, grpc.RpcError) and error.code() not in _SILENCE and session is self._session:
                first = next(iter(_details(error).values()), None)
                raise DriverError(f"the switch answered: {first.message if first else reason}") from None
            self._hang_up(session)
            raise self.redialler.lose(f"the switch at {self._endpoint.address} cannot be reached: {reason}") from None


def _reason(error: grpc.RpcError) -> str:
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return "it did not answer in time"
    return str(error.details() or error.code().name).rpartition("error: ")[2][:300]


def _details(error: grpc.RpcError) -> dict[int, P4Error]:
    trailers: dict[str, Any] = dict(error.trailing_metadata() or ())
    return P4RpcStatus.from_bytes(trailers.get("grpc-status-details-bin", b"")).details
