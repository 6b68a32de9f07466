"""The manual's references that come from the code. `make reference` writes them."""

from pathlib import Path

from nfweave.models.schema import json_schema
from tools.reference import commands, keys, routes

FOLDER = Path(__file__).parents[2] / "docs" / "reference"


def generated() -> dict[Path, str]:
    return {
        FOLDER / "commands.md": commands.page(),
        FOLDER / "keys.md": keys.page(),
        FOLDER / "routes.md": routes.page(),
        FOLDER / "scenario.schema.json": json_schema("scenario"),
        FOLDER / "plan.schema.json": json_schema("plan"),
    }
