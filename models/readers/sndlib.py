"""SNDlib's two formats (Orlowski, Pioro, Tomaszewski and Wessaely, "SNDlib 1.0")."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.fields import checked_name
from nfweave.models.readers.files import read_text
from nfweave.models.readers.source import Demand, Quantity, Source, SourceLink, coordinates

_TOKEN = re.compile(r"[()]|[^\s()]+")
_SECTIONS = ("META", "NODES", "LINKS", "DEMANDS", "ADMISSIBLE_PATHS")


class _Builder:
    """What the two formats share: the same records, with the same checks."""

    def __init__(self, path: Path) -> None:
        self.source = Source(str(path))
        self.unit: str | None = None

    def node(self, name: str, *place: str | None) -> None:
        if name in self.source.sites:
            raise BadValueError(f"the node '{name}' is listed twice", "keep one of them")
        self.source.sites[checked_name(name)] = coordinates(*place) if any(place) else None

    def link(self, name: str | None, a: str, b: str, installed: str | None, line: int | None = None) -> None:
        # SNDlib writes 0 for a link whose capacity is still to be bought, and counts in Mbit/s.
        given = installed and not re.fullmatch(r"0*\.?0*", installed.strip())
        capacity = Quantity(installed, self.unit or "Mbps") if given else None
        self.source.add_link(SourceLink((self._known(a), self._known(b)), name, capacity, line=line))

    def demand(self, a: str, b: str, rate: str, line: int | None = None) -> None:
        self.source.demands.append(Demand(self._known(a), self._known(b), Quantity(rate, self.unit), line))

    def _known(self, name: str) -> str:
        if self.source.sites and name not in self.source.sites:
            raise BadValueError(f"unknown node {shorten(name)}", suggest(name, self.source.sites))
        return name


def from_xml(path: Path, root: Element) -> Source:
    def text(element: Element, tag: str) -> str:
        if not (value := (element.findtext(f"{{*}}{tag}") or "").strip()):
            raise BadValueError(f"{shorten(element.get('id'))} has no <{tag}>", "add it")
        return value

    builder = _Builder(path)
    builder.unit = (root.findtext("{*}meta/{*}unit") or "").strip() or None
    builder.source.measured = (root.findtext("{*}meta/{*}time") or "").strip() or None
    try:
        for node in root.iterfind(".//{*}nodes/{*}node"):
            builder.node(node.get("id", ""), *(node.findtext(f"{{*}}coordinates/{{*}}{axis}") for axis in "xy"))
        for link in root.iterfind(".//{*}links/{*}link"):
            installed = link.findtext("{*}preInstalledModule/{*}capacity")
            builder.link(link.get("id"), text(link, "source"), text(link, "target"), installed)
        for demand in root.iterfind(".//{*}demands/{*}demand"):
            builder.demand(text(demand, "source"), text(demand, "target"), text(demand, "demandValue"))
    except BadValueError as error:
        builder.source.fail(error.cause, error.fix)
    builder.source.settle_coordinates()
    if root.find(".//{*}nodes[@coordinatesType='pixel']") is not None:
        builder.source.geographic = False
    return builder.source


def read_native(path: Path) -> Source:
    builder = _Builder(path)
    for section, number, tokens in _records(read_text(path), builder.source):
        try:
            match section, tokens:
                case "META", ["unit", "=", unit]:
                    builder.unit = unit
                case "META", ["time", "=", time]:
                    builder.source.measured = time
                case "NODES", [name]:
                    builder.node(name)
                case "NODES", [name, "(", x, y, ")", *_]:
                    builder.node(name, x.rstrip(","), y)
                case "LINKS", [name, "(", a, b, ")", *rest]:
                    builder.link(name, a, b, rest[0] if rest else None, number)
                case "DEMANDS", [_, "(", a, b, ")", _, rate, *_]:
                    builder.demand(a, b, rate, number)
                case "NODES" | "LINKS" | "DEMANDS", _:
                    raise BadValueError(f"this is not an entry of {section}", "check its fields and brackets")
        except BadValueError as error:
            builder.source.fail(error.cause, error.fix, number)
    builder.source.settle_coordinates()
    return builder.source


def _records(text: str, source: Source) -> Iterator[tuple[str, int, list[str]]]:
    """Each line within a section: the section's name, the line's number and its tokens."""
    section, depth, opened = "", 0, 0
    for number, line in enumerate(text.splitlines(), 1):
        tokens = _TOKEN.findall(line.partition("#")[0])
        if not tokens or (depth == 0 and tokens[0].startswith("?")):
            continue
        if depth == 0:
            section, opened = tokens[0].upper(), number
            if section not in _SECTIONS or tokens[1:] not in (["("], ["(", ")"]):
                fix = "in SNDlib's native format a section opens like NODES ( on a line of its own"
                source.fail(f"{shorten(line.strip())} opens no section", fix, number)
        elif tokens != [")"]:
            yield section, number, tokens
        depth += tokens.count("(") - tokens.count(")")
    if depth:
        source.fail(f"{section} is never closed", "the file may be cut short; a section ends with )", opened)
