"""Whether an instance can serve a chain's settings, and how much of its fixed tables they take."""

from fractions import Fraction
from typing import NamedTuple

from nfweave.models.blocks import Behaviour
from nfweave.models.chains import Chain
from nfweave.models.claims import rewrites_of
from nfweave.models.defence import FIREWALL, INJECTION_DETECTOR, Lineup
from nfweave.models.devices import Profile
from nfweave.models.edges import needs_server
from nfweave.models.rules import FirewallConfig
from nfweave.models.scenario import Scenario
from nfweave.models.settings import block_settings, check_settings
from nfweave.models.settings.payload import UrlFilterConfig


class Fit(NamedTuple):
    share: Fraction = Fraction(0)
    """The largest of its shares of the instance's chains and rules."""
    obstacle: str | None = None
    """Why it cannot run there at all."""


def is_limited(profile: Profile | None) -> bool:
    return bool(profile and (profile.lacks or profile.max_chains or profile.max_rules))


def fit(chain: Chain, function: str, profile: Profile, scenario: Scenario) -> Fit:
    if "branches" in profile.lacks and needs_server(chain, function, scenario.functions[function]):
        return Fit(obstacle="it cannot take part in a branch, be skipped, signal or put mice first")
    if "ipv6" in profile.lacks and _carries_ipv6(chain, scenario):
        return Fit(obstacle="it cannot handle IPv6, which the chain's match or its sites' prefixes include")
    shares = [Fraction(1, profile.max_chains) if profile.max_chains else Fraction(0)]
    settings = chain.configs.get(function)
    blocks_booked = _blocks_booked(chain, function, scenario) if profile.max_rules else 0
    if profile.max_rules and (blocks_booked or isinstance(settings, FirewallConfig)):
        policy = settings if isinstance(settings, FirewallConfig) else policy_of(scenario.functions[function], settings)
        rules, counted = len(policy.rules), ""
        if "ranges" in profile.lacks:
            from nfweave.models.p4.functions import rule_entries

            rules, counted = rule_entries(policy), " once its port ranges are split into prefixes"
        if blocks_booked:
            rules, counted = rules + blocks_booked, f"{counted}, with the {blocks_booked:,} of defence.max_blocks"
        if rules > profile.max_rules:
            return Fit(obstacle=f"it holds {profile.max_rules:,} rules, and the chain has {rules:,}{counted}")
        shares.append(Fraction(rules, profile.max_rules))
    if "large_patterns" in profile.lacks and (blocks := scenario.functions[function].blocks):
        from nfweave.models.automata import share_of

        for each in check_settings(blocks, settings) if settings else ():
            share, obstacle = share_of(each) if isinstance(each, UrlFilterConfig) else Fit()
            if obstacle:
                return Fit(obstacle=obstacle)
            shares.append(share)
    return Fit(max(shares))


def policy_of(firewall: Behaviour, settings: object) -> FirewallConfig:
    """The rules that a function's firewall follows, given the chain's `config` for it."""
    blocks = firewall.blocks or ()
    own = next(each for each in blocks if each.type == FIREWALL)
    return FirewallConfig.model_validate(block_settings(own, settings, beside=blocks))


def _blocks_booked(chain: Chain, function: str, scenario: Scenario) -> int:
    """Rules that are kept for blocks, so that a device never lacks the room for one."""
    blocks = (block for name in chain.functions for block in scenario.functions[name].blocks or ())
    if not chain.defence.blocks or all(each.type != INJECTION_DETECTOR for each in blocks):
        return 0
    lineup = Lineup.of(chain.functions, chain.branches, scenario.functions)
    return chain.defence.max_blocks * (function in lineup.guards(reverse=False) | lineup.guards(reverse=True))


def _carries_ipv6(chain: Chain, scenario: Scenario) -> bool:
    claimed = chain.match.families if chain.match else [scenario.network.sites[chain.source].prefix.version]
    rewrites = list(rewrites_of(chain, scenario))
    for tunnel in (each for each in rewrites if each.block in ("encapsulate", "decapsulate")):
        inner = [each.version for each in tunnel.settings.remote_networks or ()] or [6]
        if tunnel.settings.local.version == 6 or (tunnel.block == "decapsulate" and 6 in inner):
            return True
    # A NAT drops it on every kind of device.
    return 6 in claimed and (bool(chain.branches) or all(each.block != "translate_source" for each in rewrites))
