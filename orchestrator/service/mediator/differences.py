"""What a change to a chain does, in words."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nfweave.models.holdings import ChainConfig, Classifier, Layout, Steering
from nfweave.models.units import RATE


def describe(old: Layout, new: Layout) -> list[str]:
    steps = []
    for name in {**old.configs, **new.configs}:
        before, after = (each.configs.get(name) or ChainConfig({}, {}) for each in (old, new))
        steps += [f"device {name}: {step}" for step in _on_device(before, after)]
    for site in {**old.steerings, **new.steerings}:
        was, now = (each.steerings.get(site) or Steering({}) for each in (old, new))
        steps += [f"site {site}: {step}" for step in _on_switch(was, now)]
    return steps


def _on_device(old: ChainConfig, new: ChainConfig) -> Iterator[str]:
    if old.damaged and new.roles:
        yield "restore entries that are not as they were written"
    if added := [name for name in new.roles if name not in old.roles]:
        yield f"run {', '.join(added)}"
    if gone := [name for name in old.roles if name not in new.roles]:
        yield f"leave {', '.join(gone)}"
    for name, role in new.roles.items():
        before = old.roles.get(name, role)
        if before.settings != role.settings:
            yield f"change the settings of {name}"
        if before.bps != role.bps:
            yield f"reserve {RATE.write(role.bps)} of {name}, not {RATE.write(before.bps)}"
        if before.flows != role.flows:
            yield f"reserve {role.flows:,} flows of {name}, not {before.flows:,}"
    if not (added or gone) and old[1:-1] != new[1:-1]:
        yield "change the paths through its instances"


class _Claim(NamedTuple):
    way: str
    packets: str


def _claims(classifiers: Iterable[Classifier]) -> dict[_Claim, Classifier]:
    def packets(each: Classifier) -> str:
        terms = each.match.model_dump(mode="json", exclude_none=True)
        return " ".join(f"{field} {value}" for field, value in terms.items()) or "everything"

    return {_Claim("the way back" if each.reverse else "forward", packets(each)): each for each in classifiers}


def _on_switch(old: Steering, new: Steering) -> Iterator[str]:
    if old.damaged and new.paths:
        yield "restore rules that are not as they were installed"
    was, now = _claims(old.classifiers), _claims(new.classifiers)
    for claim, each in now.items():
        if (before := was.get(claim)) is None:
            yield f"take {claim.packets} ({claim.way}), up to {RATE.write(each.meter.bps)}"
        elif before.meter != each.meter:
            yield f"limit {claim.packets} to {RATE.write(each.meter.bps)} and {each.meter.pps:,} packets/s"
        if before and before._replace(meter=each.meter) != each:
            yield f"move {claim.packets} to its new paths"
    yield from (f"stop taking {claim.packets} ({claim.way})" for claim in was if claim not in now)
    for verb, one, other in (("send", new, old), ("stop sending", old, new)):
        rules = (rule for path, each in one.paths.items() for rule in each if rule not in other.paths.get(path, ()))
        ways = {"link": "over {}", "device": "to {}", "deliver": "to the hosts"}
        if targets := dict.fromkeys(ways[rule.action].format(rule.target) for rule in rules):
            yield f"{verb} {'new' if one is new else 'old'} paths {', '.join(targets)}"
