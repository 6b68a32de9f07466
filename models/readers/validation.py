"""Pydantic's errors as faults that a person can act on."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from nfweave.models.errors import BadValueError, Fault, InputError, shorten, suggest
from nfweave.models.readers.document import Document, KeyPath

M = TypeVar("M", bound=BaseModel)

Locate = Callable[[KeyPath, str, str | None], Fault]

_MOST_FAULTS = 100
_EXPECTED = {
    "dict": ("keys with values", "write it like {key: value}"),
    "model": ("keys with values", "write it like {key: value}"),
    "tuple": ("a list", "write it like [a, b], or start each item's line with '- '"),
    "list": ("a list", "write it like [a, b]"),
    "string": ("a name", "put it in quotes if it holds punctuation"),
    "int": ("a whole number", "write digits only"),
    "float": ("a number", "write digits only, with a decimal point"),
    "finite": ("a number", "write digits only, with a decimal point"),
}


def validate(model: type[M], data: Any, locate: Locate | None = None) -> M:
    """With no `locate`, a fault gives its keys and no file."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        details = error.errors(include_url=False)
        # A list whose item failed is also reported as too short.
        causes = [each for each in details if each["type"] != "too_short"] or details
        locate = locate or Document(data).fault
        raise InputError(*(locate(*explain(each)) for each in causes[:_MOST_FAULTS])) from None


def explain(error: ErrorDetails) -> tuple[KeyPath, str, str | None]:
    at = tuple(key for key in error["loc"] if key != "[key]")
    kind, value, context = error["type"], error["input"], error.get("ctx", {})
    if isinstance(cause := context.get("error"), BadValueError):
        return (*at, *cause.at), cause.cause, cause.fix
    if kind == "extra_forbidden":
        return at, f"unknown key {shorten(at[-1])}", "remove it"
    if kind == "missing":
        return at[:-1], f"the key '{at[-1]}' is missing", f"add {at[-1]}: ..."
    if kind == "literal_error":
        choices = [word.strip("'") for word in context["expected"].replace(" or ", ", ").split(", ")]
        return at, f"{shorten(value)} is not allowed here", suggest(str(value), dict.fromkeys(choices))
    if kind == "too_long":
        return at, "there are too many items", f"the limit is {context['max_length']:,}"
    if kind == "too_short":
        return at, "there are too few items", f"give at least {context['min_length']}"
    if expected := _EXPECTED.get(kind.split("_")[0]):
        return at, f"expected {expected[0]}, not {shorten(value)}", expected[1]
    return at, f"{shorten(value)} is not allowed here", error["msg"].replace("Input", "it", 1)
