"""YAML or JSON as plain data that remembers its lines.

Every YAML scalar stays text, so a site called NO or 010 is a name. The models turn text into numbers.
"""

import json
import os.path
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import yaml

from nfweave.models.errors import BadValueError, Fault, InputError, shorten
from nfweave.models.readers.files import read_text

MAX_DEPTH = 32
MAX_VALUES = 20_000_000
"""Aliases count as often as they are used."""

KeyPath = Sequence[str | int]
Lines = dict[int, dict[Any, int]]
"""For each list or mapping, by its id, the line of each item."""


class Document:
    """Data from a file, or from Python, in which case its faults give a key path and no line."""

    def __init__(self, data: Any, path: Path | None = None, text: str = "", lines: Lines | None = None) -> None:
        self.data = data
        self.path = path
        self._text = text
        self._lines = lines

    @cached_property
    def _located(self) -> tuple[Any, Lines]:
        if self._lines is not None:
            return self.data, self._lines
        # JSON is read by the faster parser, which keeps no lines.
        with suppress(InputError):
            return _parse_yaml(self._text, "")
        return None, {}

    def line(self, at: KeyPath) -> int | None:
        node, lines = self._located
        line = 1 if self.path else None
        for key in at:
            if key in lines.get(id(node), ()):
                node, line = node[key], lines[id(node)][key]
        return line

    def fault(self, at: KeyPath, cause: str, fix: str | None) -> Fault:
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key[:60]}" for key in at).lstrip(".")
        return Fault(f"{keys}: {cause}" if keys else cause, fix, str(self.path) if self.path else None, self.line(at))

    def fail(self, at: KeyPath, cause: str, fix: str | None) -> NoReturn:
        raise InputError(self.fault(at, cause, fix)) from None

    @contextmanager
    def blaming(self, *at: str | int) -> Iterator[None]:
        """A value that is refused inside is a fault under these keys."""
        try:
            yield
        except BadValueError as error:
            self.fail((*at, *error.at), error.cause, error.fix)

    def beside(self, name: str) -> Path:
        """A file that the document names."""
        expanded = os.path.expanduser(name)  # noqa: PTH111 - pathlib raises if ~name is not a user's home
        return (self.path.parent if self.path else Path()) / expanded


def read_document(path: Path) -> Document:
    text = read_text(path)
    if path.suffix.lower() == ".json":
        return Document(_parse_json(text, str(path)), path, text)
    data, lines = _parse_yaml(text, str(path))
    return Document(data, path, lines=lines)


def document_from(given: str | PathLike[str] | Mapping[str, Any]) -> Document:
    """A file, or the same keys as Python data."""
    return Document(dict(given)) if isinstance(given, Mapping) else read_document(Path(given))


def parse_value(text: str, origin: str) -> Any:
    """YAML from the command line. Faults name `origin`."""
    return _parse_yaml(text, origin)[0]


def _parse_json(text: str, file: str) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            _parse_yaml(text, file)  # raises, with the line
        return result

    try:
        return json.loads(text, object_pairs_hook=mapping)
    except json.JSONDecodeError as error:
        fix = f"check the quotes, commas and brackets near column {error.colno}"
        raise InputError(Fault(f"not valid JSON: {error.msg}", fix, file, error.lineno)) from None
    except (RecursionError, ValueError):
        raise InputError(Fault("a value is too long or too deeply nested", "shorten it", file)) from None


def _parse_yaml(text: str, file: str) -> tuple[Any, Lines]:
    builder = _Builder(file)
    try:
        for event in yaml.parse(text, yaml.CSafeLoader):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = mark.line + 1 if mark else 1
        fix = "check the indentation, brackets and quotes here"
        if "\t" in "".join(text.split("\n")[line - 1 : line]):
            fix = "indent with spaces, not tabs"
        elif error.context_mark and error.context_mark.line + 1 < line:
            fix += f" and from line {error.context_mark.line + 1}"
        raise InputError(Fault(f"not valid YAML: {error.problem}", fix, file, line)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(Fault("the file holds a control character", "save it as UTF-8 text", file, line)) from None
    return builder.root, builder.lines


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not been read yet."""

    node: Any
    line: int
    anchor: str | None
    values_before: int
    key: str | None = None
    merged: list[dict[str, Any]] = field(default_factory=list)


class _Builder:
    """Builds data from parser events. PyYAML's own builder recurses, and lets a repeated key win."""

    def __init__(self, file: str) -> None:
        self.root: Any = None
        self.lines: Lines = {}
        self._file = file
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def take(self, event: Any) -> None:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(event, line)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) == MAX_DEPTH:
                self._fail(line, "the nesting is too deep", f"the limit is {MAX_DEPTH} levels")
            node: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
            self.lines[id(node)] = {}
            self._open.append(_Open(node, line, event.anchor, self._values))
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            for defaults in done.merged:
                for key in defaults:
                    done.node.setdefault(key, defaults[key])
                    self.lines[id(done.node)].setdefault(key, self.lines[id(defaults)][key])
            self._add(done.node, done.line, done.anchor, self._values - done.values_before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._fail(line, f"*{event.anchor} is not defined above", f"mark its value with &{event.anchor}")
            value, size = self._anchors[event.anchor]
            self._values += size
            self._add(value, line, None, size)

    def _scalar(self, event: Any, line: int) -> None:
        parent = self._open[-1] if self._open else None
        plain = event.implicit[0]
        if plain and not event.value and parent and parent.key is not None:
            self._fail(line, f"{shorten(parent.key)} has no value", "give it one, or remove the key")
        null = plain and event.value in ("", "~", "null")
        self._add(None if null else event.value, line, event.anchor, 0)

    def _add(self, value: Any, line: int, anchor: str | None, size: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            self._fail(line, "the file expands to too many values", f"the limit is {MAX_VALUES:,}")
        if anchor:
            self._anchors[anchor] = value, size
        if not self._open:
            if self.root is not None and value is not None:
                self._fail(line, "the file holds a second document", "remove the --- above this line")
            self.root = value if self.root is None else self.root
            return
        parent = self._open[-1]
        lines = self.lines[id(parent.node)]
        if isinstance(parent.node, list):
            lines[len(parent.node)] = line
            parent.node.append(value)
        elif parent.key is None:
            if not isinstance(value, str):
                self._fail(line, "a key must be a name", "check the colons and brackets on this line")
            if value in parent.node:
                self._fail(line, f"the key {shorten(value)} repeats line {lines[value]}", "keep one of them")
            parent.key, lines[value] = value, line
        elif parent.key == "<<":
            parent.merged += value if isinstance(value, list) else [value]
            parent.key = None
            if not all(isinstance(defaults, dict) for defaults in parent.merged):
                self._fail(line, "<< merges only mappings", "give it an alias of a mapping")
        else:
            parent.node[parent.key] = value
            parent.key = None

    def _fail(self, line: int, cause: str, fix: str) -> NoReturn:
        raise InputError(Fault(cause, fix, self._file, line))
