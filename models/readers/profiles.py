"""A scenario's `profiles`: the papers' figures, or server figures from files, in place of the catalogue's."""

from pathlib import Path
from typing import Any

from nfweave.models.catalogue import catalogue
from nfweave.models.devices import Function, Profile
from nfweave.models.errors import closest, shorten
from nfweave.models.fields import Strict
from nfweave.models.profiles import PAPERS, Measured, ProfileFile
from nfweave.models.readers.document import Document, read_document
from nfweave.models.readers.validation import validate
from nfweave.models.scenario import ProfileNames
from nfweave.models.written import entry

_SPEED = {"latency", "throughput", "packet_rate"}


class _Named(Strict):
    profiles: ProfileNames = ()


def read_profiles(path: Path) -> ProfileFile:
    document = read_document(path)
    if not isinstance(document.data, dict) or "functions" not in document.data:
        document.fail((), "this is not a file of profiles", "`nfweave calibrate --out FILE` writes one")
    return validate(ProfileFile, document.data, document.fault)


class Profiles:
    """It works on the scenario as written, since a function of its own may have no figures but a file's."""

    def __init__(self, document: Document) -> None:
        self.stock: dict[str, Function] = dict(catalogue().functions)
        """The catalogue's functions, with these figures."""
        self.devices = catalogue().devices
        self.data: dict[str, Any] = document.data
        """The scenario, with these figures wherever its own functions leave one out."""
        self.notes: list[str] = []
        own = document.data.get("functions")
        self._own: dict[str, Any] = own if isinstance(own, dict) else {}
        devices = document.data.get("devices")
        listed = devices if isinstance(devices, list | tuple) else ()
        # Timings are bulky, so only a scenario that simulates workers holds them.
        self._timed = any(isinstance(each, dict) and each.get("workers") for each in listed)
        for name, measured in catalogue().measured.items() if self._timed else ():
            self._restock(name, measured)
        names = validate(_Named, {"profiles": document.data.get("profiles")}, document.fault).profiles
        for index, name in enumerate(names):
            if name == PAPERS:
                self.stock, self.devices = dict(catalogue().papers.functions), catalogue().papers.devices
                continue
            path = document.beside(name)
            if closest(name, [PAPERS], cutoff=0.8) and not path.exists():
                document.fail(("profiles", index), f"there is no file {shorten(name)}", f"did you mean '{PAPERS}'?")
            for function, measured in read_profiles(path).functions.items():
                if (unused := self._take(function, measured)) is not None:
                    self.notes.append(f"The figures for '{function}' in {name} {unused}.")

    def _take(self, name: str, measured: Measured) -> str | None:
        """Says why, if any figure goes unused."""
        own = self._own.get(name)
        if own is None and name not in self.stock:
            return "are not used, as the scenario has no such function"
        if measured.blocks not in (None, _block_types(entry(self.stock[name]) if own is None else own)):
            return "are not used, as they were measured with other blocks"
        if own is None:
            self._restock(name, measured)
            return None
        stated = own.get("server") or {} if isinstance(own, dict) else None
        if not isinstance(stated, dict):
            return None  # validation will refuse it
        stated = {key: value for key, value in stated.items() if value is not None}
        figures = entry(measured.server if _SPEED & stated.keys() else self._profile(measured))
        self.data = self.data | {"functions": self.data["functions"] | {name: own | {"server": figures | stated}}}
        kept = [key for key in figures if key in stated]
        return f"give way to the scenario's own {', '.join(kept)}" if kept else None

    def _restock(self, name: str, measured: Measured) -> None:
        self.stock[name] = self.stock[name].model_copy(update={"server": self._profile(measured)})

    def _profile(self, measured: Measured) -> Profile:
        timed = self._timed and measured.timing
        return measured.server.model_copy(update={"timing": measured.timing}) if timed else measured.server


def _block_types(function: Any) -> tuple[Any, ...]:
    blocks = function.get("blocks") if isinstance(function, dict) else None
    listed = blocks if isinstance(blocks, list | tuple) else ()
    return tuple(block.get("type") if isinstance(block, dict) else block for block in listed)
