"""More flows than a looping port has buffers for."""

from pathlib import Path

from nfweave.lab.bench.looping import CORE, HUGEPAGES, take_all
from nfweave.lab.bench.trials import firewall_and_nat
from nfweave.nodes.server.process import Node


def replayed(capture: Path, flows: int, rounds: int) -> tuple[float, float, float]:
    """Millions a second through firewall and NAT: of new flows in fresh memory, of the same again, and of packets."""
    with Node(cores=[CORE], hugepages=HUGEPAGES) as node:
        rig = take_all(node, firewall_and_nat(flows))

        def play(times: int) -> float:
            done = node.call("replay", input=str(capture), rounds=times)
            assert done["written"] == times * flows, rig.tally()
            assert [each["flows"] for each in rig.stats().values()] == [flows, flows]
            return done["written"] / done["cpu_seconds"] / 1e6

        fresh = play(1)
        rig.leave()
        rig.configure(rig.trial.configs)
        assert not any(each["flows"] for each in rig.stats().values())
        return fresh, play(1), play(rounds)
