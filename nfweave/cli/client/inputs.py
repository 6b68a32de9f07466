"""Request bodies, from files and options. The service checks them, and its faults are traced back to their lines."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nfweave.models.errors import BadValueError, Fault, InputError, shorten

if TYPE_CHECKING:
    from nfweave.models.readers.document import Document

_FILE = "YAML or JSON, or - for standard input."
File = Annotated[Path, typer.Argument(metavar="FILE", help=_FILE)]
OptionalFile = Annotated[Path | None, typer.Argument(metavar="[FILE]", help=_FILE)]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A key, over any in the file; a.b is nested. May be repeated."),
]


def body(**keys: Any) -> "Document":
    """Those that were given."""
    from nfweave.models.readers.document import Document

    return Document({key: value for key, value in keys.items() if value is not None})


def read_body(file: Path | None, settings: list[str] | None = None) -> "Document":
    from nfweave.models.readers.document import Document, parse_value, read_document

    if file is None:
        if not settings:
            raise InputError(Fault("nothing is given", "name a FILE, or use --set KEY=VALUE"))
        document = body()
    elif file == Path("-"):
        document = Document(parse_value(sys.stdin.buffer.read().decode("utf-8-sig", "replace"), "standard input"))
    else:
        document = read_document(file)
    if not isinstance(document.data, dict):
        document.fail((), "it must hold one entry", "write keys with values, like name: web")
    for setting in settings or ():
        keys, _, value = setting.partition("=")
        if not (keys and value):
            raise InputError(Fault(f"--set {shorten(setting)} is not KEY=VALUE", "write it like rate=2Gbps"))
        node, (*outer, last) = document.data, keys.split(".")
        for key in outer:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node[last] = parse_value(value, f"--set {keys}")
    return document


def located(document: "Document | None", detail: str, fix: str | None) -> Fault:
    """`detail` may start with the keys that lead to the fault, as in config.firewall.rules[2]."""
    if not (document and document.path):
        return Fault(detail, fix)
    keys = re.findall(r"\[(\d+)\]|([^.\[]+)", detail.partition(": ")[0])
    return Fault(detail, fix, str(document.path), document.line([name or int(index) for index, name in keys]))


def seconds(text: str, option: str) -> float:
    from nfweave.models.units import SECOND, SPAN

    try:
        return SPAN.parse(text) / SECOND
    except BadValueError as error:
        raise InputError(Fault(f"{option}: {error.cause}", error.fix)) from None
