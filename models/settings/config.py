"""A chain's `config`."""

from typing import Any

from pydantic import ConfigDict, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema

from nfweave.models.blocks import template_data
from nfweave.models.fields import Strict
from nfweave.models.rules import FirewallConfig, NatConfig
from nfweave.models.settings import MODELS, check_mapping


class Config(Strict):
    """Settings by function name. A function takes the keys of its blocks."""

    model_config = ConfigDict(extra="allow")
    # Kept as they are written, since a scenario may give any name a function of its own.
    __pydantic_extra__: dict[str, dict[str, Any]]

    firewall: FirewallConfig | None = None
    """Its rules."""
    nat: NatConfig | None = None
    """Its addresses."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        # The chain checks the names and the rest, against its own functions.
        for name, settings in data.items() if isinstance(data, dict) else ():
            check_mapping(settings, name)
        return data

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        described = handler(schema)
        properties = handler.resolve_ref_schema(described)["properties"]
        for name, function in template_data()["functions"].items():
            models = {MODELS[block] for block in function["blocks"] if block in MODELS}
            if len(models) == 1 and name not in properties:
                model = models.pop()
                model.model_rebuild()
                properties[name] = handler(model.__pydantic_core_schema__)
        return described
