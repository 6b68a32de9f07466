"""Finds the reader for a network's name or file."""

import warnings
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.readers import graphs, sndlib
from nfweave.models.readers.document import read_document
from nfweave.models.readers.files import read_bytes
from nfweave.models.readers.source import Source

_COLLECTIONS = ("sndlib", "topozoo")


def named_networks() -> list[str]:
    return sorted(
        f"{collection}/{entry.name.removesuffix('.json')}"
        for collection in _COLLECTIONS
        for entry in files("topohub").joinpath("data", collection).iterdir()
        if entry.name.endswith(".json")
    )


def read_network(name: str, path: Path) -> Source:
    """The file at `path` or, if there is none, the network called `name`."""
    if path.is_file() or name.partition("/")[0].lower() not in _COLLECTIONS:
        return read_network_file(path)
    known = {each.lower(): each for each in named_networks()}
    if name.lower() not in known:
        raise BadValueError(f"no network or file is called {shorten(name)}", suggest(name, known.values()))
    return _named(known[name.lower()])


def read_network_file(path: Path) -> Source:
    match path.suffix.lower():
        case ".graphml" | ".xml":
            source = _read_xml(path)
        case ".gml":
            source = graphs.read_gml(path)
        case ".json":
            source = graphs.from_node_link(read_document(path).data, str(path))
        case ".txt" | ".sndlib":
            source = sndlib.read_native(path)
        case _:
            fix = "use sndlib/NAME, topozoo/NAME, a generator, or a .graphml, .gml, .json, .xml or .txt file"
            raise BadValueError(f"{shorten(path.name)} is not a known kind of network", fix)
    if not source.sites and not source.demands:
        source.fail("the file holds no sites", "check that it is a network file, and whole")
    return source


def _read_xml(path: Path) -> Source:
    content = read_bytes(path).lstrip()
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        fix = "check its tags; the file may be cut short"
        Source(str(path)).fail(f"not valid XML: {str(error).partition(':')[0]}", fix, error.position[0])
    except (LookupError, ValueError) as error:
        Source(str(path)).fail(f"not valid XML: {error}", "save the file as UTF-8", 1)
    return graphs.read_graphml(path, content) if root.tag.endswith("graphml") else sndlib.from_xml(path, root)


def _named(name: str) -> Source:
    import topohub

    with warnings.catch_warnings(action="ignore", category=ResourceWarning):  # it leaves its file to be collected
        source = graphs.from_node_link(topohub.get(name), name)
    if not source.geographic:
        # topohub measures these drawings as if their pixels were degrees.
        source.links = [replace(link, length=None) for link in source.links]
    return source
