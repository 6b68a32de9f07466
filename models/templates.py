"""The built-in blocks, and the catalogue's functions as lists of them."""

from functools import cache

from nfweave.models.blocks import Behaviour, Block, template_data


def built_in_blocks() -> dict[str, Block]:
    return {name: Block.model_validate(name) for name in template_data()["blocks"]}


@cache
def template(name: str) -> Behaviour:
    """The behaviour of a function of the catalogue. Raises KeyError for any other name."""
    return Behaviour.model_validate(template_data()["functions"][name])
