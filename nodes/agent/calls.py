"""Turns a driver's messages into calls on a device, of any kind."""

import logging
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Protocol, cast, runtime_checkable

from nfweave.models.agents import channel, messages
from nfweave.models.devices import Function
from nfweave.models.drivers import Device, DriverError, HoldingDevice, Inspectable, RefusedError, UnreachableError
from nfweave.models.finding import find_flows
from nfweave.models.flow_pages import Keys, Page, Records, changed_flows, read_flows, record_pages
from nfweave.models.flows import FlowKey
from nfweave.models.holdings import InstanceSpec

log = logging.getLogger(__name__)

_SUBJECTS = 1 << 16

Pages = list[Any]
Answer = tuple[object, Iterable[object]]


@runtime_checkable
class Declaring(Protocol):
    """A device that needs to be told what a function is made of."""

    def deploy_declared(self, token: int, instance: InstanceSpec, function: Function) -> None: ...


@runtime_checkable
class Slowing(Protocol):
    def slow(self, factor: float) -> None: ...


@dataclass
class _Turns:
    """One caller's writes to one instance, or to one chain."""

    lock: Lock = field(default_factory=Lock)
    latest: int = 0


class Calls:
    """Writes to one instance or chain are made in their order. The device must take any other calls beside them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._lock = Lock()
        self._turns: OrderedDict[tuple[str, str, str], _Turns] = OrderedDict()
        self._reads: dict[str, Callable[[object], Answer]] = {
            "heartbeat": self._heartbeat,
            "get_state": self._get_state,
            "read_flows": self._read_flows,
            "changed_flows": self._changed_flows,
            "passage": self._passage,
            "find": self._find,
            "inspect": self._inspect,
            "slow": self._slow,
        }
        self._writes: dict[str, Callable[[object, Pages], None]] = {
            "deploy": self._deploy,
            "destruct": self._destruct,
            "configure": self._configure,
            "migrate": self._migrate,
        }

    def answer(self, body: object, pages: Pages) -> Iterator[bytes]:
        """The frames of the answer. Whatever goes wrong is said in the last."""
        try:
            result, more = self._dispatch(body, pages)
            yield from (channel.frame(page, page=True) for page in more)
            yield channel.frame(("done", result))
        except DriverError as error:
            kind = next(name for name, kind in messages.ERRORS.items() if isinstance(error, kind))
            yield channel.frame((kind, str(error)))
        except channel.TooLargeError as error:
            yield channel.frame(("failed", str(error)))
        except Exception as error:
            log.exception("A call failed")
            yield channel.frame(("failed", f"its agent failed with {type(error).__name__}"))

    def _dispatch(self, body: object, pages: Pages) -> Answer:
        name, caller, serial, arguments = _given(messages.read, tuple[str, str, int, object], body)
        if name in self._reads:
            return self._reads[name](arguments)
        if name not in self._writes:
            raise RefusedError(f"its agent knows no call {name[:60]!r}")
        with (turns := self._turns_of(caller, *_given(_subject, name, arguments))).lock:
            # A write that its caller gave up on must not land after the one that undoes it.
            if serial < turns.latest:
                raise UnreachableError("a later call overtook this one")
            turns.latest = serial
            self._writes[name](arguments, pages)
        return None, ()

    def _turns_of(self, caller: str, kind: str, name: str) -> _Turns:
        with self._lock:
            turns = self._turns[caller, kind, name] = self._turns.pop((caller, kind, name), _Turns())
            if len(self._turns) > _SUBJECTS:
                self._turns.popitem(last=False)
            return turns

    def _heartbeat(self, arguments: object) -> Answer:
        return self._device.heartbeat(*_given(messages.read, tuple[int, str | None], arguments)), ()

    def _deploy(self, arguments: object, _: Pages) -> None:
        token, instance, declaration = _given(messages.read, tuple[int, InstanceSpec, object], arguments)
        if declaration is not None and isinstance(self._device, Declaring):
            self._device.deploy_declared(token, instance, _given(Function.model_validate, declaration))
        else:
            self._device.deploy(token, instance)

    def _destruct(self, arguments: object, _: Pages) -> None:
        self._device.destruct(*_given(messages.read, tuple[int, str], arguments))

    def _configure(self, arguments: object, _: Pages) -> None:
        token, chain, config = _given(messages.read, tuple[int, str, object], arguments)
        self._device.configure(token, chain, None if config is None else _given(messages.unpack_config, config))

    def _migrate(self, arguments: object, pages: Pages) -> None:
        token, instance, chain, arriving = _given(messages.read, tuple[int, str, str, int], arguments)
        read = [_given(Page.read, _given(messages.read, bytes, each)) for each in pages]
        self._device.migrate(token, instance, chain, Records(*read[:arriving]), Keys(*read[arriving:]))

    def _get_state(self, arguments: object) -> Answer:
        chains, since, load = _given(messages.read, tuple[list[str] | None, int | None, bool], arguments)
        state = self._device.get_state(chains, flows_since=since, load=load)

        def pages() -> Iterator[object]:
            for chain, config in state.chains.items():
                flows = {name: record_pages(each) for name in config.roles if (each := state.flows.get((name, chain)))}
                yield chain, messages.pack_config(config), [(name, len(each)) for name, each in flows.items()]
                yield from (bytes(page) for each in flows.values() for page in each)

        return (state.instances, state.mark, state.load), pages()

    def _read_flows(self, arguments: object) -> Answer:
        pages, cursor, more = read_flows(self._device, *_given(messages.read, tuple[str, str, str | None], arguments))
        return (cursor, more), map(bytes, pages)

    def _changed_flows(self, arguments: object) -> Answer:
        return changed_flows(self._device, *_given(messages.read, tuple[str | None], arguments)), ()

    def _passage(self, arguments: object) -> Answer:
        return cast(HoldingDevice, self._device).passage(*_given(messages.read, tuple[str], arguments)), ()

    def _find(self, arguments: object) -> Answer:
        records = find_flows(self._device, *_given(messages.read, tuple[str, str, list[FlowKey]], arguments))
        return None, map(bytes, record_pages(records))

    def _slow(self, arguments: object) -> Answer:
        if not isinstance(self._device, Slowing):
            raise RefusedError("this kind of device cannot be slowed")
        self._device.slow(*_given(messages.read, tuple[float], arguments))
        return None, ()

    def _inspect(self, arguments: object) -> Answer:
        chains, reports = _given(messages.read, tuple[list[str] | None, bool], arguments)
        if not isinstance(self._device, Inspectable):
            raise RefusedError("this kind of device keeps no counters")
        found = self._device.inspect(chains, reports=reports)
        return found, found.pop("chains").items()


def _subject(call: str, arguments: object) -> tuple[str, str]:
    match call, arguments:
        case ("deploy", [_, [str(instance), *_], *_]) | ("destruct", [_, str(instance)]):
            return "instance", instance
        case ("configure", [_, str(chain), *_]) | ("migrate", [_, _, str(chain), *_]):
            return "chain", chain
    raise ValueError("it names no instance or chain")


def _given(reader: Callable[..., Any], *arguments: object) -> Any:
    try:
        return reader(*arguments)
    except (ValueError, TypeError) as error:
        raise RefusedError(f"its agent cannot read the call: {str(error)[:300]}") from None
