"""The catalogue's functions as P4 programs, each with its host side. They give the server's verdicts, for IPv4."""

from collections.abc import Mapping

from nfweave.models.blocks import Behaviour
from nfweave.models.p4.functions.balancer import LoadBalancer
from nfweave.models.p4.functions.base import DEFAULT_FLOWS, MOST_FLOWS, Host
from nfweave.models.p4.functions.counting import ElephantDetector, Monitor
from nfweave.models.p4.functions.firewall import MOST_RULES, Firewall, rule_entries
from nfweave.models.p4.functions.nat import Nat
from nfweave.models.p4.functions.stateless import RateLimiter, Router
from nfweave.models.templates import template

__all__ = ["DEFAULT_FLOWS", "HOSTS", "MOST_FLOWS", "MOST_RULES", "Host", "host_for", "rule_entries"]

HOSTS: Mapping[str, type[Host]] = {
    host.function: host for host in (Firewall, Nat, LoadBalancer, Monitor, ElephantDetector, Router, RateLimiter)
}


def host_for(behaviour: Behaviour) -> str | None:
    """A function of any name has a program here if its blocks are those of the program's function."""
    return next((name for name in HOSTS if template(name).blocks == behaviour.blocks), None)
