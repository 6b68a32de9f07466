"""The contract of a device that holds packets while their flows move."""

import time

from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec, Role, Task, Visit
from nfweave.models.holds import Hold
from nfweave.models.rules import FirewallConfig
from nfweave.southbound.contract.benches import TOKEN, Checks, HoldBench, expect, packet

HOLD_CHECKS = check = Checks[HoldBench]()

ONE = InstanceSpec("one", "firewall")
WEB = packet(443)
OLD, NEW, BACK = 1, 2, 3
LONG = Hold((NEW, BACK), 600)
PATIENCE = 30


def _config(hold: Hold | None, paths: tuple[int, ...] = (OLD, NEW, BACK)) -> ChainConfig:
    role = Role("firewall", FirewallConfig.model_validate({"rules": [{"action": "allow", "dst_port": 443}]}), 10**6)
    visits = {path: (Visit(0, ((Task(ONE.name, 0),),), reverse=path == BACK),) for path in paths}
    return ChainConfig({ONE.name: role}, visits, hold=hold)


def _holding(bench: HoldBench, hold: Hold = LONG) -> None:
    bench.part.deploy(TOKEN, ONE)
    bench.part.configure(TOKEN, "a", _config(None))
    bench.part.configure(TOKEN, "a", _config(hold))


def _flows(bench: HoldBench) -> list[FlowKey]:
    return [each.key for each in bench.part.get_state(["a"], flows_since=0).flows.get((ONE.name, "a"), ())]


@check
def held_packets_run_first_and_in_order(bench: HoldBench) -> None:
    _holding(bench)
    bench.offer("a", NEW, WEB, range(16))
    bench.part.configure(TOKEN, "a", _config(LONG))
    bench.offer("a", NEW, WEB, range(16, 32))
    expect((bench.emerged(), _flows(bench)), ([], []), "the packets and flows of a held path")
    expect(bench.part.get_state(["a"]).chains["a"], _config(LONG), "the read-back of a hold")
    bench.part.configure(TOKEN, "a", _config(None))
    bench.offer("a", NEW, WEB, range(32, 48))
    expect(bench.emerged(), list(range(48)), "the packets after a hold")
    expect(bench.part.passage("a")[1:3], (32, 0), "the packets that were held, and dropped")


@check
def a_hold_stops_no_other_path(bench: HoldBench) -> None:
    _holding(bench)
    bench.part.configure(TOKEN, "b", _config(None, (9,)))
    bench.offer("a", NEW, WEB, range(1))
    for chain, path in (("a", OLD), ("b", 9)):
        bench.offer(chain, path, WEB, range(path, path + 1))
        expect(bench.emerged(), [path], f"the packets of chain {chain}'s path beside a held one")


@check
def held_packets_meet_the_records_that_came_meanwhile(bench: HoldBench) -> None:
    _holding(bench)
    bench.offer("a", BACK, WEB.mirrored(), range(4))
    expect(bench.emerged(), [], "the replies on a held path")
    bench.part.migrate(TOKEN, ONE.name, "a", [FlowRecord(WEB, WEB.flow_hash(), 1, {"opened": "forward"})])
    bench.part.configure(TOKEN, "a", _config(None))
    expect(bench.emerged(), list(range(4)), "the replies of a flow whose record came while they waited")


@check
def a_hold_runs_out(bench: HoldBench) -> None:
    brief = Hold((NEW,), 0.2)
    _holding(bench, brief)
    bench.offer("a", NEW, WEB, range(8))
    numbers, deadline = bench.emerged(), time.monotonic() + PATIENCE
    while len(numbers) < 8 and time.monotonic() < deadline:
        time.sleep(0.02)
        numbers += bench.emerged()
    bench.offer("a", NEW, WEB, range(8, 10))
    expect(numbers + bench.emerged(), list(range(10)), "the packets of a hold that nobody ends")
    expect(bench.part.get_state(["a"]).chains["a"], _config(brief), "the read-back of a hold that has run out")


@check
def held_packets_go_with_their_chain(bench: HoldBench) -> None:
    _holding(bench)
    bench.offer("a", NEW, WEB, range(4))
    bench.emerged()
    bench.part.configure(TOKEN, "a", None)
    expect(bench.emerged(), [], "the held packets of a chain that has gone")
    bench.part.configure(TOKEN, "b", _config(LONG))
    bench.offer("b", NEW, WEB, range(4, 6))
    expect(bench.emerged(), [], "the packets of the next hold")
    bench.part.configure(TOKEN, "b", _config(None))
    expect(bench.emerged(), [4, 5], "the packets of the next chain to have the path")
    expect(bench.part.passage("b")[1:3], (2, 0), "the packets that the latest hold held, and dropped")


@check
def shows_whether_a_path_is_still(bench: HoldBench) -> None:
    def passed_after(path: int) -> int:
        bench.offer("a", path, WEB, range(1))
        bench.emerged()
        return bench.part.passage("a").passed[OLD]

    _holding(bench)
    first = passed_after(OLD)
    expect(passed_after(NEW), first, "a path's count after another's packet is held")
    expect(passed_after(OLD) > first, True, "a path's count has risen with its packet")
    expect(dict(bench.part.passage("absent").passed), {}, "the paths of a chain that it does not have")
