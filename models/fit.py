"""Whether an instance can serve a chain's settings, and how much of its fixed tables they take."""

from fractions import Fraction
from typing import NamedTuple

from nfweave.models.chains import Chain
from nfweave.models.claims import rewrites_of
from nfweave.models.devices import Profile
from nfweave.models.rules import FirewallConfig
from nfweave.models.scenario import Scenario
from nfweave.models.settings import check_settings
from nfweave.models.settings.payload import UrlFilterConfig


class Fit(NamedTuple):
    share: Fraction = Fraction(0)
    """The largest of its shares of the instance's chains and rules."""
    obstacle: str | None = None
    """Why it cannot run there at all."""


def is_limited(profile: Profile | None) -> bool:
    return bool(profile and (profile.lacks or profile.max_chains or profile.max_rules))


def fit(chain: Chain, function: str, profile: Profile, scenario: Scenario) -> Fit:
    if "branches" in profile.lacks and any(function in (each.source, *each.to) for each in chain.branches):
        return Fit(obstacle="it cannot take part in a branch")
    if "ipv6" in profile.lacks and _carries_ipv6(chain, scenario):
        return Fit(obstacle="it cannot handle IPv6, which the chain's match or its sites' prefixes include")
    shares = [Fraction(1, profile.max_chains) if profile.max_chains else Fraction(0)]
    settings = chain.configs.get(function)
    if profile.max_rules and isinstance(settings, FirewallConfig):
        rules, counted = len(settings.rules), ""
        if "ranges" in profile.lacks:
            from nfweave.models.p4.functions import rule_entries

            rules, counted = rule_entries(settings), " once its port ranges are split into prefixes"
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


def _carries_ipv6(chain: Chain, scenario: Scenario) -> bool:
    claimed = chain.match.families if chain.match else [scenario.network.sites[chain.source].prefix.version]
    rewrites = list(rewrites_of(chain, scenario))
    for tunnel in (each for each in rewrites if each.block in ("encapsulate", "decapsulate")):
        inner = [each.version for each in tunnel.settings.remote_networks or ()] or [6]
        if tunnel.settings.local.version == 6 or (tunnel.block == "decapsulate" and 6 in inner):
            return True
    # A NAT drops it on every kind of device.
    return 6 in claimed and (bool(chain.branches) or all(each.block != "translate_source" for each in rewrites))
