"""A study's solvers, checked here and made fit to travel to a worker that shares no disk."""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nfweave.models.errors import BadValueError, InputError, shorten
from nfweave.models.ranges import typed
from nfweave.models.readers.files import read_bytes
from nfweave.models.readers.sweep import SweepReader
from nfweave.models.studies.sweep import SolverEntry
from nfweave.orchestrator.sweeps.identity import Packed
from nfweave.solvers.plugins.base import Plugin, blaming
from nfweave.solvers.registry import SolverLike, built_in_names, check_online, name_of, plugin_named, solver_named

_DEFAULTS = {"plan": "joint", "timeline": "online"}


@dataclass(frozen=True)
class PortableSolver:
    solver: SolverLike
    """A built-in name, a class or an instance; or, with `files`, the `file.py:Class` among them."""
    options: dict[str, Any] = field(default_factory=dict)
    files: Packed[dict[str, bytes]] | None = None

    @contextmanager
    def opened(self) -> Iterator[SolverLike]:
        """For use in a run."""
        if self.files is None:
            yield self._configured(self.solver)
            return
        folder = Path(os.environ["NFWEAVE_SCRATCH"], self.files.digest[:16])
        if not folder.exists():
            for name, content in self.files.unpack().items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
        try:
            with _importing_from(folder):
                yield self._configured(f"{folder}{os.sep}{self.solver}")
        except InputError as error:
            copy = f"{folder}{os.sep}"
            faults = (replace(each, file=each.file and each.file.removeprefix(copy)) for each in error.faults)
            raise InputError(*faults) from None

    def _configured(self, solver: SolverLike) -> SolverLike:
        if not self.options:
            return solver
        plugin: Any = plugin_named(solver)
        with blaming(name_of(solver), plugin):
            made: Plugin = plugin(**self.options)
        return made


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """What is imported from it is forgotten afterwards, as another plug-in may have a helper of the same name."""
    earlier = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sys.modules.keys() - earlier:
            top = folder / name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__file__", None) or "")
            if file == top.with_suffix(".py") or file.is_relative_to(top):
                del sys.modules[name]


def portable_solvers(reader: SweepReader) -> dict[str, PortableSolver]:
    """By the name that the results give each."""
    document, found = reader.document, {}
    several = isinstance(document.data.get("solvers"), list | tuple)
    for index, entry in enumerate(reader.study.solvers or [SolverEntry(use=_DEFAULTS[reader.study.run])]):
        at = ("solvers", index) if several else ("solvers",)
        try:
            # A plug-in may print as it is imported.
            with redirect_stdout(sys.stderr):
                solver = _portable(entry, reader)
        except BadValueError as error:
            document.fail((*at, *error.at), error.cause, error.fix)
        except InputError as error:
            fault = error.faults[0]
            document.fail(at, f"{fault.file}: {fault.cause}" if fault.file else fault.cause, fault.fix)
        options = ", ".join(f"{key}={value}" for key, value in solver.options.items())
        name = entry.name or name_of(entry.use) + f"({options})" * bool(options)
        if name in found:
            document.fail(at, f"two solvers are called {shorten(name)}", "remove one, or write {use: ..., name: ...}")
        found[name] = solver
    return found


def _portable(entry: SolverEntry, reader: SweepReader) -> PortableSolver:
    use = entry.use
    options = typed(entry.options) if reader.document.path and reader.document.path.suffix != ".json" else entry.options
    home, _, attribute = use.rpartition(":") if isinstance(use, str) else ("", "", "")
    if home.endswith(".py"):
        path = reader.document.beside(home)
        files = _files(path, entry, reader)
        with _importing_from(path.parent.resolve()):
            _check(plugin_named(f"{path}:{attribute}"), options, reader)
        return PortableSolver(f"{path.name}:{attribute}", options, Packed(files))
    if entry.files:
        raise BadValueError("files go only with a file.py:Class solver", "remove them", "files")
    if isinstance(use, str) and use.partition(":")[0] in built_in_names():
        solver_named(use)
        _check(use, options, reader)
        return PortableSolver(use)
    _check(plugin := plugin_named(use), options, reader)
    return PortableSolver(plugin, options)


def _files(source: Path, entry: SolverEntry, reader: SweepReader) -> dict[str, bytes]:
    files = {}
    for name in (source.name, *entry.files):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            fix = "give its path from the plug-in's folder, and keep it inside"
            raise BadValueError(f"{shorten(name)} is not beside the plug-in", fix, "files")
        reader.inputs.add(source.parent / name)
        files[name] = read_bytes(source.parent / name)
    return files


def _check(plugin: SolverLike, options: dict[str, Any], reader: SweepReader) -> None:
    if reader.study.run == "timeline":
        check_online(plugin)
    if isinstance(plugin, type):
        try:
            inspect.signature(plugin).bind(**options)
        except TypeError as error:
            fix = f"it takes {inspect.signature(plugin)}"
            raise BadValueError(f"the options do not fit {plugin.__name__}: {error}", fix, "options") from None
    elif options:
        raise BadValueError("options go only with a plug-in's class", "remove them", "options")
