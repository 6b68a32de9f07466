"""Applies changes to a scenario. Each is checked as the scenario's own entries are."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel

from nfweave.dashboards.formats import counted, some
from nfweave.models import units, written
from nfweave.models.chains import Chain
from nfweave.models.devices import KINDS, DeviceType, Function
from nfweave.models.errors import BadValueError, InputError, check_known
from nfweave.models.fields import DEFAULT_BUFFER
from nfweave.models.names import unique_names
from nfweave.models.network import Link
from nfweave.models.readers.chains import ChainChecker
from nfweave.models.readers.devices import settled_device
from nfweave.models.readers.document import KeyPath
from nfweave.models.readers.validation import Locate, validate
from nfweave.models.scenario import Scenario
from nfweave.models.studies.changes import Edits
from nfweave.models.topology import LinkEntry, Topology
from nfweave.orchestrator.studies.situation import Loss, Situation, owned_in
from nfweave.orchestrator.studies.targets import matching, targeted

M = TypeVar("M", bound=BaseModel)

_MORE_OF_AN_ENTRY = {"name", "kind", "site", "sites", "count", "owned"}
_FIXED_KEYS = "name", "between", "length", "site", "sites"


def scaled(scenario: Scenario, factors: Mapping[str, float]) -> Scenario:
    """With these chains' rates multiplied, in both directions."""

    def grown(chain: Chain, factor: float) -> Chain:
        rates = {key: rate for key in ("rate", "reverse_rate") if (rate := getattr(chain, key))}
        return chain.model_copy(
            update={key: units.RATE.checked(rate * factor, f"of '{chain.name}'") for key, rate in rates.items()}
        )

    return replace(
        scenario, chains=scenario.chains | {name: grown(scenario.chains[name], by) for name, by in factors.items()}
    )


def _merged(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for key, value in new.items():
        nested = isinstance(value, dict) and isinstance(old.get(key), dict) and key != "packet_size"
        merged[key] = _merged(old[key], value) if nested else value
    return merged


class Editor:
    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.said: list[str] = []
        self.loss = Loss()
        """What is to fail."""
        self.edited = False
        self.may_save = False
        """Whether a change may have made another placement cheaper."""
        self._locate: Locate

    @property
    def scenario(self) -> Scenario:
        return self.situation.scenario

    def apply(self, edits: Edits, factors: Mapping[str, float], failures: tuple[str, ...], locate: Locate) -> None:
        """In this order: add, set, scale, remove, fail."""
        self._locate, before = locate, len(self.said)
        for key, add in (("devices", self._add_device), ("links", self._add_link), ("chains", self._add_chain)):
            for index, entry in enumerate(getattr(edits.add, key)):
                with self._at("add", key, index):
                    add(entry)
        for target, keys in edits.settings.items():
            with self._at("set", target):
                self._set(target, keys)
        for pattern, factor in factors.items():
            with self._at("scale" if hasattr(edits, "scale") else "growth", pattern):
                self._scale(pattern, factor)
        for index, target in enumerate(edits.remove):
            with self._at("remove", index):
                self._remove(target)
        self.edited |= len(self.said) > before
        for index, target in enumerate(failures):
            with self._at("fail", index):
                self._fail(target)
        with self._at():
            self._check_availability()

    @contextmanager
    def _at(self, *at: str | int) -> Iterator[None]:
        try:
            yield
        except BadValueError as error:
            raise InputError(self._locate((*at, *error.at), error.cause, error.fix)) from None

    def _update(self, **parts: Any) -> None:
        self.situation = replace(self.situation, scenario=replace(self.scenario, **parts))

    def _update_links(self, links: Mapping[str, Link]) -> None:
        self._update(network=replace(self.scenario.network, links={**self.scenario.network.links, **links}))

    def _settled_chain(self, chain: Chain) -> Chain:
        return ChainChecker(self.scenario.network.sites, self.scenario.functions)(chain)

    def _hardware(self) -> dict[str, Collection[str]]:
        return {"device": {*self.situation.devices(), *self.scenario.devices}, "link": self.scenario.network.links}

    def _add_device(self, given: DeviceType) -> None:
        new, old = _settled(given, self.scenario), self.scenario.devices.get(given.name)
        if given.model_fields_set - {"kind" * (given.name in KINDS)} <= _MORE_OF_AN_ENTRY - {"kind"}:
            check_known("device entry", [given.name], self.scenario.devices, "name")
        if old and (described := given.model_fields_set - _MORE_OF_AN_ENTRY):
            cause = f"the device '{given.name}' is described already"
            raise BadValueError(cause, "add it under another name, or change it with set", min(described))
        self._update(devices=self.scenario.devices | {new.name: _together(old, new) if old else new})
        added = Counter({(new.name, site): new.count_at(site) for site in new.sites or ()})
        self.situation, self.may_save = replace(self.situation, present=self.situation.present + added), True
        self.said.append(f"add {added.total()} × {new.name} at {some(new.sites or ())}")

    def _add_link(self, entry: LinkEntry) -> None:
        links = self.scenario.network.links
        check_known("site", entry.between, self.scenario.network.sites, "between")
        if entry.between[0] == entry.between[1]:
            raise BadValueError("the link joins a site to itself", "name two different sites", "between")
        if entry.name in links:
            raise BadValueError(f"another link is called '{entry.name}'", "give it its own name", "name")
        (name,) = unique_names([entry.name or "-".join(entry.between)], links)
        self._update_links({name: _link(name, entry)})
        self.may_save = True
        self.said.append(f"add the link {name}")

    def _add_chain(self, chain: Chain) -> None:
        if chain.name in self.scenario.chains:
            raise BadValueError(f"another chain is called '{chain.name}'", "give it its own name, or use set", "name")
        self._update(chains=self.scenario.chains | {chain.name: self._settled_chain(chain)})
        self.said.append(f"add the chain {chain.name}")

    def _set(self, target: str, keys: dict[str, Any]) -> None:
        scenario = self.scenario
        known: dict[str, Collection[str]] = {
            "chain": scenario.chains,
            "device": scenario.devices,
            "link": scenario.network.links,
            "function": scenario.functions,
        }
        kind, names = targeted(target, known)
        for key in (key for key in _FIXED_KEYS if key in keys):
            raise BadValueError(f"{key} cannot be set", f"remove the {kind} and add another", key)

        def revised(model: type[M], old: Mapping[str, Any]) -> M:
            def locate(at: KeyPath, cause: str, fix: str | None) -> Any:
                return self._locate(("set", target, *at), cause, fix)

            return validate(model, _merged(old, keys), locate)

        if kind == "chain":
            new = {name: self._settled_chain(revised(Chain, written.entry(scenario.chains[name]))) for name in names}
            self.may_save |= any(_eased(scenario.chains[name], chain) for name, chain in new.items())
            self._update(chains=scenario.chains | new)
        elif kind == "link":
            self._update_links(
                {name: _link(name, revised(LinkEntry, written.link(scenario.network.links[name]))) for name in names}
            )
        elif kind == "device":
            entries = (revised(DeviceType, written.entry(scenario.devices[name])) for name in names)
            self._update(devices=scenario.devices | {each.name: _settled(each, scenario) for each in entries})
            self.situation = replace(self.situation, present=self.situation.present | owned_in(self.scenario))
        else:
            self._update(
                functions=scenario.functions
                | {name: revised(Function, written.entry(scenario.functions[name])) for name in names}
            )
        self.may_save |= kind != "chain"
        self.said.append(f"set {', '.join(_spelt(keys))} on {_named(kind, names)}")

    def _scale(self, pattern: str, factor: float) -> None:
        names = matching("chain", pattern, self.scenario.chains)
        self._update(chains=scaled(self.scenario, dict.fromkeys(names, factor)).chains)
        self.may_save |= factor < 1
        self.said.append(f"scale {'all demand' if pattern == '*' else _named('chain', names)} by {factor:.6g}")

    def _remove(self, target: str) -> None:
        kind, names = targeted(target, {"chain": self.scenario.chains} | self._hardware())
        if kind == "chain":
            gone = set(names)
            self._update(chains={name: chain for name, chain in self.scenario.chains.items() if name not in gone})
            self.may_save = True
        else:
            self.situation = self.situation.without(self.situation.loss_of(kind, names))
        self.said.append(f"remove {_named(kind, names)}")

    def _fail(self, target: str) -> None:
        others: dict[str, Collection[str]] = {
            "site": self.scenario.network.sites,
            "domain": self.scenario.failure_domains,
        }
        kind, names = targeted(target, self._hardware() | others)
        self.loss |= self.situation.loss_of(kind, names)
        self.said.append(f"fail {_named(kind, names)}")

    def _check_availability(self) -> None:
        silent = [name for name, entry in self.scenario.devices.items() if entry.availability is None]
        if silent and any(chain.min_availability for chain in self.scenario.chains.values()):
            cause = f"a chain asks for availability, and the device '{silent[0]}' states none"
            raise BadValueError(cause, "give each device an availability")


def _together(old: DeviceType, more: DeviceType) -> DeviceType:
    counts: Counter[str] = Counter()
    owned: Counter[str] = Counter()
    for entry in (old, more):
        counts.update({site: entry.count_at(site) for site in entry.sites or ()})
        owned.update({site: entry.owned_at(site) for site in entry.sites or ()})
    return old.model_copy(update={"sites": tuple(counts), "count": dict(counts), "owned": dict(+owned)})


def _link(name: str, entry: LinkEntry) -> Link:
    by_length = entry.length and round(entry.length * Topology.model_fields["latency_per_km"].default / 1000)
    latency = by_length if entry.latency is None else entry.latency
    if entry.capacity is None or latency is None:
        raise BadValueError("the link's figures are missing", "give its capacity, and its latency or length")
    a, b = entry.between
    return Link(
        name,
        (a, b),
        entry.capacity,
        latency,
        entry.availability or 1,
        entry.monthly_cost or 0,
        entry.buffer or DEFAULT_BUFFER,
    )


def _eased(old: Chain, new: Chain) -> bool:
    """Anything but more traffic or a tighter SLA."""
    harder = (
        new.rate >= old.rate
        and new.rate_back >= old.rate_back
        and new.flows >= old.flows
        and (new.max_latency or math.inf) <= (old.max_latency or math.inf)
        and (new.min_availability or 0) >= (old.min_availability or 0)
    )
    terms = {key: getattr(old, key) for key in ("rate", "reverse_rate", "flows", "max_latency", "min_availability")}
    return not harder or dict(new) | terms != dict(old)


def _named(kind: str, names: list[str]) -> str:
    return f"the {kind} {names[0]}" if len(names) == 1 else f"{counted(len(names), kind)} ({some(sorted(names))})"


def _spelt(keys: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in keys.items():
        yield from (
            _spelt(value, f"{prefix}{key}.")
            if isinstance(value, dict)
            else [f"{prefix}{key} to {'none' if value is None else value}"]
        )


def _settled(device: DeviceType, scenario: Scenario) -> DeviceType:
    return settled_device(device, scenario.network.sites, scenario.functions)
