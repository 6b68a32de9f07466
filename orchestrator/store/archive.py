"""The file that holds an exported state: JSON Lines, which end with a checksum of all the lines before.

A `Header` comes first. Each table is a `Section`, followed by one array for each row.
"""

import gzip
import hashlib
import json
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, Literal, NoReturn

from pydantic import BaseModel

from nfweave.models.errors import Fault, InputError

FORMAT = 1
STREAM = Path("-")
_AGAIN = "use the file just as `nfweave export` wrote it"


class Header(BaseModel):
    nfweave: Literal["state"]
    format: int
    revision: str
    """Of the tables: the last migration that they have had."""
    release: str
    exported: str


class Section(BaseModel):
    table: str
    columns: list[str]
    last_id: int | None
    """The last that the table gave out. Its row may be gone, and the id must still not be used again."""


Entry = Header | Section | list[Any]


def write(path: Path, entries: Iterable[Entry]) -> None:
    digest = hashlib.sha256()
    try:
        with _output(path) as stream:
            for entry in entries:
                line = json.dumps(entry, separators=(",", ":"), default=BaseModel.model_dump).encode()
                digest.update(line)
                stream.write(line + b"\n")
            stream.write(json.dumps({"sha256": digest.hexdigest()}).encode() + b"\n")
            stream.flush()
    except OSError as error:
        fault = Fault(
            f"cannot be written: {error.strerror}", "name a file in a folder that you may write to", str(path)
        )
        raise InputError(fault) from None


@contextmanager
def _output(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """An earlier file stays whole until the new one is on disk. Temporary files are their owner's alone."""
    if path == STREAM:
        yield sys.stdout.buffer
        return
    if path.exists() and not path.is_file():
        raise InputError(Fault("this is not a file", "name a file, or - for standard output", str(path)))
    target = path.resolve()
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".nfweave-", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with ExitStack() as stack:
                yield stack.enter_context(gzip.GzipFile("", "wb", 6, file)) if path.suffix == ".gz" else file
            file.flush()
            os.fsync(file)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


class Archive:
    """A file that can be read more than once."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text = text
        self._name = name

    def fail(self, cause: str, fix: str = _AGAIN, line: int | None = None) -> NoReturn:
        raise InputError(Fault(cause, fix, self._name, line)) from None

    def header(self) -> Header:
        try:
            first = json.loads(next(self._lines(), (0, ""))[1])
            if first["nfweave"] == "state" and first["format"] > FORMAT:
                self.fail(f"a later nfweave wrote this file, in format {first['format']}", "upgrade nfweave")
            return Header.model_validate(first)
        except (ValueError, LookupError, TypeError, RecursionError):
            self.fail("this is not an exported state")

    def body(self) -> Iterator[Section | list[Any]]:
        """Nothing is known to be sound until the last entry has been taken."""
        lines, width = self._lines(), None
        digest = hashlib.sha256(next(lines, (0, ""))[1].encode())
        for number, line in lines:
            try:
                entry = json.loads(line)
                if isinstance(entry, dict) and "sha256" in entry:
                    if entry["sha256"] != digest.hexdigest() or next(lines, None):
                        self.fail("the file has been changed since it was exported: its checksum does not match")
                    return
                if not (isinstance(entry, list) and len(entry) == width):
                    entry = Section.model_validate(entry)
                    width = len(entry.columns)
            except (ValueError, RecursionError):
                self.fail("this line is damaged or cut short", line=number)
            digest.update(line.encode())
            yield entry
        self.fail("the file is cut short: it does not end with its checksum")

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            self._text.seek(0)
            for number, line in enumerate(self._text, 1):
                if content := line.strip():
                    yield number, content
        except UnicodeDecodeError:
            self.fail("the text is not UTF-8", f"{_AGAIN}; a compressed one's name must end in .gz")
        except (OSError, EOFError, zlib.error) as error:
            self.fail(f"the file is damaged or cut short: {error}")


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == STREAM else stack.enter_context(path.open("rb"))
            if not file.seekable():
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(pipe, file)
                file.seek(0)
        except OSError as error:
            raise InputError(Fault(f"cannot be read: {error.strerror}", "check the path", str(path))) from None
        text = TextIOWrapper(gzip.GzipFile(fileobj=file) if path.suffix == ".gz" else file, "utf-8-sig")
        yield Archive(stack.enter_context(text), "standard input" if path == STREAM else str(path))
