"""Reads a wiring file, and checks it against a scenario."""

from collections.abc import Iterator, Mapping
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from nfweave.models.errors import InputError, shorten, suggest
from nfweave.models.parts import device_named, parts_of
from nfweave.models.readers.document import Document, KeyPath, document_from
from nfweave.models.readers.validation import validate
from nfweave.models.scenario import Scenario
from nfweave.models.wiring import Endpoint, Wiring

WiringLike = str | PathLike[str] | Mapping[str, Any]
_Faults = Iterator[tuple[KeyPath, str, str]]

_MOST_FAULTS = 100


def read_wiring(given: WiringLike, scenario: Scenario | None = None, *, whole: bool = False) -> Wiring:
    """Every site and link of the scenario must be wired. So must every device that a plan could use, if `whole`.

    It may wire more than the scenario has, as an operator may add to a running network.
    """
    document = document_from(given)
    if not isinstance(document.data, dict) or "sites" not in document.data:
        document.fail((), "this is not a wiring file", "it lists each site's switch, as in sites: {a: {switch: ...}}")
    wiring = _beside(validate(Wiring, document.data, document.fault), document)
    if wiring.keys and not wiring.keys.is_dir():
        document.fail(("keys",), f"there is no folder {wiring.keys}", "check the path; `nfweave keys` makes one")
    if scenario:
        checks = _sites, _ports, *([_unwired] if whole else [])
        if faults := [each for check in checks for each in islice(check(wiring, scenario), _MOST_FAULTS)]:
            # A name that the scenario lacks may be a misspelling of one that is missing.
            unknown = islice(_unknown(wiring, scenario), _MOST_FAULTS)
            raise InputError(*(document.fault(*each) for each in (*unknown, *faults)))
    return wiring


def _beside(wiring: Wiring, document: Document) -> Wiring:
    """Files and sockets are named from the wiring file's folder."""

    def found(endpoint: Endpoint) -> Endpoint:
        return endpoint._replace(host=str(document.beside(endpoint.host))) if endpoint.scheme == "unix" else endpoint

    def file(path: Path | None) -> Path | None:
        return path and document.beside(str(path))

    sites = {name: each.model_copy(update={"switch": found(each.switch)}) for name, each in wiring.sites.items()}
    devices = {name: each.model_copy(update={"agent": found(each.agent)}) for name, each in wiring.devices.items()}
    if store := wiring.store:
        files = {"password_file": file(store.password_file), "ca": file(store.ca)}
        store = store.model_copy(update={"address": found(store.address), **files})
    return wiring.model_copy(update={"sites": sites, "devices": devices, "keys": file(wiring.keys), "store": store})


def _links_by_site(scenario: Scenario) -> dict[str, list[str]]:
    ending: dict[str, list[str]] = {site: [] for site in scenario.network.sites}
    for link in scenario.network.links.values():
        for site in link.between:
            ending[site].append(link.name)
    return ending


def _unknown(wiring: Wiring, scenario: Scenario) -> _Faults:
    ending = _links_by_site(scenario)
    for site, each in wiring.sites.items():
        if site not in ending:
            yield ("sites", site), f"the scenario has no site {shorten(site)}", suggest(site, ending)
            continue
        for name in (name for name in each.links if name not in ending[site]):
            yield ("sites", site, "links", name), f"no link {shorten(name)} ends here", suggest(name, ending[site])
    for name in (name for name in wiring.devices if not device_named(scenario, name)):
        known = (part.name for part in islice(parts_of(scenario, "device"), 1000))
        yield ("devices", name), f"the scenario has no device {shorten(name)}", suggest(name, known)


def _sites(wiring: Wiring, scenario: Scenario) -> _Faults:
    for site, links in _links_by_site(scenario).items():
        if site not in wiring.sites:
            yield ("sites",), f"the site '{site}' has no switch", f"add {site}: {{switch: ADDRESS}}"
            continue
        for name in (name for name in links if name not in wiring.sites[site].links):
            yield ("sites", site, "links"), f"the link '{name}' has no port", f"add {name}: PORT"
    ends = {site: chain.name for chain in scenario.chains.values() for site in (chain.source, *chain.exits)}
    for site, chain in ends.items():
        if site in wiring.sites and wiring.sites[site].hosts is None:
            fix = "add hosts: {port: PORT, next_hop: MAC}"
            yield ("sites", site), f"the chain '{chain}' starts or ends here, but no port leads to hosts", fix


def _ports(wiring: Wiring, scenario: Scenario) -> _Faults:
    uses: list[tuple[str, int | str, KeyPath, str]] = []
    for site, each in wiring.sites.items():
        uses += [
            (site, port, ("sites", site, "links", link), f"the link '{link}'") for link, port in each.links.items()
        ]
        if each.hosts:
            uses.append((site, each.hosts.port, ("sites", site, "hosts", "port"), "the hosts"))
    for name, device in wiring.devices.items():
        if found := device_named(scenario, name):
            uses.append((found[1], device.port, ("devices", name, "port"), f"the device '{name}'"))
    taken: dict[tuple[str, int | str], str] = {}
    for site, port, at, user in uses:
        if (first := taken.setdefault((site, port), user)) != user:
            yield at, f"port {port} at '{site}' already leads to {first}", "give each its own port"


def _unwired(wiring: Wiring, scenario: Scenario) -> _Faults:
    for part in parts_of(scenario, "device"):
        if part.name not in wiring.devices:
            fix = f"add {part.name}: {{port: PORT, agent: HOST:PORT}}, or lower the scenario's count"
            yield ("devices",), f"chains could be placed on '{part.name}', which is not wired", fix
