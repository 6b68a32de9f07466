"""The published JSON Schemas."""

import json
from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema

from nfweave.models.plan import Plan
from nfweave.models.scenario import ScenarioFile


class AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        # A default is held in base units, which is not how it is written.
        described = super().default_schema(schema)
        if not isinstance(described.get("default"), str | bool):
            described.pop("default", None)
        return described


def json_schema(document: Literal["scenario", "plan"]) -> str:
    schema = (ScenarioFile if document == "scenario" else Plan).model_json_schema(schema_generator=AsWritten)
    return json.dumps({"$schema": AsWritten.schema_dialect, **schema, "title": f"nfweave {document}"}, indent=1) + "\n"
