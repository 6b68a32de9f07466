"""A chain's blocks and limits, as settings that every kind of device already takes."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from ipaddress import ip_network

from nfweave.models.chains import Chain
from nfweave.models.claims import rewrites_of
from nfweave.models.defence import FLOOD_DETECTOR, NAT, Lineup
from nfweave.models.fit import policy_of
from nfweave.models.flows import Address
from nfweave.models.plan import Route
from nfweave.models.rules import MAX_RULES, FirewallConfig, FirewallRule
from nfweave.models.scenario import Scenario
from nfweave.models.settings import check_settings
from nfweave.models.settings.config import Config
from nfweave.models.settings.counting import SynFloodConfig
from nfweave.orchestrator.service.defence.register import Measure

NO_GUARD = "no firewall of the chain sees the sender's own address"


class Defences:
    """What one revision of a chain allows."""

    def __init__(self, chain: Chain, scenario: Scenario) -> None:
        self._chain, self._scenario = chain, scenario
        self._lineup = lineup = Lineup.of(chain.functions, chain.branches, scenario.functions)
        self._guards = {reverse: lineup.guards(reverse=reverse) for reverse in (False, True)}

    @property
    def may_limit(self) -> bool:
        return self._chain.defence.limits and bool(self._lineup.having(FLOOD_DETECTOR))

    def why_not_block(self, address: Address, *, reverse: bool, others: int) -> str | None:
        """`others` is how many blocks the chain has already."""
        if not (self._chain.defence.blocks and self._guards[reverse]):
            return NO_GUARD
        if any(address in each for each in self._chain.defence.exempt):
            return "the sender is exempt"
        rewrites = rewrites_of(self._chain, self._scenario)
        if any(block == NAT and address in settings.public for _, block, settings in rewrites):
            return "the address is the NAT's own"
        return f"the chain has room for {self._room:,} blocks, and all are in use" if others >= self._room else None

    def allowed(self, measures: Iterable[Measure]) -> list[Measure]:
        """Oldest first. A tenant's change may have exempted some since they were made, or left less room."""
        limits: list[Measure] = []
        blocks: list[Measure] = []
        for each in sorted(measures):
            if each.address is None:
                limits += [each] if self.may_limit else []
            elif not self.why_not_block(each.address, reverse=each.reverse, others=len(blocks)):
                blocks.append(each)
        return limits + blocks

    def settings(self, measures: Iterable[Measure], routes: Sequence[Route]) -> dict[str, object]:
        """For the functions that the measures change."""
        allowed, changed = self.allowed(measures), dict[str, object]()
        for name, policy in self._policies.items():
            blocks = [each for each in allowed if each.address and name in self._guards[each.reverse]]
            if blocks:
                blocking = FirewallConfig.model_construct(
                    default=policy.default, rules=(*map(_rule, blocks), *policy.rules)
                )
                changed[name] = blocking if name == "firewall" else self._given(name) | blocking.model_dump(mode="json")
        if any(each.kind == "limit" for each in allowed):
            for place in self._lineup.having(FLOOD_DETECTOR):
                name = self._lineup.functions[place]
                earlier = changed.get(name)
                given = earlier if isinstance(earlier, dict) else self._given(name)
                changed[name] = given | {"limit": self._limit(name, routes)}
        return changed

    @cached_property
    def _policies(self) -> dict[str, FirewallConfig]:
        names, configs = self._guards[False] | self._guards[True], self._chain.configs
        return {name: policy_of(self._scenario.functions[name], configs.get(name)) for name in names}

    @cached_property
    def _room(self) -> int:
        return min([self._chain.defence.max_blocks, *(MAX_RULES - len(each.rules) for each in self._policies.values())])

    def _given(self, function: str) -> dict[str, object]:
        given = self._chain.configs.get(function)
        return given if isinstance(given, dict) else {}

    def _limit(self, function: str, routes: Sequence[Route]) -> int:
        """The busiest detector's part of what one would pass that saw the whole chain."""
        models = check_settings(self._scenario.functions[function].blocks or (), self._given(function))
        own = next(each for each in models if isinstance(each, SynFloodConfig))
        place, shares = self._lineup.functions.index(function), dict[str, float]()
        for route in routes:
            shares[route.instances[place]] = shares.get(route.instances[place], 0) + route.share
        return min(math.ceil(own.half_open * max(shares.values(), default=1)), own.limit or own.half_open)


def defended(chain: Chain, scenario: Scenario, routes: Sequence[Route], measures: Iterable[Measure]) -> Chain:
    """The chain as the devices are to run it."""
    changed = Defences(chain, scenario).settings(measures, routes)
    return (
        chain.model_copy(update={"config": (chain.config or Config()).model_copy(update=changed)}) if changed else chain
    )


def _rule(block: Measure) -> FirewallRule:
    return FirewallRule.model_construct(
        src=ip_network(str(block.address)), action="deny", direction="reverse" if block.reverse else "forward"
    )
