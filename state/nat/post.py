"""Passes mappings between a device's seats and their chains' channels."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from nfweave.models.stocks import News
from nfweave.state.nat.mappings import Channel
from nfweave.state.nat.tenancy import Tenancy
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy

_PASS_SECONDS, _PASSES_A_SECOND = 0.025, 500


class Post:
    """Only a chain with several seats has a channel. `chains` is the leaser's own, as it changes."""

    def __init__(self, proxy: StateProxy, times: Times, chains: Mapping[str, list[Tenancy]]) -> None:
        self._proxy, self._times, self._chains = proxy, times, chains
        self._channels: dict[str, Channel] = {}
        self._passed = 0.0

    def carry(
        self, news: Mapping[Tenancy, News], read: float, epoch: str, answer: Callable[[Future[Any]], Any]
    ) -> None:
        """`answer` waits for a call, and gives None unless its reply can be trusted."""
        due = read - self._passed >= max(_PASS_SECONDS, len(self._channels) / _PASSES_A_SECOND)
        told = self._retold(read, epoch) if due else defaultdict(list)
        for tenancy, each in news.items():
            if each.mappings and tenancy.chain in self._channels:
                told[tenancy.chain].append((tenancy.holder, each.mappings))
        calls = {chain: self._channels[chain].begin(own, read, epoch) for chain, own in told.items()}
        for chain, call in calls.items():
            for holder, mappings, until in self._channels[chain].finish(reply) if (reply := answer(call)) else ():
                for tenancy in self._chains.get(chain, ()):
                    if tenancy.terms and tenancy.holder != holder:
                        with tenancy.using():
                            tenancy.seat.hint(mappings, until)

    def _retold(self, now: float, epoch: str) -> defaultdict[str, list[tuple[str, bytes]]]:
        """Every channel is in it, as each is read even with nothing to add."""
        sharing = [each for tenancies in self._chains.values() for each in tenancies if each.peers and each.terms]
        self._passed = now
        self._channels = {
            each.chain: self._channels.get(each.chain) or Channel(self._proxy, each.chain, self._times)
            for each in sharing
        }
        told: defaultdict[str, list[tuple[str, bytes]]] = defaultdict(list, {chain: [] for chain in self._channels})
        for tenancy in sharing:
            with tenancy.using():
                if self._channels[tenancy.chain].ready(epoch) and (mappings := tenancy.retold(self._times.hint / 2)):
                    told[tenancy.chain].append((tenancy.holder, mappings))
        return told
