"""A scenario's own P4 programs: each file is read in, and the compiler fills in its profile."""

from dataclasses import replace
from typing import Any

from nfweave.models.errors import InputError
from nfweave.models.readers.document import Document
from nfweave.models.readers.files import read_text
from nfweave.models.settings.config import Config


def with_programs(document: Document, data: dict[str, Any]) -> dict[str, Any]:
    """It works on the scenario as written, since a profile may have no figures but the compiler's."""
    own = data.get("functions")
    changed = {
        name: function | {"p4": _profile(document, name, function)}
        for name, function in (own.items() if isinstance(own, dict) else ())
        if isinstance(function, dict)
        and isinstance(stated := function.get("p4"), dict)
        and any(isinstance(stated.get(key), str) for key in ("program", "source"))
    }
    return data | {"functions": data["functions"] | changed} if changed else data


def _profile(document: Document, name: str, function: dict[str, Any]) -> dict[str, Any]:
    from nfweave.models.p4.profiles import checked, profile_of

    stated, at = {key: value for key, value in function["p4"].items() if value is not None}, ("functions", name, "p4")
    if {"program", "source"} <= stated.keys():
        document.fail(at, "both program and source are given", "keep one of them")
    if name in Config.model_fields:
        document.fail(at, f"the settings of '{name}' are not a program's tables", "give the function another name")
    if function.get("blocks") is not None:
        document.fail(at, "a function has either blocks or a program", "keep one of them, or make two functions")
    path = document.beside(stated.pop("program")) if "program" in stated else None
    source = read_text(path) if path else stated["source"]
    try:
        derived = profile_of(checked(source))
    except InputError as error:
        if path:
            raise InputError(*(replace(each, file=str(path)) for each in error.faults)) from None
        first = error.faults[0]
        document.fail((*at, "source"), f"line {first.line}: {first.cause}" if first.line else first.cause, first.fix)
    # Its speed may be stated, for another switch. What it takes, and what it cannot do, may not.
    more = stated.get("needs", {})
    needs = more | derived["needs"] if isinstance(more, dict) else more
    fixed = {key: derived[key] for key in ("max_chains", "lacks") if key in derived}
    return derived | stated | fixed | {"needs": needs, "source": source}
