"""The built-in functions and devices, each figure with its source."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from nfweave.models.devices import DeviceType, Function
from nfweave.models.templates import template


@dataclass(frozen=True)
class Figure:
    subject: str
    """A function's name, or `device`."""
    kind: str
    key: str
    value: Any
    source: str


@dataclass(frozen=True)
class Catalogue:
    devices: dict[str, DeviceType]
    """By kind."""
    functions: dict[str, Function]
    figures: list[Figure]
    sources: dict[str, str]


@cache
def catalogue() -> Catalogue:
    text = files("nfweave.models").joinpath("catalogue.yaml").read_text("utf-8")
    data = yaml.load(text, yaml.CSafeLoader)
    figures: list[Figure] = []

    def values(subject: str, kind: str, sourced: dict[str, Any]) -> dict[str, Any]:
        figures.extend(Figure(subject, kind, key, value, source) for key, (value, source) in sourced.items())
        return {key: value for key, (value, _) in sourced.items()}

    functions = {
        name: Function(
            description=kinds.pop("description"),
            **dict(template(name)),
            **{kind: values(name, kind, profile) for kind, profile in kinds.items()},
        )
        for name, kinds in data["functions"].items()
    }
    devices = {kind: DeviceType(name=kind, **values("device", kind, entry)) for kind, entry in data["devices"].items()}
    return Catalogue(devices, functions, figures, data["sources"])
