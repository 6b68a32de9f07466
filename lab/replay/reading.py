"""The part of a scenario that packets need: its functions' blocks, and its chains' functions and settings.

Sites, rates, devices and profiles may be missing, and are not checked.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nfweave.lab.replay.targets import Trial
from nfweave.models.blocks import Behaviour, template_data
from nfweave.models.chains import Chain
from nfweave.models.edges import edges_of
from nfweave.models.errors import BadValueError, Fault, InputError, shorten, suggest
from nfweave.models.fields import Name, Strict
from nfweave.models.on_demand import always_there
from nfweave.models.readers.chains import ChainChecker
from nfweave.models.readers.document import Document, KeyPath
from nfweave.models.readers.programs import with_programs
from nfweave.models.readers.scenario import Resolver
from nfweave.models.readers.topology import build_network, read_source
from nfweave.models.readers.validation import validate
from nfweave.models.rules import Match
from nfweave.models.scenario import ScenarioFile
from nfweave.models.templates import template

LEAST_FLOWS = 1 << 18

_STAND_INS = {"from": "here", "to": "there", "rate": "1bps"}


class _Function(Behaviour):
    description: Any = None
    server: Any = None
    fpga: Any = None
    p4: Any = None

    @property
    def source(self) -> str | None:
        return self.p4.get("source") if isinstance(self.p4, dict) else None


class _Needed(Strict):
    functions: dict[Name, _Function] = {}  # noqa: RUF012
    chains: tuple[dict[str, Any], ...] = ()


@dataclass(frozen=True)
class Replayed:
    name: str
    trial: Trial
    forward: tuple[Match, ...] | None
    """What a packet must fit to go forward. None if nothing says, and then all do."""


class ChainReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        validate(ScenarioFile, dict.fromkeys(document.data), document.fault)
        data = with_programs(document, document.data)
        needed = validate(_Needed, {key: data.get(key) for key in _Needed.known_keys}, document.fault)
        self._listed = needed.chains
        self.own: Mapping[str, Behaviour] = needed.functions
        self.behaviours = {name: template(name) for name in template_data()["functions"]} | dict(self.own)

    @cached_property
    def names(self) -> list[str]:
        """Of the chains that are listed, and not made from demands."""
        return [str(each.get("name", "")).strip() for each in self._listed]

    def read(self, name: str | None) -> Replayed:
        """With no name, the only chain."""
        if name is None and len(self.names) != 1:
            raise InputError(self._fault("the chain to replay must be named", suggest("", self.names)))
        name = self.names[0] if name is None else name
        if self.names.count(name) > 1:
            self._document.fail(("chains",), f"the name '{name}' is used twice", "give each its own")
        if name in self.names:
            chain, stated = self._chain(self.names.index(name))
        else:
            chain, stated = self._made_from_demands(name), set(_STAND_INS)
        bps = chain.rate + chain.rate_back if "rate" in stated else 0
        flows = max(chain.flows, LEAST_FLOWS)
        terms = chain.functions, self.behaviours, chain.configs, always_there(chain.branches), flows
        # A capture's packets wait in no queue.
        trial = Trial(*terms, bps=bps, reserved=chain.flows, edges=edges_of(chain)._replace(mice_first=False))
        if chain.match is not None:
            return Replayed(name, trial, (chain.match,))
        return Replayed(name, trial, self._between_sites(chain) if {"from", "to"} <= stated else None)

    def _chain(self, index: int) -> tuple[Chain, set[str]]:
        def locate(at: KeyPath, cause: str, fix: str | None) -> Fault:
            return self._document.fault(("chains", index, *at), cause, fix)

        stated = {key: value for key, value in self._listed[index].items() if value is not None}
        chain = validate(Chain, _STAND_INS | stated, locate)
        sites = {chain.source, *chain.exits, *chain.avoid}.union(*(chain.pin or {}).values())
        try:
            return ChainChecker(sites, self.behaviours)(chain), set(stated)
        except BadValueError as error:
            raise InputError(locate(error.at, error.cause, error.fix)) from None

    def _made_from_demands(self, name: str) -> Chain:
        chains = Resolver(self._document).scenario().chains if self._document.data.get("demands") else {}
        if name not in chains:
            raise InputError(self._fault(f"unknown chain {shorten(name)}", suggest(name, chains or self.names)))
        return chains[name]

    def _between_sites(self, chain: Chain) -> tuple[Match, ...] | None:
        document = self._document
        topology = validate(ScenarioFile, {"topology": document.data.get("topology")}, document.fault).topology
        if topology is None:
            return None
        prefixes, ends = dict(topology.prefixes), [chain.source, *chain.exits]
        if not prefixes.keys() >= set(ends):
            try:
                network = build_network(topology, read_source(topology, document), document, [])
            except BadValueError as error:
                document.fail(("topology",), error.cause, error.fix)
            prefixes = {name: site.prefix for name, site in network.sites.items()}
        for site in (site for site in ends if site not in prefixes):
            raise InputError(self._fault(f"the chain ends at an unknown site {shorten(site)}", suggest(site, prefixes)))
        return tuple(Match.model_construct(src=prefixes[chain.source], dst=prefixes[site]) for site in chain.exits)

    def _fault(self, cause: str, fix: str) -> Fault:
        return Fault(cause, fix, str(self._document.path) if self._document.path else None)
