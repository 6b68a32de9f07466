"""What a lab makes of a scenario that was written for planning, with a note for each liberty that it takes."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from ipaddress import IPv4Network
from typing import Any

from nfweave.fpga.cores import core_for
from nfweave.lab.hosts import GATEWAY_MAC
from nfweave.lab.limits import MAX_CHAINS, MAX_LINKS, MAX_SITES
from nfweave.models.blocks import Block
from nfweave.models.chains import Chain
from nfweave.models.claims import claims_of
from nfweave.models.devices import Function, Kind, Profile
from nfweave.models.errors import BadValueError, Fault, InputError
from nfweave.models.p4.functions import host_for
from nfweave.models.rules import NAT_PORTS_PER_ADDRESS, Match
from nfweave.models.scenario import Scenario
from nfweave.models.settings import block_settings
from nfweave.models.settings.config import Config
from nfweave.models.written import entry
from nfweave.orchestrator.service.claims import Claims

_POOL = IPv4Network("198.19.0.0/16")
"""Set aside for benchmarks."""
_NAMED = 5
_CANNOT_RUN: dict[Kind, str] = {"fpga": "FPGAs, as no core has", "p4": "P4 switches, as no program has"}


class _Pool:
    def __init__(self) -> None:
        self._next = int(_POOL[1])

    def take(self, addresses: int = 1) -> str:
        size = 1 << (max(addresses, 1) - 1).bit_length()
        first = -(-self._next // size) * size
        self._next = first + size
        if self._next > int(_POOL[-1]):
            raise InputError(Fault("the lab has too few addresses for these chains' flows", "give each NAT `public`"))
        return str(IPv4Network((first, 33 - size.bit_length()))).removesuffix("/32")


def adapted(scenario: Scenario) -> tuple[Scenario, list[str]]:
    _check_size(scenario)
    pool, claims, chains = _Pool(), Claims(), {}
    supplied: dict[str, list[str]] = defaultdict(list)
    narrowed = []
    # Chains with a match of their own have the first claim.
    for chain in sorted(scenario.chains.values(), key=lambda each: each.match is None):
        if more := dict(_missing(chain, scenario, pool)):
            config = Config.model_validate((entry(chain.config) if chain.config else {}) | more)
            chain = chain.model_copy(update={"config": config})
            for function in more:
                supplied[function].append(chain.name)
        if chain.match is None and claims.rival(chain.name, claims_of(chain, scenario)):
            chain = chain.model_copy(update={"match": Match.model_validate({"src": pool.take(), "dst": pool.take()})})
            narrowed.append(chain.name)
        claims.put(chain.name, claims_of(chain, scenario))
        chains[chain.name] = chain
    notes = [f"The lab made up settings for {name} in {_listed(users)}." for name, users in supplied.items()]
    if narrowed:
        notes.append(f"The lab gave a match to {_listed(narrowed)}, as another chain claims the same sites' packets.")
    scenario = replace(scenario, chains={name: chains[name] for name in scenario.chains})
    for kind in sorted({each.kind for each in scenario.devices.values()} & _CANNOT_RUN.keys()):
        if moved := _kept_off(kind, scenario):
            notes.append(f"The lab keeps {_listed(moved)} off {_CANNOT_RUN[kind]} the blocks that the scenario lists.")
            scenario = replace(scenario, functions={**scenario.functions, **moved})
    return scenario, [*notes, *_stand_ins(scenario)]


def _kept_off(kind: Kind, scenario: Scenario) -> dict[str, Function]:
    """That kind cannot run these, and to pass their packets unchanged could let through what they would drop."""
    own = core_for if kind == "fpga" else host_for
    return {
        name: each.model_copy(update={kind: None, "server": each.server or _on_a_server(each.profiles[kind])})
        for name, each in scenario.functions.items()
        if kind in each.profiles and each.blocks and not (own(each) or each.does_nothing or each.source)
    }


def _on_a_server(profile: Profile) -> Profile:
    return profile.model_copy(update={"needs": {"cores": 1}, "needs_per_gbps": {}, "needs_per_mpps": {}})


def _check_size(scenario: Scenario) -> None:
    network = scenario.network
    for what, count, most in (
        ("sites", len(network.sites), MAX_SITES),
        ("links", len(network.links), MAX_LINKS),
        ("chains", len(scenario.chains), MAX_CHAINS),
    ):
        if count > most:
            cause = f"the scenario has {count:,} {what}, and a lab takes up to {most:,}"
            raise InputError(Fault(cause, "try a part of it, or `nfweave serve` with simulated devices", scenario.file))


def _missing(chain: Chain, scenario: Scenario, pool: _Pool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Settings for each function that has none, and cannot run without."""
    for name in dict.fromkeys(chain.functions):
        blocks, made = scenario.functions[name].blocks or (), dict[str, Any]()
        for block in blocks if name not in chain.configs else ():
            if not _runs(block, made or None, blocks):
                made |= _made_up(block.type, chain, pool)
        if made:
            yield name, made


def _runs(block: Block, settings: object, beside: Sequence[Block]) -> bool:
    try:
        block_settings(block, settings, bps=1_000_000, beside=beside)
    except BadValueError:
        return False
    return True


def _made_up(block: str, chain: Chain, pool: _Pool) -> dict[str, Any]:
    match block:
        case "translate_source" | "restore_destination":
            return {"public": pool.take(-(-chain.flows // NAT_PORTS_PER_ADDRESS))}
        case "choose_backend" | "restore_source":
            return {"address": pool.take(), "backends": [pool.take()]}
        case "mark_dscp":
            return {"dscp": 0}
        case "route":
            return {"routes": [{"to": each, "via": GATEWAY_MAC} for each in ("0.0.0.0/0", "::/0")]}
        case "encapsulate" | "decapsulate":
            return {"local": pool.take(), "remote": pool.take(), "outbound": _keys(), "inbound": _keys()}
    return {}


def _keys() -> dict[str, Any]:
    return {"spi": 256, "encryption_key": secrets.token_hex(32), "integrity_key": secrets.token_hex(32)}


def _stand_ins(scenario: Scenario) -> Iterator[str]:
    used = dict.fromkeys(name for chain in scenario.chains.values() for name in chain.functions)
    if empty := [name for name in used if not (scenario.functions[name].blocks or scenario.functions[name].source)]:
        yield f"Packets pass unchanged through {_listed(empty)}, for which the scenario lists no blocks."
    if any(block.type == "encapsulate" for name in used for block in scenario.functions[name].blocks or ()):
        yield "A tunnel's packets reach the far host as ESP, which it does not answer."
    if any(each.kind == "fpga" for each in scenario.devices.values()):
        yield "Each device of kind fpga is a virtual board: the real RTL, simulated, at a small part of its speed."
    if any(chain.max_latency for chain in scenario.chains.values()):
        yield "Latency is this machine's, not the plan's: links add none, and switches and nodes share its cores."


def _listed(names: Iterable[str]) -> str:
    quoted = [f"'{each}'" for each in names]
    return ", ".join(quoted[:_NAMED]) + (f" and {len(quoted) - _NAMED} more" if len(quoted) > _NAMED else "")
