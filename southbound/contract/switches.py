"""The contract of a switch."""

from nfweave.models.drivers import RefusedError, Switch
from nfweave.models.flows import HASHES
from nfweave.models.holdings import PATH_IDS, Bucket, Classifier, Meter, Rule, Steering
from nfweave.models.rules import Match
from nfweave.southbound.contract import parts
from nfweave.southbound.contract.benches import TOKEN, Checks, SwitchBench, expect, packet, raising

SWITCH_CHECKS = check = Checks[SwitchBench]()
check(parts.repeats_events_until_acknowledged)

DELIVER = Rule(0, "deliver")


def _classifier(ports: int | str, *buckets: Bucket) -> Classifier:
    return Classifier(Match.model_validate({"proto": "udp", "dst_port": ports}), False, Meter(10**9, 10**6), buckets)


def _steering(path: int, port: int = 443, rule: Rule = DELIVER) -> Steering:
    return Steering({path: (rule,)}, (_classifier(port, Bucket(0, HASHES, path)),))


def _out(link: str) -> Rule:
    return Rule(0, "link", link, 1)


def _running(bench: SwitchBench) -> Switch:
    """Chain `a` is on path 1, and returns packets for port 443 to the hosts."""
    bench.part.steer(TOKEN, "a", _steering(1))
    return bench.part


def _all(switch: Switch) -> dict[str, Steering]:
    return dict(switch.get_state().chains)


def _writes(switch: Switch) -> parts.Writes:
    return {
        "steer": lambda token: switch.steer(token, "b", _steering(2, 25)),
        "a removal": lambda token: switch.steer(token, "a", None),
    }


@check
def refuses_a_replaced_holder(bench: SwitchBench) -> None:
    switch = _running(bench)
    parts.fences(switch, _writes(switch), lambda: _all(switch))


@check
def admits_to_silence(bench: SwitchBench) -> None:
    switch = _running(bench)
    parts.admits_to_silence(bench, _writes(switch), lambda: _all(switch))


@check
def shows_a_reboot(bench: SwitchBench) -> None:
    switch = _running(bench)
    parts.shows_a_reboot(bench, lambda: _all(switch))


@check
def reads_back_what_it_was_given(bench: SwitchBench) -> None:
    switch, given = bench.part, {"a": _steering(PATH_IDS[0]), "b": _steering(PATH_IDS[-1], 25, _out(bench.links[0]))}
    for chain, steering in given.items():
        switch.steer(TOKEN, chain, steering)
    expect(_all(switch), given, "what it holds")
    expect(dict(switch.get_state(["b", "absent"]).chains), {"b": given["b"]}, "a read-back of one chain")
    outputs = [bench.output(packet(port)) for port in (443, 25, 80)]
    expect(outputs, ["hosts", bench.links[0], None], "where the packets of two chains, and of none, go")


@check
def replaces_and_removes_without_a_trace(bench: SwitchBench) -> None:
    switch, free = bench.part, bench.part.get_state().free_entries
    for steering in (_steering(1), _steering(2, 25)):
        for _ in range(2):
            switch.steer(TOKEN, "a", steering)
            expect(_all(switch), {"a": steering}, "what it holds after steer")
    expect(bench.output(packet(443)), None, "where a packet goes that only replaced rules matched")
    switch.steer(TOKEN, "b", _steering(1))
    for chain in "abab":
        switch.steer(TOKEN, chain, None)
    expect((_all(switch), switch.get_state().free_entries), ({}, free), "its rules and room once all are removed")


@check
def refuses_another_chains_path_id(bench: SwitchBench) -> None:
    switch = _running(bench)
    with raising(RefusedError, "another chain's path id"):
        switch.steer(TOKEN, "b", _steering(1, 25))
    expect(_all(switch), {"a": _steering(1)}, "what it holds after the refusal")


@check
def a_full_table_refuses_the_whole_change(bench: SwitchBench) -> None:
    switch = _running(bench)
    bench.limit_table(1)
    larger = _steering(2)._replace(paths=dict.fromkeys((2, 3, 4), (DELIVER,)))
    for chain in "ab":
        with raising(RefusedError, "more rules than fit"):
            switch.steer(TOKEN, chain, larger)
        expect(_all(switch), {"a": _steering(1)}, "what it holds after the refusal")
    switch.steer(TOKEN, "b", Steering({2: (DELIVER,)}))
    expect(switch.get_state().free_entries, 0, "its room once the last entry is taken")


@check
def leaves_foreign_rules_alone(bench: SwitchBench) -> None:
    bench.add_foreign_rule()
    switch = _running(bench)
    expect(list(_all(switch)), ["a"], "the chains that it reports beside a foreign rule")
    switch.steer(TOKEN, "a", None)
    expect(bench.foreign_rules(), 1, "foreign rules after a chain has come and gone")


@check
def reports_its_ports(bench: SwitchBench) -> None:
    for up, down in ((True, set()), (False, {bench.links[0]}), (True, set())):
        bench.set_carrier(bench.links[0], up)
        expect(bench.part.heartbeat(TOKEN).ports_down, down, "the ports that are down")


@check
def takes_a_detour_by_itself(bench: SwitchBench) -> None:
    usual, other = bench.links
    bench.part.steer(TOKEN, "a", _steering(1, rule=_out(usual)._replace(detour=(other, 2))))
    for up, link in ((True, usual), (False, other), (True, usual)):
        bench.set_carrier(usual, up)
        expect(bench.output(packet()), link, "the link that a packet takes")


@check
def splits_by_flow_and_leaves_backups_idle(bench: SwitchBench) -> None:
    paths = {1: (_out(bench.links[0]),), 2: (_out(bench.links[1]),), 3: (DELIVER,)}
    buckets = Bucket(0, HASHES // 2, 1, backup=3), Bucket(HASHES // 2, HASHES, 2)
    bench.part.steer(TOKEN, "a", Steering(paths, (_classifier("1000-1999", *buckets),)))
    first, second = ([bench.output(packet(1000 + n, 40000 + n)) for n in range(32)] for _ in range(2))
    expect(set(first), set(bench.links), "the ways that 32 flows take")
    expect(second, first, "the ways that their next packets take")


@check
def counts_each_chains_packets(bench: SwitchBench) -> None:
    switch = _running(bench)
    switch.steer(TOKEN, "b", _steering(2, 25))
    for _ in range(3):
        bench.output(packet(443))
    switch.steer(TOKEN, "a", _steering(3))
    counted = {chain: (each.packets, each.octets) for chain, each in switch.counters(["a", "b", "absent"]).items()}
    expect(counted, {"a": (3, 300), "b": (0, 0)}, "packets and bytes, across a change of path")


@check
def probes_follow_what_is_installed(bench: SwitchBench) -> None:
    switch = _running(bench)
    switch.steer(TOKEN, "cut", _steering(2, 25, _out(bench.links[0])))
    probes = switch.probe(["a", "cut", "absent"], 3)
    found = {chain: (each.sent, len(each.latencies_us)) for chain, each in probes.items()}
    expect(found, {"a": (3, 3), "cut": (3, 0), "absent": (3, 0)}, "probes sent, and arrived")
    switch.steer(TOKEN, "a", _steering(1)._replace(paths={}))
    expect(len(switch.probe(["a"], 3)["a"].latencies_us), 0, "probes that arrive once the path is gone")
