"""The settings that functions are measured with, unless a chain gives its own."""

from collections.abc import Sequence
from typing import Any

from nfweave.lab.bench.traffic import CLIENTS, SERVERS
from nfweave.models.blocks import Block

RULES, ROUTES, BACKENDS = 200, 1024, 16


def _rules() -> dict[str, Any]:
    """Only the last matches."""
    others = [
        {"action": "deny" if n % 3 else "allow", "proto": "tcp", "dst": f"198.18.{n}.0/24", "dst_port": 1000 + n}
        for n in range(RULES - 1)
    ]
    return {"rules": [*others, {"action": "allow", "src": str(CLIENTS), "dst_port": 80}]}


def _routes() -> dict[str, Any]:
    prefixes = [*SERVERS.subnets(new_prefix=29), *CLIENTS.subnets(new_prefix=21)]
    return {"routes": [{"to": str(each), "via": f"02:00:00:00:01:{n % 16:02x}"} for n, each in enumerate(prefixes)]}


def _association(number: int) -> dict[str, Any]:
    return {"spi": 4096 + number, "encryption_key": f"{number:02x}" * 32, "integrity_key": f"{number + 2:02x}" * 32}


_BY_BLOCK: dict[str, Any] = {
    "filter": _rules,
    "track_and_filter": _rules,
    "translate_source": lambda: {"public": "203.0.113.0/24"},
    "choose_backend": lambda: {"address": "198.51.100.1", "backends": [str(SERVERS[n]) for n in range(BACKENDS)]},
    "route": _routes,
    "mark_dscp": lambda: {"dscp": "EF"},
    "encapsulate": lambda: {
        "local": "192.0.2.1",
        "remote": "192.0.2.2",
        "outbound": _association(1),
        "inbound": _association(2),
    },
}


def sample_settings(blocks: Sequence[Block]) -> dict[str, Any] | None:
    wanted = (block for block in blocks if block.configured and block.type in _BY_BLOCK)
    samples = {
        key: value for block in wanted for key, value in _BY_BLOCK[block.type]().items() if key not in block.config
    }
    return samples or None


def other_end(tunnel: dict[str, Any]) -> dict[str, Any]:
    swapped = {"local": "remote", "remote": "local", "outbound": "inbound", "inbound": "outbound"}
    return {swapped.get(key, key): value for key, value in tunnel.items()}
