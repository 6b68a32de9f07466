"""An FPGA's NATs as seats of the leaser: one for each chain on each core."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nfweave.fpga.cores.nat import Nat
from nfweave.fpga.host.logic import Logic
from nfweave.models.drivers import Event
from nfweave.models.holdings import ChainConfig
from nfweave.state.nat.hosts import HostLeaser
from nfweave.state.nat.shares import Terms
from nfweave.state.proxy import StateProxy


class Leases:
    """With no store, it does nothing."""

    def __init__(self, proxy: StateProxy | None, emit: Callable[[Event], None]) -> None:
        self.leaser = proxy and HostLeaser(proxy, emit)

    @contextmanager
    def following(self, logic: Logic, chain: str, config: ChainConfig | None) -> Iterator[None]:
        """Around the commit of a chain's configuration."""
        nats = [(each, each.core) for each in logic.instances.values() if isinstance(each.core, Nat)]
        for _, core in nats:
            core.new_stock = self.leaser.new_stock if self.leaser else None
        yield
        if self.leaser:
            slots = [(each.name, core, each.slots[chain]) for each, core in nats if chain in each.slots]
            seats = {
                core.stocks[slot]: Terms.of(config, name, core.settings(core.leases[slot])["public"])
                for name, core, slot in slots
                if config
            }
            self.leaser.follow_stocks(chain, seats)
