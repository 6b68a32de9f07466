"""A server's NATs as seats of the leaser: one for each shard of each chain. runtime/leases.c is the other end."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Lock
from typing import Any
from weakref import WeakSet

from nfweave.models.bookkeeping import DeviceBooks
from nfweave.models.drivers import Event, UnreachableError
from nfweave.models.settings import block_settings
from nfweave.models.stocks import SET_BYTES, Holding, News, Pool, Seat
from nfweave.nodes.server.installed import Installed
from nfweave.nodes.server.process import Node, NodeGoneError, NodeRefusedError
from nfweave.nodes.server.processes import Processes
from nfweave.state.nat.leaser import Leaser
from nfweave.state.nat.shares import Terms
from nfweave.state.proxy import StateProxy

_EVERY_BIT = (1 << 8 * SET_BYTES) - 1


class _NodeSeat:
    """It calls its process directly, so that ports keep coming while the device is busy with a long call."""

    def __init__(self, node: Node, name: str, closing: Callable[[], object]) -> None:
        self._node, self._name, self._closing = node, name, closing
        self._holdings: dict[Pool, Holding] = {}

    def swap(self, pool: Pool, grant: int = 0, revoke: int = 0, until: float | None = None) -> Holding:
        sets = {"grant": grant, "revoke": revoke}
        change: dict[str, object] = {
            key: each.to_bytes(SET_BYTES, "little").hex() for key, each in sets.items() if each
        }
        if until is not None:
            change["until"] = int(until * 1e9)
        found = self._call("port_swap", **pool._asdict(), **change)
        before = self._holdings.get(pool, Holding())
        if found:
            held, spent = (int.from_bytes(bytes.fromhex(found[key]), "little") for key in ("held", "spent"))
            before = Holding(held, spent ^ _EVERY_BIT)
        self._holdings[pool] = before.after(grant, revoke)
        return before

    def tell(self, telling: bool) -> None:
        self._call("port_tell", telling=telling)

    def mappings(self, cursor: int) -> tuple[bytes, int]:
        page = self._call("port_mappings", cursor=cursor)
        return bytes.fromhex(page["mappings"]), page["cursor"]

    def hint(self, mappings: bytes, until: float) -> None:
        self._call("port_hint", mappings=mappings.hex(), until=max(int(until * 1e9), 0))

    def close(self) -> None:
        self._closing()  # first, as the node may give the name out again
        self._call("port_close")

    def _call(self, call: str, **arguments: object) -> Any:
        return _call(self._node, call, seat=self._name, **arguments)


class Leases:
    """With no store, it does nothing."""

    def __init__(
        self,
        proxy: StateProxy | None,
        processes: Processes,
        installed: Installed,
        books: DeviceBooks,
        emit: Callable[[Event], None],
    ) -> None:
        self._processes, self._installed, self._books = processes, installed, books
        self._leasing: WeakSet[Node] = WeakSet()
        self._lock = Lock()
        self._seats: dict[tuple[Node, str], _NodeSeat] = {}
        self.leaser = proxy and Leaser(proxy, self._news, emit)

    @contextmanager
    def following(self, *chains: str) -> Iterator[None]:
        """Around whatever gives these chains to a process, or takes them from it."""
        if not self.leaser:
            yield
            return
        for node in set(self._processes.nodes.values()).difference(self._leasing):
            with suppress(UnreachableError):
                _call(node, "lease_ports")
                self._leasing.add(node)
        try:
            yield
        finally:
            for chain in chains:
                self.leaser.follow(chain, dict(self._seats_of(chain)))

    def _seats_of(self, chain: str) -> Iterator[tuple[Seat, Terms]]:
        if not (config := self._books.chains.get(chain)):
            return
        for instance, role in config.roles.items():
            hosted = self._installed.instances[instance]
            block = next((each for each in hosted.blocks if each.type == "translate_source"), None)
            if not (block and (node := self._processes.nodes.get(hosted.link))):
                continue
            settings = block_settings(block, hosted.takes(role.settings), beside=hosted.blocks) or {}
            with suppress(UnreachableError):  # it is followed again when its process is restored
                for name in _call(node, "port_seats", instance=instance, chain=chain)["seats"]:
                    yield self._seat(node, name), Terms.of(config, instance, settings["public"])

    def _seat(self, node: Node, name: str) -> _NodeSeat:
        def closing() -> None:
            with self._lock:
                del self._seats[node, name]

        with self._lock:
            return self._seats.setdefault((node, name), _NodeSeat(node, name, closing))

    def _news(self) -> Mapping[Seat, News]:
        with self._lock:
            seats = self._seats.copy()
        news: dict[Seat, News] = {}
        for node in {node for node, _ in seats}:
            with suppress(UnreachableError):
                for name, (wanting, mappings, *counts) in _call(node, "port_news").items():
                    if seat := seats.get((node, name)):
                        news[seat] = News([Pool(*each) for each in wanting], bytes.fromhex(mappings), *counts)
        return news


def _call(node: Node, call: str, /, **arguments: object) -> Any:
    try:
        return node.call(call, **arguments)
    except (NodeGoneError, NodeRefusedError) as error:
        raise UnreachableError(str(error)) from error
