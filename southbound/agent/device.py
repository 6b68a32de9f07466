"""A device that is reached through its agent."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, islice
from typing import Any
from uuid import uuid4

from nfweave.models.agents import channel, messages
from nfweave.models.closing import Closing
from nfweave.models.deployment import InstanceLoad
from nfweave.models.devices import Function
from nfweave.models.drivers import DeviceState, DriverError, Pulse, RefusedError, UnreachableError
from nfweave.models.flow_pages import Changes, Page, Reading, Records, key_pages, record_pages
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.models.holds import Passage
from nfweave.models.tls import Tls
from nfweave.models.wiring import Endpoint
from nfweave.southbound.agent.connections import Connections


class AgentDevice(Closing):
    """It connects when it is first called. `name` is the one in the agent's certificate.

    `timeout` is for each call, and grows with the size of a long answer. `heartbeat_timeout` is for dialling too.
    """

    def __init__(
        self,
        name: str,
        address: str | Endpoint,
        tls: Tls | None = None,
        functions: Mapping[str, Function] | None = None,
        *,
        timeout: float = 30,
        heartbeat_timeout: float = 3,
    ) -> None:
        self.name = name
        self.functions = functions or {}
        """Each is sent with the instances of it. One that is not here is left to the agent's own catalogue."""
        self._timeout, self._heartbeat_timeout = timeout, heartbeat_timeout
        self._connections = Connections(name, channel.endpoint(address), tls, heartbeat_timeout)
        self._caller, self._serials = uuid4().hex, count()

    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        if reason := self._connections.redialler.lost:
            raise UnreachableError(reason)
        answer, _ = self._call("heartbeat", (token, cursor), timeout=self._heartbeat_timeout)
        with _understood():
            return messages.read(Pulse, answer)

    def deploy(self, token: int, instance: InstanceSpec) -> None:
        function = self.functions.get(instance.function or "")
        self._call("deploy", (token, instance, function and function.model_dump(mode="json")))

    def destruct(self, token: int, instance: str) -> None:
        self._call("destruct", (token, instance))

    def configure(self, token: int, chain: str, config: ChainConfig | None) -> None:
        self._call("configure", (token, chain, config and messages.pack_config(config)))

    def migrate(
        self, token: int, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        try:
            coming, going = record_pages(arriving), key_pages(leaving)
        except ValueError as error:
            raise RefusedError(str(error)) from None
        self._call("migrate", (token, instance, chain, len(coming)), map(bytes, (*coming, *going)))

    def get_state(
        self, chains: Collection[str] | None = None, *, flows_since: int | None = None, load: bool = False
    ) -> DeviceState:
        answer, pages = self._call("get_state", (None if chains is None else list(chains), flows_since, load))
        with _understood():
            instances, mark, loads = messages.read(tuple[dict[str, InstanceSpec], int, dict[str, InstanceLoad]], answer)
            configs: dict[str, ChainConfig] = {}
            flows: dict[tuple[str, str], Records] = {}
            rest = iter(pages)
            for chain, config, counts in rest:
                configs[chain] = messages.unpack_config(config)
                flows |= {(name, chain): Records(*map(Page.read, islice(rest, count))) for name, count in counts}
        return DeviceState(instances, configs, flows, mark, loads)

    def read_flows(self, instance: str, chain: str, cursor: str | None = None) -> Reading:
        answer, pages = self._call("read_flows", (instance, chain, cursor))
        with _understood():
            return Reading([Page.read(each) for each in pages], *messages.read(tuple[str, bool], answer))

    def changed_flows(self, cursor: str | None = None) -> Changes:
        answer, _ = self._call("changed_flows", (cursor,))
        with _understood():
            return Changes(*messages.read(tuple[list[str] | None, str | None], answer))

    def passage(self, chain: str) -> Passage:
        answer, _ = self._call("passage", (chain,))
        with _understood():
            return messages.read(Passage, answer)

    def find_flows(self, instance: str, chain: str, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        _, pages = self._call("find", (instance, chain, messages.key_rows(keys)))
        with _understood():
            return Records(*map(Page.read, pages))

    def inspect(self, chains: Collection[str] | None = None, *, reports: bool = False) -> dict[str, Any]:
        """Counters for an operator to read. They depend on the kind of device."""
        answer, pages = self._call("inspect", (None if chains is None else list(chains), reports))
        with _understood():
            return {**answer, "chains": dict(pages)}

    def slow(self, factor: float) -> None:
        """A server's present instances take so many times as long as their profiles say. 0 ends it."""
        self._call("slow", (factor,))

    def connect(self) -> None:
        """Dial now, as after starting the agent, so that the next heartbeat finds it."""
        self._connections.connect()

    def close(self) -> None:
        self._connections.close()

    def _call(
        self, name: str, arguments: tuple[object, ...], pages: Iterable[object] = (), timeout: float | None = None
    ) -> tuple[Any, list[Any]]:
        try:
            request = channel.frames((name, self._caller, next(self._serials), arguments), pages)
        except ValueError as error:
            raise RefusedError(f"the call cannot be sent: {error}") from error
        body, answer_pages = self._connections.exchange(request, timeout or self._timeout)
        with _understood():
            outcome, answer = body
            failure = None if outcome == "done" else messages.ERRORS[outcome](str(answer))
        if failure:
            raise failure
        return answer, answer_pages


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError) as error:
        raise DriverError(f"its agent's answer makes no sense: {str(error)[:200]}") from error
