"""The built-in functions and devices, each figure with its source."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from nfweave.models.abilities import ABLE
from nfweave.models.devices import KINDS, DeviceType, Function, Kind
from nfweave.models.profiles import PAPERS, Measured, ProfileFile
from nfweave.models.synthesis import ASSUMED_MHZ, SHELL, Report, figures_of, needs_of
from nfweave.models.templates import template

CALIBRATED = "calibrated"
"""The source of the server figures, which are `nfweave calibrate`'s own output."""

_Sourced = dict[str, Any]
"""By key: a value and its source."""


@dataclass(frozen=True)
class Figure:
    subject: str
    """A function's name, or `device`."""
    kind: str
    key: str
    value: Any
    source: str
    papers: bool
    """It is for scenarios that ask for the papers' figures."""


@dataclass(frozen=True)
class Stock:
    devices: dict[str, DeviceType]
    """By kind."""
    functions: dict[str, Function]


@dataclass(frozen=True)
class Catalogue(Stock):
    papers: Stock
    figures: list[Figure]
    sources: dict[str, str]
    measured: dict[str, Measured]
    """By function: where its server figures come from."""


def _read(name: str) -> Any:
    return yaml.load(files("nfweave.models").joinpath(name).read_text("utf-8"), yaml.CSafeLoader)


def synthesised() -> Report:
    return Report.model_validate(_read("synthesised.yaml"))


@cache
def catalogue() -> Catalogue:
    data, figures = _read("catalogue.yaml"), list[Figure]()
    descriptions = {name: each.pop("description") for name, each in data["functions"].items()}

    def stock(sourced: dict[str, Any], *, papers: bool) -> Stock:
        def values(subject: str, kind: str, given: _Sourced) -> dict[str, Any]:
            figures.extend(Figure(subject, kind, key, value, source, papers) for key, (value, source) in given.items())
            return {key: value for key, (value, _) in given.items()}

        functions = {
            name: Function(
                description=descriptions[name],
                **dict(template(name)),
                **{kind: values(name, kind, _lacking(kind, kinds[kind])) for kind in KINDS if kind in kinds},
            )
            for name, kinds in sourced["functions"].items()
        }
        devices = {kind: values("device", kind, each) for kind, each in sourced["devices"].items()}
        return Stock({kind: DeviceType(name=kind, **each) for kind, each in devices.items()}, functions)

    measured = ProfileFile.model_validate(_read(f"{CALIBRATED}.yaml"))
    sources = data["sources"] | _add_servers(data, measured) | _add_cores(data) | _add_programs(data)
    own = stock(data, papers=False)
    return Catalogue(own.devices, own.functions, stock(data[PAPERS], papers=True), figures, sources, measured.functions)


def _from(source: str, values: dict[str, Any]) -> _Sourced:
    return {key: (value, source) for key, value in values.items()}


def _lacking(kind: Kind, given: _Sourced) -> _Sourced:
    lacks = [each for each in ("ipv6", "branches") if each not in ABLE[kind]] + given.get("lacks", [[]])[0]
    return given | _from("design", {"lacks": lacks} if lacks else {})


def _add_servers(data: Any, measured: ProfileFile) -> dict[str, str]:
    for name, kinds in data["functions"].items():
        # A function that is new to the catalogue has to be there before it can be measured.
        kinds["server"] = data[PAPERS]["functions"][name]["server"]
        if name in measured.functions:
            written = measured.functions[name].server.model_dump(mode="json", exclude_unset=True)
            kinds["server"] = _from(CALIBRATED, written)
    return {CALIBRATED: measured.provenance}


def _add_cores(data: Any) -> dict[str, str]:
    sources = {}
    for name, found in synthesised().modules.items():
        if name != SHELL and (size := found.size) and (speed := found.speed):
            kinds = data["functions"][name]
            figures = _from("cycles", figures_of(speed)) | _from("synthesised", {"needs": needs_of(size)})
            kinds["fpga"] = figures | kinds["fpga"]
            sources["synthesised"] = (
                f"RTL. What {size.tool} makes of nfweave's core for UltraScale+, at {size.width} bits "
                f"and with {size.depth:,} entries."
            )
            sources["cycles"] = (
                f"RTL. The cycles that nfweave's core and shell take in {speed.tool}, at an assumed {ASSUMED_MHZ} MHz."
            )
    return sources


def _add_programs(data: Any) -> dict[str, str]:
    compiled = _read("p4/compiled.yaml")
    data["devices"]["p4"] = _from("compiled", {"capacity": compiled["capacity"]}) | data["devices"]["p4"]
    for name, profile in compiled["functions"].items():
        data["functions"][name]["p4"] = {
            key: (value, "switch" if key in ("latency", "throughput", "packet_rate", "needs_per_mpps") else "compiled")
            for key, value in profile.items()
        }
    return dict(compiled["sources"])
