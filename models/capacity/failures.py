"""Everything that can fail, numbered: links, then switches, then failure domains, then devices."""

import math
from collections.abc import Iterable

import numpy as np

from nfweave.models.capacity.inventory import Inventory, risk_of
from nfweave.models.compiled import Ints

Elements = frozenset[int]


class Failures:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        domains = list(inventory.scenario.failure_domains.values())
        self.first_site = len(inventory.links)
        self.first_domain = self.first_site + len(inventory.sites)
        self.first_device = self.first_domain + len(domains)
        self._risks: list[float] = inventory.tables.arcs["risk"][::2].tolist()
        self._risks += [inventory.switch_risk] * len(inventory.sites) + [risk_of(each.availability) for each in domains]
        self._domains_of: dict[int, list[int]] = {}
        self._domains_of_type: dict[int, list[int]] = {}
        self.members: dict[int, tuple[list[int], list[int], list[int]]] = {}
        """For each domain: its links, its sites and its groups of devices."""
        links = {link.name: number for number, link in enumerate(inventory.links)}
        types = {device.name: number for number, device in enumerate(inventory.types)}
        for number, domain in enumerate(domains, self.first_domain):
            its_links, its_types = [links[name] for name in domain.links], [types[name] for name in domain.devices]
            its_sites = [inventory.site_index[name] for name in domain.sites]
            for member in (*its_links, *(self.first_site + site for site in its_sites)):
                self._domains_of.setdefault(member, []).append(number)
            for member in its_types:
                self._domains_of_type.setdefault(member, []).append(number)
            groups = np.flatnonzero(np.isin(inventory.tables.groups["type"], its_types)).tolist()
            self.members[number] = its_links, its_sites, groups

    def add_device(self, group: int) -> None:
        """Devices are numbered in the order that they are added."""
        row = self._inventory.tables.groups[group]
        if domains := self._domains_of_type.get(int(row["type"])):
            self._domains_of[len(self._risks)] = domains
        self._risks.append(float(row["risk"]))

    def of(self, source: int, arcs: Ints, devices: Ints) -> Elements:
        """What a walk depends on."""
        sites = self._inventory.tables.arcs["head"][arcs] + self.first_site
        own = [
            source + self.first_site,
            *(arcs // 2).tolist(),
            *sites.tolist(),
            *(devices + self.first_device).tolist(),
        ]
        return frozenset([*own, *(domain for each in own for domain in self._domains_of.get(each, ()))])

    def risk(self, elements: Iterable[int]) -> float:
        """-ln of the chance that all are up."""
        return math.fsum(map(self._risks.__getitem__, elements))

    def odds_of_one(self, elements: Iterable[int]) -> float:
        """The chance that exactly one is down, over the chance that none is."""
        return math.fsum(math.expm1(self._risks[each]) for each in elements)

    def links(self, elements: Elements) -> list[int]:
        return [each for each in elements if each < self.first_site]

    def sites(self, elements: Elements) -> list[int]:
        return [each - self.first_site for each in elements if self.first_site <= each < self.first_domain]

    def domains(self, elements: Elements) -> list[int]:
        return [each for each in elements if self.first_domain <= each < self.first_device]

    def devices(self, elements: Elements) -> list[int]:
        return [each - self.first_device for each in elements if each >= self.first_device]
