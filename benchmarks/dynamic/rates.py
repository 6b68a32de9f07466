"""Prints one round's rates. It runs in an earlier revision's tree too, so it may use only what that has."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from nfweave.lab.bench.captures import write_flows
from nfweave.lab.bench.looping import mpps, polling, ports
from nfweave.lab.bench.trials import firewall_and_nat, small_blocks
from nfweave.lab.replay.targets import Trial
from nfweave.models import policies
from nfweave.models.templates import template
from nfweave.nodes.server.build import SOURCES

_FLOWS = 10_000


def _chain(*functions):
    return Trial(functions, {name: template(name) for name in functions}, {}, flows=65_536)


def _trials():
    watching = _chain("elephant_detector", "ids")
    if "edges" not in sys.argv:
        return {
            "firewall and NAT": firewall_and_nat(65_536),
            "eight MAC swaps": small_blocks(*["swap_macs"] * 8),
            "elephant detector and IDS": watching,
        }
    signal = policies.Signal.model_validate({"from": "elephant_detector", "label": "elephant", "to": "ids"})
    kinds = {
        "no edges": policies.Edges(),
        "a skippable function": policies.Edges(skippable=("elephant_detector",)),
        "a signal": policies.Edges(signals=(signal,)),
        "mice first": policies.Edges(mice_first=True),
    }
    return {name: replace(watching, edges=edges) for name, edges in kinds.items()}


def main():
    assert SOURCES.is_relative_to(Path.cwd()), "it would measure another tree's node"
    rates = {}
    with TemporaryDirectory() as folder:
        looping = ports(write_flows(Path(folder, "flows.pcap"), _FLOWS))
        for name, trial in _trials().items():
            with polling(looping, trial) as (_, running):
                rates[name] = mpps(running, 0.4)
    print(json.dumps(rates))


if __name__ == "__main__":
    main()
