"""From what one switch does for one chain to flows, groups and meters. Nothing here talks to a switch."""

from collections.abc import Iterator, Sequence
from math import ceil

from nfweave.models.holdings import Bucket, Classifier, Fence, Meter, Rule, Steering
from nfweave.models.rules import Match
from nfweave.models.switching import FRAME_HEADER, hash_masks
from nfweave.southbound.openflow.entries import (
    ETHERNET,
    NSH,
    Action,
    Encap,
    Flow,
    Group,
    Is,
    MeterEntry,
    Move,
    Output,
    Program,
    Set,
    ToGroup,
)
from nfweave.southbound.openflow.matches import asking_for, family, masked, terms_of, within
from nfweave.southbound.openflow.pipeline import (
    CARRY,
    FENCED,
    HASH,
    NSH_TYPE,
    OUTER_DST,
    OUTER_SRC,
    OWNER,
    SLOTS,
    Edge,
    Ports,
    Table,
    meters_of,
    service_index,
)

METER_SECONDS = 0.05
METER_PACKETS = 16
"""A meter's least depth. Switches refill them in steps, and TCP gets little through one that is shallower."""

_LARGEST = (1 << 32) - 1


def chain_program(steering: Steering, ports: Ports, slot: int) -> Program:
    """`slot` is one of SLOTS that no other chain has on this switch. It is not used if there is no classifier."""
    groups: dict[int, Group] = {}
    flows = [_transit(path, rule, ports, groups) for path, rules in steering.paths.items() for rule in rules]
    fenced = ((path, rule.fence) for path, rules in steering.paths.items() for rule in rules if rule.fence)
    flows += [flow for path, fence in fenced for flow in _fence(path, fence, ports.hosts)]
    ends = _ends(steering.classifiers, ports.hosts, slot) if steering.classifiers and ports.hosts else Program()
    return ends._replace(flows=(*flows, *ends.flows), groups=tuple(groups.values()))


def failover_group(usual: int, other: int) -> Group:
    """The detour's position goes by register, so that every path between these two ports can use one group."""
    return Group(usual << 16 | other, ((usual, (Output(usual),)), (other, (Move(CARRY, "nsh_si", 8), Output(other)))))


def _transit(path: int, rule: Rule, ports: Ports, groups: dict[int, Group]) -> Flow:
    match = Is("eth_type", NSH_TYPE), Is("nsh_spi", path), Is("nsh_si", service_index(rule.position))
    if rule.action == "deliver":
        return Flow(Table.PATH, 100, match, (Set("metadata", FENCED | path),) if rule.fence else (), Table.EXIT)
    if rule.action == "device":
        return Flow(Table.PATH, 100, match, (Output(port),) if (port := ports.devices.get(rule.target)) else ())
    choices = [(rule.target, rule.onward), *([rule.detour] if rule.detour else [])]
    ways = [(ports.links[link], service_index(onward)) for link, onward in choices if link in ports.links]
    if not ways:
        return Flow(Table.PATH, 100, match)
    usual, index = ways[0]
    actions: tuple[Action, ...] = (Output(usual),)
    if len(ways) == 2:
        other, aside = ways[1]
        group = failover_group(usual, other)
        groups[group.id] = group
        actions = Set(CARRY, aside), ToGroup(group.id)
    return Flow(Table.PATH, 100, match, (Set("nsh_si", index), *actions))


def _fence(path: int, fence: Fence, edge: Edge | None) -> Iterator[Flow]:
    own = Is("metadata", FENCED | path)
    if edge:
        for prefix in fence.prefixes:
            match = own, family(prefix.version), *within(f"ipv{prefix.version}_{fence.field}", prefix)
            yield Flow(Table.DELIVER, 200, match, edge.delivery)
    yield Flow(Table.DELIVER, 150, (own,))


def _ends(classifiers: Sequence[Classifier], edge: Edge, slot: int) -> Program:
    if slot not in SLOTS:
        raise ValueError(f"{slot} is not a slot")
    flows: dict[tuple[int, int, tuple[Is, ...]], Flow] = {}
    meters: dict[bool, tuple[MeterEntry, MeterEntry]] = {}
    tags: dict[tuple[bool, tuple[Bucket, ...]], int] = {}
    # Where a chain's ends are one site, an error's destination cannot tell its direction.
    errors_reverse = any(each.reverse for each in classifiers)
    for each in classifiers:
        if each.reverse not in meters:
            meters[each.reverse] = _meters(each.meter, meters_of(slot)[2 * each.reverse], edge.mtu)
        bits, packets = meters[each.reverse]
        tag = tags.setdefault((each.reverse, each.buckets), slot << 16 | len(tags))
        made = [*_classify(each, slot, tag, bits.id), *_encapsulate(each.buckets, slot, tag, packets.id)]
        if each.errors and each.reverse == errors_reverse:
            made += _errors(each.match, slot, tag, bits.id)
        for flow in made:
            flows.setdefault(flow[:3], flow)
    own = (each.match.dst for each in classifiers if each.answers)
    shared = dict.fromkeys(asking_for(each) for each in own if each and (each.version == 4 or edge.answers_ipv6))
    return Program(tuple(flows.values()), (), tuple(m for pair in meters.values() for m in pair), tuple(shared))


def _meters(meter: Meter, first: int, mtu: int) -> tuple[MeterEntry, MeterEntry]:
    def fitted(amount: float) -> int:
        return min(max(ceil(amount), 1), _LARGEST)

    least = max(meter.burst, METER_PACKETS)
    bits = max(least * (mtu + FRAME_HEADER) * 8, meter.bps * METER_SECONDS)
    return (
        MeterEntry(first, "kbps", fitted(meter.bps / 1000), fitted(bits / 1000)),
        MeterEntry(first + 1, "pktps", fitted(meter.pps), fitted(max(least, meter.pps * METER_SECONDS))),
    )


def _classify(classifier: Classifier, slot: int, tag: int, meter: int) -> Iterator[Flow]:
    # A chain's own two directions can overlap. An address that the chain made up is the surest sign of direction.
    priority = 100 + 2 * classifier.answers + (not classifier.reverse)
    following = Table.PORTS if len(classifier.buckets) > 1 else Table.ENCAP
    for terms in terms_of(classifier.match):
        yield Flow(Table.CLASSIFY, priority, terms, (Set(OWNER, slot), Set("metadata", tag)), following, meter)


def _errors(match: Match, slot: int, tag: int, meter: int) -> Iterator[Flow]:
    """An error may come from any router, and a switch cannot read the packet that it quotes. So it goes by its
    destination alone, but only if that is one chain's: one table finds the last such chain, and one the first.
    """
    for version in match.families:
        to = family(version), *within(f"ipv{version}_dst", match.dst)
        yield Flow(Table.ERROR_LAST, slot, to, (Set(OWNER, slot),), Table.ERROR_FIRST)
        yield Flow(Table.ERROR_FIRST, SLOTS.stop - slot, to, (Set("metadata", tag),), Table.ENCAP, meter)


def _encapsulate(buckets: Sequence[Bucket], slot: int, tag: int, meter: int) -> Iterator[Flow]:
    for bucket in buckets:
        if bucket.path is not None:
            actions = (
                Encap(NSH),
                Set("nsh_spi", bucket.path),
                Encap(ETHERNET),
                Set("eth_src", OUTER_SRC),
                Set("eth_dst", OUTER_DST),
            )
            for value, mask in hash_masks(bucket.low, bucket.high):
                match = Is("metadata", tag), Is(OWNER, slot), *masked(HASH, value, mask)
                yield Flow(Table.ENCAP, 100, match, actions, Table.PATH, meter)
