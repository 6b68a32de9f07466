"""The functions that are chained, and the packets that they are given."""

import random
from dataclasses import dataclass, field
from pathlib import Path

from nfweave.lab.bench.samples import sample_settings
from nfweave.lab.bench.traffic import CLIENTS, SERVERS
from nfweave.lab.conformance.frames import Frame
from nfweave.lab.replay.captures import write_capture
from nfweave.lab.spinning import SPIN
from nfweave.models.blocks import Behaviour
from nfweave.models.templates import template

FLOWS = 1024

_HEADERS = 42
_CHECKS = "parse", "check_header"


@dataclass(frozen=True)
class Function:
    name: str
    behaviour: Behaviour = field(compare=False)
    settings: object = field(compare=False)

    @property
    def spins(self) -> bool:
        return self.behaviour is SPIN


def _sampled(name: str, behaviour: Behaviour) -> Function:
    return Function(name, behaviour, sample_settings(behaviour.blocks or ()))


FORWARDER = _sampled("Forwarder", Behaviour.model_validate({"blocks": _CHECKS}))
FIREWALL = _sampled("Firewall", Behaviour.model_validate({"blocks": [*_CHECKS, "flow_key", "filter"]}))
MONITOR = _sampled("Monitor", template("monitor"))
SYNAPSES = _sampled("Synapses", template("synapses"))
NAT = _sampled("NAT", template("nat"))
IDS = _sampled("IDS", template("ids"))
VPN = _sampled("VPN", template("vpn"))


def spinner(cycles: int) -> Function:
    return Function(f"{cycles:,} cycles", SPIN, {"cycles": cycles})


def write_flows(path: Path, size: int, flows: int = FLOWS) -> Path:
    """A UDP datagram of letters for each flow. Only the firewall's last rule allows them."""
    rng = random.Random(1)

    def frame(client: int) -> bytes:
        text = bytes(rng.choices(b"abcdefghijklmnopqrstuvwxyz  ", k=size - _HEADERS))
        return Frame(str(CLIENTS[client]), str(SERVERS[1]), src_port=1024 + client, dst_port=80, payload=text).build()

    write_capture(path, ((0, frame(client)) for client in range(1, flows + 1)))
    return path
