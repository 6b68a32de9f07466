"""Finds and changes keys of a scenario's data by a path, such as `devices.fpga.cost` or `chains.*.max_latency`."""

import re
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.readers.document import Document
from nfweave.models.readers.profiles import Profiles
from nfweave.models.written import entry

Keys = tuple[str | int, ...]

_STEP = re.compile(r"\[([^\]]+)\]|\.([^.\[\]]+)")
_LISTS = ("devices",), ("chains",), ("instances",), ("failure_domains",), ("topology", "links"), ("topology", "sites")
_ONE_OR_MANY = ("demands",), ("workload",), ("timeline", "load"), ("timeline", "events"), ("timeline", "failures")
_INSTEAD: dict[Keys, str] = {
    ("chains",): "for chains that are made from demands, write demands.*.KEY",
    ("topology", "links"): "for a source's links, set topology.link_capacity, topology.link_latency and so on",
}


def steps_of(path: str) -> list[str]:
    dotted = f".{path.strip()}"
    if _STEP.sub("", dotted):
        raise BadValueError(f"{shorten(path)} is not a path", "write it like devices.fpga.cost or chains[0].rate")
    return [(bracketed or plain).strip() for bracketed, plain in _STEP.findall(dotted)]


def with_defaults(document: Document, steps: list[str]) -> dict[str, Any]:
    """With the catalogue's entries written out, where the path leads into them."""
    data: dict[str, Any] = document.data
    if steps[0] == "devices" and len(steps) > 1 and data.get("devices") is None:
        return data | {"devices": list(map(entry, Profiles(document).devices.values()))}
    own = data.get("functions") or {}
    if steps[0] == "functions" and len(steps) > 2 and isinstance(own, dict):
        stock = Profiles(document).stock
        if steps[1] != "*" and steps[1] not in own.keys() | stock.keys():
            raise BadValueError(f"unknown function {shorten(steps[1])}", suggest(steps[1], [*own, *stock]))
        wanted = {name: entry(each) for name, each in stock.items() if steps[1] in (name, "*")}
        return data | {"functions": wanted | own}
    return data


def find(node: Any, steps: list[str], at: Keys = ()) -> Iterator[Keys]:
    """Every place that the path names. Keys that are not there yet count, and entries of lists do not."""
    if not steps:
        yield at
        return
    step, *rest = steps
    if at in _ONE_OR_MANY and isinstance(node, dict) and step in ("*", "0", _name(node)):
        yield from find(node, rest, at)
    elif isinstance(node, list | tuple) or (node is None and at in (*_LISTS, *_ONE_OR_MANY)):
        entries = node or ()
        for index in _entries(entries, step, at):
            yield from find(entries[index], rest, (*at, index))
    elif node is not None and not isinstance(node, dict):
        raise BadValueError(f"{_shown(at)} is one value, so it has no {shorten(step)}", f"end the path at {at[-1]}")
    elif step != "*":
        yield from find((node or {}).get(step), rest, (*at, step))
    elif not node:
        raise BadValueError(f"the scenario has nothing under {_shown(at)}", "name the key")
    else:
        # A function that does not run on some kind of device is not made to.
        for key in (key for key, each in node.items() if at != ("functions",) or not rest or rest[0] in each):
            yield from find(node[key], rest, (*at, key))


def as_written(data: Any, at: Keys) -> Keys:
    """Without the index that validation gives to an entry which stands for a list of one."""
    for start in (start for start in _ONE_OR_MANY if at[: len(start) + 1] == (*start, 0)):
        if isinstance(reduce(getitem, start, data), dict):
            return *start, *at[len(start) + 1 :]
    return at


def _entries(entries: Any, step: str, at: Keys) -> list[int]:
    if not entries:
        raise BadValueError(f"the scenario lists no {_shown(at)}", _INSTEAD.get(at, "check the path"))
    names = list(map(_name, entries))
    if chosen := [index for index, name in enumerate(names) if step in (name, "*")]:
        return chosen
    if step.isdecimal() and len(step) < 9 and int(step) < len(entries):
        return [int(step)]
    fix = suggest(step, ["*", *(name or str(index) for index, name in enumerate(names))])
    raise BadValueError(f"{_shown(at)} has no entry called {shorten(step)}", fix)


def _name(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    if item.get("name") is None and isinstance(item.get("between"), list | tuple):
        return "-".join(map(str, item["between"]))
    return None if item.get("name") is None else str(item["name"])


def _shown(at: Keys) -> str:
    return ".".join(map(str, at))


def changed(node: Any, places: list[Keys], value: Any) -> Any:
    """A copy with `value` at each place. The original, which YAML's aliases may share, stays as it is."""
    if () in places:
        return value
    below: dict[Any, list[Keys]] = {}
    for first, *rest in places:
        below.setdefault(first, []).append(tuple(rest))
    copy: Any = list(node) if isinstance(node, list | tuple) else dict(node or {})
    for key, inner in below.items():
        copy[key] = changed(copy[key] if isinstance(copy, list) else copy.get(key), inner, value)
    return copy
