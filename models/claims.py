"""Which packets a chain claims at each end. The way back is claimed by the header that left the chain."""

from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network, collapse_addresses, ip_network
from itertools import product
from typing import Any, NamedTuple

from nfweave.models.chains import Chain
from nfweave.models.deployment import Claim
from nfweave.models.errors import BadValueError
from nfweave.models.policies import shares
from nfweave.models.rules import Match, NatConfig
from nfweave.models.scenario import Scenario
from nfweave.models.settings import MODELS, check_settings

ESP = 50
_REWRITING = frozenset({"translate_source", "choose_backend", "encapsulate", "decapsulate"})

Prefix = IPv4Network | IPv6Network


class Rewrite(NamedTuple):
    """A built-in block that changes the addresses of a chain's forward packets."""

    place: int
    block: str
    settings: Any


class Ends(NamedTuple):
    forward: Sequence[tuple[Match, bool]]
    """Each with whether the switch answers for its destination."""
    back: Sequence[tuple[Match, bool]]
    """The same at every exit, as a route may end at any."""
    own: Sequence[tuple[str, Prefix | None]]
    """The addresses that its functions use as the tenant's, each with its key in the chain. None is any."""


def rewrites_of(chain: Chain, scenario: Scenario) -> Iterator[Rewrite]:
    """One that lacks its settings is left out: it can be planned, but no real device will run it."""
    configs = chain.configs
    for place, name in enumerate(chain.functions):
        blocks, given = scenario.functions[name].blocks or (), configs.get(name)
        for block in blocks:
            if block.type in _REWRITING and block.runs(reverse=False) and (given or block.config):
                try:
                    models = [given] if isinstance(given, NatConfig) else check_settings(blocks, given)
                except BadValueError:
                    continue
                if found := [each for each in models if type(each) is MODELS.get(block.type)]:
                    yield Rewrite(place, block.type, found[0])


def claims_of(chain: Chain, scenario: Scenario) -> list[Claim]:
    ends = ends_of(chain, scenario)
    return [
        *(Claim(chain.source, match, False, answers) for match, answers in ends.forward),
        *(Claim(site, match, True, answers) for site in dict.fromkeys(chain.exits) for match, answers in ends.back),
    ]


def fence_of(chain: Chain, scenario: Scenario) -> tuple[Prefix, ...]:
    """A program can write any address, so its chain's packets leave only from these, and its replies only to them.

    There are none for a chain with no program, or one that may use every address.
    """
    if not any(scenario.functions[name].source for name in chain.functions):
        return ()
    ends = ends_of(chain, scenario)
    own = [*(match.src for match, _ in ends.forward), *(prefix for _, prefix in ends.own)]
    return tuple(dict.fromkeys(filter(None, own))) if all(own) else ()


def ends_of(chain: Chain, scenario: Scenario) -> Ends:
    sites = scenario.network.sites
    home = sites[chain.source].prefix
    far = [sites[site].prefix for site in chain.exits]
    entering = [chain.match] if chain.match else _between([home], far)
    forward = dict.fromkeys(entering, False)
    leaving = dict(forward)
    own: list[tuple[str, Prefix | None]] = []
    for place, block, settings in rewrites_of(chain, scenario):
        key, before = f"config.{chain.functions[place]}", leaving
        if block == "translate_source":
            own.append((f"{key}.public", settings.public))
            update = {"src": settings.public, "src_port": None}
            leaving = {each.model_copy(update=update): True for each in before if 4 in each.families}
        elif block == "encapsulate":
            own.append((f"{key}.local", local := ip_network(settings.local)))
            own += [(f"{key}.local_networks", each) for each in settings.local_networks or [None] if chain.rate_back]
            leaving = {Match.model_construct(src=local, dst=ip_network(settings.remote), proto=ESP): True}
        elif block == "decapsulate":
            own.append((f"{key}.local", local := ip_network(settings.local)))
            own += [(f"{key}.remote_networks", each) for each in settings.remote_networks or [None]]
            forward |= dict.fromkeys(_narrowed(entering, local), True)
            inner = _between(settings.remote_networks or [None], settings.local_networks or far)
            leaving = dict.fromkeys(inner, False)
        else:
            # Hosts ask for a virtual address only if it is among their own.
            for address in (ip_network(each) for each in settings.address if each in home):
                own.append((f"{key}.address", address))
                forward |= dict.fromkeys(_narrowed(entering, address), True)
            leaving = {after: made for each, made in before.items() for after in _balanced(each, settings)}
        if chain.branches and shares(chain.functions, chain.branches)[place] < 1:
            leaving = before | leaving
    back = [(match.mirrored(), made) for match, made in leaving.items()] if chain.rate_back else []
    return Ends(list(forward.items()), back, own)


def _between(sources: Iterable[Prefix | None], targets: Iterable[Prefix]) -> list[Match]:
    pairs = product(sources, targets)
    return [Match.model_construct(src=src, dst=dst) for src, dst in pairs if not src or src.version == dst.version]


def _covers(match: Match, prefix: Prefix) -> bool:
    ends = prefix.network_address, prefix.broadcast_address
    return prefix.version in match.families and (match.dst is None or all(end in match.dst for end in ends))


def _narrowed(matches: Iterable[Match], address: Prefix) -> list[Match]:
    return [each.model_copy(update={"dst": address}) for each in matches if _covers(each, address)]


def _balanced(match: Match, settings: Any) -> Iterator[Match]:
    """Packets to a virtual address go to a backend, and the rest pass as they are."""
    virtual = [each for each in map(ip_network, settings.address) if _covers(match, each)]
    if match.dst not in virtual:
        yield match
    for address in virtual:
        backends = [each for each in (*settings.backends, *settings.draining) if each.version == address.version]
        for prefix in collapse_addresses(backends):
            if not _covers(match, prefix):
                yield match.model_copy(update={"dst": prefix})
