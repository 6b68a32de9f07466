"""A P4 switch's NATs as seats of the leaser: one for each chain on each instance."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nfweave.models.drivers import Event
from nfweave.models.p4.functions.nat import Nat
from nfweave.models.stocks import Stock
from nfweave.southbound.p4runtime.hosting import Hosting
from nfweave.southbound.p4runtime.mirror import Held, Mirror
from nfweave.state.nat.hosts import HostLeaser
from nfweave.state.nat.shares import Terms
from nfweave.state.proxy import StateProxy


class Leases:
    """With no store, it does nothing. A stock outlasts its hosts, which are made anew with each change of settings."""

    def __init__(self, proxy: StateProxy | None, hosting: Hosting, emit: Callable[[Event], None]) -> None:
        self.leaser, self._hosting = proxy and HostLeaser(proxy, emit), hosting
        self._stocks: dict[str, dict[str, Stock]] = {}

    @contextmanager
    def following(self, mirror: Mirror, chain: str, new: Held | None) -> Iterator[None]:
        """Around a change, so that no host of it ever runs without its stock."""
        with self._hosting.lock:
            for name, host in _nats(new) if self.leaser else ():
                host.share(self._stock(chain, name))
        try:
            yield
        finally:
            self._follow(chain, mirror.chains.get(chain))

    def recall(self, mirror: Mirror) -> None:
        """The switch has been read afresh. The ports of the flows that it has are claimed, whoever bound them."""
        chains = self._stocks.keys() | mirror.chains.keys() if self.leaser else ()
        for chain in chains:
            for name, host in _nats(mirror.chains.get(chain)):
                memory = None if chain in mirror.damaged else self._hosting.memory(mirror, chain, name)[1]
                host.share(self._stock(chain, name), memory)
            self._follow(chain, mirror.chains.get(chain))

    def _stock(self, chain: str, instance: str) -> Stock:
        assert self.leaser
        return self._stocks.setdefault(chain, {}).setdefault(instance, self.leaser.new_stock())

    def _follow(self, chain: str, held: Held | None) -> None:
        if self.leaser:
            stocks, nats = self._stocks.pop(chain, {}), dict(_nats(held))
            if nats:
                self._stocks[chain] = {name: stocks[name] for name in nats}
            terms = {name: Terms.of(held.config, name, host.settings["public"]) for name, host in nats.items() if held}
            self.leaser.follow_stocks(chain, {stocks[name]: each for name, each in terms.items()})


def _nats(held: Held | None) -> list[tuple[str, Nat]]:
    return [(name, each.host) for name, each in (held.hosted.items() if held else ()) if isinstance(each.host, Nat)]
