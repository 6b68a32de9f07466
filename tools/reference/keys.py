"""Every key of the files that nfweave reads, from their models."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from nfweave.models.blocks import template_data
from nfweave.models.scenario import ScenarioFile
from nfweave.models.settings import MODELS
from nfweave.models.settings.config import Config
from nfweave.models.studies.changes import Changes, Forecast
from nfweave.models.studies.sweep import SweepFile
from nfweave.models.wiring import Wiring
from tools.reference.markdown import codes, document, line, link, table, with_default

Model = type[BaseModel]
# A model with more keys than this only names those that it shares with an earlier one.
_SHORT = 8
FILES: dict[str, Model] = {
    "scenario": ScenarioFile,
    "changes": Changes,
    "forecast": Forecast,
    "sweep": SweepFile,
    "wiring": Wiring,
}


def _within(annotation: Any) -> Iterator[Any]:
    yield annotation
    for each in get_args(annotation):
        yield from _within(each)


def _models(field: FieldInfo) -> list[Model]:
    found = (each for each in _within(field.annotation) if isinstance(each, type) and not get_origin(each))
    return list(dict.fromkeys(each for each in found if issubclass(each, BaseModel)))


def _fields(model: Model) -> dict[str, FieldInfo]:
    model.model_rebuild()
    fields = dict(model.model_fields)
    if model is Config:  # its other keys are checked against each chain's functions, so they are no fields
        for name, function in template_data()["functions"].items():
            for settings in {MODELS[block] for block in function["blocks"] if block in MODELS}:
                fields.setdefault(name, FieldInfo(annotation=settings, default=None, description="Its settings."))
    return fields


def _default(model: Model, name: str, field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if not isinstance(field.default, str | int | float):
        return ""
    (written,) = model.model_construct().model_dump(mode="json", include={name}).values()
    return codes([written if isinstance(written, str) else json.dumps(written)])


def _bounds(field: FieldInfo) -> Iterator[str]:
    parts = list(_within(field.annotation))
    choices = dict.fromkeys(str(each) for part in parts if get_origin(part) is Literal for each in get_args(part))
    if len(choices) > 1:
        yield f"Values: {codes(choices)}."
    for each in field.metadata:
        if most := getattr(each, "max_length", None):
            yield f"Up to {most:,}."
        # Larger ones only keep the arithmetic safe.
        if 1 < (most := getattr(each, "le", None) or 0) < 10**7:
            yield f"At most {most:,.0f}."


def _headings() -> dict[Model, str]:
    """Each model is described once, under the shortest path that leads to it in the first file that has it."""
    headings: dict[Model, str] = {}
    for file, root in FILES.items():
        found, waiting = {root: file}, [root]
        places: dict[Model, tuple[int, ...]] = {root: ()}
        for model in waiting:
            for place, (name, field) in enumerate(_fields(model).items()):
                models = [each for each in _models(field) if each not in headings and each not in found]
                for each in models:
                    variant = f" ({each.__name__.lower()})" if len(models) > 1 else ""
                    found[each] = f"{found[model].split()[0]}.{field.alias or name}{variant}".removeprefix("scenario.")
                    places[each] = (*places[model], place)
                waiting += models
        headings |= {model: found[model] for model in sorted(found, key=places.__getitem__)}
    return headings


def _owner(model: Model, name: str) -> type:
    return next((each for each in model.__mro__ if name in vars(each).get("__annotations__", ())), model)


def _parts() -> Iterator[str]:
    headings = _headings()
    described: dict[tuple[type, str], str] = {}
    yield f"The files: {', '.join(map(link, FILES))}. [Scenarios](scenarios.md) says how values are written."
    for model, heading in headings.items():
        rows, elsewhere = [], dict[str, list[str]]()
        for name, field in sorted(_fields(model).items(), key=lambda item: not item[1].is_required()):
            key = field.alias or name
            first = described.setdefault((_owner(model, name), name), heading)
            if first != heading and len(model.model_fields) > _SHORT:
                elsewhere.setdefault(first, []).append(key)
                continue
            default, meaning = with_default(field.description, _default(model, name, field))
            below = [link(headings[each]) for each in _models(field)]
            see = [f"See {', '.join(below)}."] if below else []
            rows.append((codes([key]), default, " ".join([meaning, *_bounds(field), *see]).strip()))
        yield f"{'##' if heading in FILES else '###'} {heading}"
        yield line(vars(model).get("__doc__"))
        yield table(("Key", "Default", "Meaning"), rows)
        yield from (f"As in {link(first)}: {codes(keys)}." for first, keys in elsewhere.items())


def page() -> str:
    return document("Keys", "the models in `models/`", _parts())
