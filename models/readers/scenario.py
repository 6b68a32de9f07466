"""Reads a scenario, checks every name in it, and fills in its defaults."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from nfweave.models.chains import Chain
from nfweave.models.devices import DeviceType, FixedInstance, Function
from nfweave.models.errors import BadValueError, Fault, InputError, closest, shorten, suggest
from nfweave.models.names import unique_names
from nfweave.models.readers.chains import ChainChecker
from nfweave.models.readers.demands import demand_chains, placed
from nfweave.models.readers.devices import settled_device
from nfweave.models.readers.document import Document, KeyPath, read_document
from nfweave.models.readers.profiles import Profiles
from nfweave.models.readers.programs import with_programs
from nfweave.models.readers.source import Source
from nfweave.models.readers.timeline import read_timeline
from nfweave.models.readers.topology import build_network, read_source
from nfweave.models.readers.validation import Locate, validate
from nfweave.models.readers.workload import read_workload
from nfweave.models.scenario import MAX_CHAINS, FailureDomain, Scenario, ScenarioFile
from nfweave.models.settings import check_own_settings
from nfweave.models.topology import Topology
from nfweave.models.workload import terms_in

N = TypeVar("N", Chain, DeviceType, FailureDomain, FixedInstance)

MAX_RESOURCES = 64
MAX_DEVICE_PLACES = 200_000
_MOST_FAULTS = 50


def read_scenario(given: str | PathLike[str] | Mapping[str, Any]) -> Scenario:
    """From a YAML or JSON file, or from the same keys as Python data."""
    return Resolver(scenario_document(given)).scenario()


def scenario_document(given: str | PathLike[str] | Mapping[str, Any]) -> Document:
    document = Document(dict(given)) if isinstance(given, Mapping) else read_document(Path(given))
    if not isinstance(document.data, dict):
        document.fail((), "this is not a scenario", "start from the one that `nfweave init` writes")
    return document


class Resolver:
    def __init__(self, document: Document) -> None:
        profiles = Profiles(document)
        self.written = validate(ScenarioFile, with_programs(document, profiles.data), document.fault)
        self.stock, self._usual_devices = profiles.stock, profiles.devices
        self.document = document
        self.notes = profiles.notes
        self.faults: dict[Fault, None] = {}

    def scenario(self) -> Scenario:
        written, document = self.written, self.document
        topology = written.topology or Topology(sites=["site"])
        source = read_source(topology, document)
        try:
            network = build_network(topology, source, document, self.notes)
        except BadValueError as error:
            document.fail(("topology",), error.cause, error.fix)
        self._check_blocks()
        functions = self.stock | written.functions
        devices = self._devices(network.sites, functions)
        chains = self._chains(source, network.sites, functions)
        workload = read_workload(written.workload, document, network.sites, functions, chains)
        instances = self._by_name("instances", written.instances)
        domains = self._by_name("failure_domains", written.failure_domains)
        for index, domain in enumerate(written.failure_domains):
            for key, known in (("sites", network.sites), ("links", network.links), ("devices", devices)):
                self._known(key[:-1], getattr(domain, key), known, ("failure_domains", index, key), document.fault)
        self._check_needs(devices.values(), functions)
        if any(terms.min_availability for terms in (*chains.values(), *terms_in(workload))):
            self._check_availability()
        if self.faults:
            raise InputError(*self.faults)
        if not (chains or instances or workload):
            self.notes.append("The scenario has no chains, demands or instances.")
        scenario = Scenario(
            name=written.name or (document.path.stem if document.path else "scenario"),
            description=written.description,
            seed=written.seed,
            max_utilization=written.max_utilization,
            horizon=written.horizon,
            currency=written.currency,
            network=network,
            devices=devices,
            functions=functions,
            instances=instances,
            chains=chains,
            failure_domains=domains,
            move_cost=written.move_cost,
            simulation=written.simulation,
            file=str(document.path) if document.path else None,
            workload=workload,
        )
        timeline = read_timeline(written.timeline, document, scenario, self.notes)
        return replace(scenario, timeline=timeline, notes=tuple(self.notes))

    def _report(self, fault: Fault) -> None:
        self.faults[fault] = None
        if len(self.faults) >= _MOST_FAULTS:
            raise InputError(*self.faults)

    def _known(self, what: str, names: Iterable[str], known: Collection[str], at: KeyPath, locate: Locate) -> None:
        for name in names:
            if name not in known:
                self._report(locate(at, f"unknown {what} {shorten(name)}", suggest(name, known)))

    def _by_name(self, key: str, entries: Iterable[N]) -> dict[str, N]:
        named: dict[str, N] = {}
        for index, entry in enumerate(entries):
            if entry.name in named:
                self._report(self.document.fault((key, index, "name"), *_repeated(entry.name)))
            named[entry.name] = entry
        return named

    def _devices(self, sites: Collection[str], functions: Mapping[str, Function]) -> dict[str, DeviceType]:
        entries = self.written.devices
        if entries is None:
            entries = tuple(self._usual_devices.values())
            self.notes.append("No devices are listed, so every site may use the catalogue's, priced in servers.")
        resolved, places = [], 0
        for index, device in enumerate(entries):
            try:
                resolved.append(settled_device(device, sites, functions))
            except BadValueError as error:
                resolved.append(device)
                self._report(self.document.fault(("devices", index, *error.at), error.cause, error.fix))
            if (places := places + len(resolved[-1].sites or ())) > MAX_DEVICE_PLACES:
                fix = f"the limit is {MAX_DEVICE_PLACES:,} pairs of a device entry and a site"
                self.document.fail(("devices",), "too many devices are offered", fix)
        return self._by_name("devices", resolved)

    def _chains(self, source: Source, sites: Collection[str], functions: Mapping[str, Function]) -> dict[str, Chain]:
        settle = ChainChecker(sites, functions)
        listed = []
        for index, chain in enumerate(self.written.chains):
            try:
                listed.append(settle(chain))
            except BadValueError as error:
                listed.append(chain)
                self._report(self.document.fault(("chains", index, *error.at), error.cause, error.fix))
        chains = self._by_name("chains", listed)
        made = list(self._demand_chains(source, sites, settle))
        for chain, name in zip(made, unique_names((chain.name for chain in made), chains), strict=True):
            chains[name] = chain if name == chain.name else chain.model_copy(update={"name": name})
        return chains

    def _demand_chains(self, source: Source, sites: Collection[str], settle: ChainChecker) -> Iterator[Chain]:
        given = {chain.name for chain in self.written.chains}
        count = len(given)
        for at, entry in placed(self.written.demands, self.document, "demands"):
            for made in demand_chains(entry, at, self.document, source, sites):
                if made.named and made.chain.name in given:
                    self._report(made.locate(("name",), *_repeated(made.chain.name)))
                if (count := count + 1) > MAX_CHAINS:
                    self.document.fail(at, "there are too many chains", f"the limit is {MAX_CHAINS:,}")
                if made.named:
                    given.add(made.chain.name)
                try:
                    yield settle(made.chain)
                except BadValueError as error:
                    self._report(made.locate(error.at, error.cause, error.fix))
                    break

    def _check_blocks(self) -> None:
        for name, function in self.written.functions.items():
            for index, block in enumerate(function.blocks or ()):
                try:
                    check_own_settings(block)
                except BadValueError as error:
                    at = ("functions", name, "blocks", index, "config", *error.at)
                    self.document.fail(at, error.cause, error.fix)

    def _check_needs(self, devices: Iterable[DeviceType], functions: Mapping[str, Function]) -> None:
        offered = {resource for device in devices for resource in device.capacity or ()}
        if len(offered) > MAX_RESOURCES:
            self.document.fail(("devices",), "too many resources are named", f"the limit is {MAX_RESOURCES}")
        check = partial(self._check_resources, offered)
        for name, function in self.written.functions.items():
            for kind, profile in function.profiles.items():
                # The catalogue's own names are no slips, though a service stores its functions as if they were written.
                usual = getattr(self.stock.get(name), kind, None)
                for key in ("needs", "needs_per_gbps", "needs_per_mpps"):
                    own = [each for each in getattr(profile, key) if each not in getattr(usual, key, ())]
                    check(own, ("functions", name, kind, key))
        for index, instance in enumerate(self.written.instances):
            check(instance.needs or {}, ("instances", index, "needs"))
            if instance.function is not None:
                at = ("instances", index, "function")
                self._known("function", [instance.function], functions, at, self.document.fault)

    def _check_resources(self, offered: set[str], needs: Iterable[str], at: KeyPath) -> None:
        # A resource that is merely absent rules out some devices. One that is nearly present is a slip.
        for name in needs:
            if name not in offered and (match := closest(name, sorted(offered), cutoff=0.79)):
                self._report(
                    self.document.fault(
                        (*at, name),
                        f"no device has '{name}'",
                        f"did you mean '{match}'? Or correct that name on the device",
                    )
                )

    def _check_availability(self) -> None:
        cause = "a chain asks for availability, so each device must state its own"
        if self.written.devices is None:
            self._report(self.document.fault((), cause, "list devices, each with availability"))
        for index, device in enumerate(self.written.devices or ()):
            if device.availability is None:
                self._report(self.document.fault(("devices", index), cause, "add availability: 0.999, say"))


def _repeated(name: str) -> tuple[str, str]:
    return f"the name '{name}' is used twice", "give each its own"
