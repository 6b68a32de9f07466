"""What a run's result depends on, as digests that are the same in every process."""

import hashlib
import io
import pickle
import platform
import re
import sys
import zlib
from importlib import metadata, util
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, Generic, TypeVar, cast

import cloudpickle  # type: ignore[import-untyped,unused-ignore]
from pydantic import BaseModel

from nfweave.models.errors import Fault, InputError

T = TypeVar("T")

_DECIDING = "nfweave.models", "nfweave.solvers", "nfweave.simulator", "nfweave.orchestrator"
_LIBRARIES = "numpy", "numba", "scipy", "ortools", "highspy", "pulp"
_NOT_DIGESTED = {*sys.stdlib_module_names, *_LIBRARIES, "__main__", "nfweave", "networkx", "pandas", "pydantic"}
_CLASS_TICKET = re.compile("[0-9a-f]{32}")


def source_digest(*packages: str) -> str:
    """Of these packages' source files as they now are on disk."""
    digest = hashlib.sha256()
    for package in packages:
        try:
            spec = util.find_spec(package)
        except (ImportError, ValueError):
            continue
        paths = [Path(spec.origin)] if spec and spec.origin and spec.has_location else []
        for folder in (spec and spec.submodule_search_locations) or ():
            paths += sorted(path for path in Path(folder).rglob("*") if path.suffix in (".py", ".yaml"))
        for path in filter(Path.is_file, paths):
            digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


def nfweave_version() -> str:
    """With a digest of the code that decides results, as a checkout changes without a new number."""
    return f"{metadata.version('nfweave')}+{source_digest(*_DECIDING)}"


def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"nfweave": nfweave_version(), "python": platform.python_version(), **libraries}


def fingerprint(thing: object) -> tuple[str, set[str]]:
    """A digest of what pickling would send, and the packages whose code it only names."""
    digest = hashlib.sha256()
    pickler = _Canonical(cast(io.BytesIO, SimpleNamespace(write=digest.update)))
    try:
        pickler.dump(thing)
    except (pickle.PicklingError, TypeError) as error:
        fix = "open files, locks and connections inside the run"
        raise InputError(Fault(f"a run cannot be sent to a worker: {error}", fix)) from None
    return digest.hexdigest(), pickler.packages - _NOT_DIGESTED - set(_DECIDING)


class Packed(Generic[T]):
    """Large data that many runs share. It is digested and compressed once."""

    def __init__(self, content: T) -> None:
        self.digest, self.packages = fingerprint(content)
        self._bytes = zlib.compress(cloudpickle.dumps(content), 1)

    def unpack(self) -> T:
        return cast(T, pickle.loads(zlib.decompress(self._bytes)))


class _Canonical(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out what differs between processes: the order of sets, shared strings, and classes' random tickets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.packages: set[str] = set()

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) is str:
            return b"text " + thing.encode(errors="surrogatepass")
        if type(thing) in (set, frozenset):
            return ["set", *sorted(thing, key=repr)]
        if isinstance(thing, Packed):
            self.packages |= thing.packages
            return ["packed", thing.digest]
        return None

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, BaseModel):
            return type(thing), (list(thing), thing.__pydantic_private__)
        reduced = super().reducer_override(thing)
        if reduced is NotImplemented and isinstance(thing, type | FunctionType | ModuleType):
            parts = (thing.__name__ if isinstance(thing, ModuleType) else thing.__module__).split(".")
            self.packages.add(".".join(parts[:2]) if parts[0] == "nfweave" else parts[0])
        elif reduced is not NotImplemented and isinstance(thing, type):
            kept = (each for each in reduced[1] if not (isinstance(each, str) and _CLASS_TICKET.fullmatch(each)))
            return reduced[0], tuple(kept), *reduced[2:]
        return reduced
