"""Every call of the REST API, from its OpenAPI document."""

from collections.abc import Iterator
from typing import Any
from unittest.mock import Mock

from nfweave.orchestrator.rest.app import create_app
from tools.reference.markdown import codes, document, line, table


def _row(method: str, path: str, call: dict[str, Any]) -> tuple[str, str, str, str]:
    taken = [each["name"] for each in call.get("parameters", ()) if each["in"] != "path"]
    success = ", ".join(status for status in call["responses"] if status.startswith("2"))
    return codes([f"{method.upper()} {path}"]), line(call["description"]), codes(taken), success


def _parts(api: dict[str, Any]) -> Iterator[str]:
    calls = [(method, path, call) for path, methods in api["paths"].items() for method, call in methods.items()]
    yield "A running service describes every body and answer at `/docs` and `/openapi.json`."
    yield api["info"]["description"]
    for tag in api["tags"]:
        yield from (f"## {tag['name']}", tag["description"])
        rows = [_row(*each) for each in calls if tag["name"] in each[2]["tags"]]
        yield table(("Call", "Notes", "Parameters", "Success"), rows)

    parameters = [each for *_, call in calls for each in call.get("parameters", ()) if each["in"] != "path"]
    meanings = {(codes([each["name"]]), each["in"], line(each.get("description"))) for each in parameters}
    yield from ("## Parameters", table(("Name", "In", "Meaning"), sorted(meanings)))

    answers = {(status, line(each["description"])) for *_, call in calls for status, each in call["responses"].items()}
    yield from ("## Errors", table(("Status", "Means"), sorted(each for each in answers if each[0] >= "400")))


def page() -> str:
    # Describing the routes touches neither the database nor the books.
    return document("REST routes", "the OpenAPI document", _parts(create_app(Mock(), Mock()).openapi()))
