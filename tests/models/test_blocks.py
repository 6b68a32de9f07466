"""Blocks and behaviours as a scenario writes them, and the built-in templates."""

import jsonschema
import pytest
from pydantic import ValidationError

from nfweave.models.blocks import MAX_BLOCKS, Behaviour, Block
from nfweave.models.catalogue import catalogue
from nfweave.models.templates import built_in_blocks, template


def test_a_declared_block_is_read_from_text():
    block = Block.model_validate({"type": "x", "reads": ["ttl", "five_tuple", "src"], "drops": "true", "cost": "2.5"})
    assert block.reads == ("src", "dst", "proto", "ttl", "src_port", "dst_port")
    assert (block.drops, block.cost) == (True, 2.5)


def test_a_built_in_type_fills_in_what_is_left_out():
    assert Block.model_validate({"type": "police", "cost": "7", "drops": None}) == Block.model_validate(
        "police"
    ).model_copy(update={"cost": 7})


def test_what_is_not_declared_is_taken_in_the_safe_way():
    assert not Behaviour().declared
    assert Behaviour(actions={"reads": "src"}).actions.stateful
    assert Block(type="x").configured


@pytest.mark.parametrize(
    ("written", "message", "at"),
    [
        ({"blocks": ["parse", "chek_header"]}, "did you mean 'check_header'", ("blocks", 1)),
        ({"blocks": [{"type": "x", "read": "src"}]}, "did you mean 'reads'", ("blocks", 0, "read")),
        ({"actions": {"writes": ["ttl", "dst_prot"]}}, "did you mean 'dst_port'", ("actions", "writes", 1)),
        ({"blocks": ["check_header", "parse"]}, "put 'parse' earlier", ("blocks", 0)),
        ({"blocks": [{"type": "parse", "direction": "forward"}, "flow_key"]}, "before it on replies", ("blocks", 1)),
        ({"blocks": ["parse"], "actions": {}}, "both blocks and actions", ("actions",)),
        ({"blocks": ["parse"], "labels": "bad"}, "0 blocks that give one", ("labels",)),
        ({"actions": {"direction": "reverse"}, "labels": "bad"}, "go forward", ("labels",)),
        ({"blocks": ["parse"] * (MAX_BLOCKS + 1)}, "at most 32", ("blocks",)),
        ({"blocks": [{"type": "x", "cost": "0"}]}, "greater than 0", ("blocks", 0, "cost")),
    ],
)
def test_a_bad_declaration_is_refused_where_it_stands(written, message, at):
    with pytest.raises(ValidationError, match=message) as caught:
        Behaviour.model_validate(written)
    error = caught.value.errors()[0]
    assert (*error["loc"], *getattr(error.get("ctx", {}).get("error"), "at", ())) == at


def test_the_schema_takes_blocks_by_name_or_in_full():
    schema = Behaviour.model_json_schema()
    jsonschema.validate({"blocks": ["parse", {"type": "x", "reads": "src"}]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"blocks": [{"type": "x", "read": "src"}]}, schema)


def test_every_function_of_the_catalogue_has_a_template_that_survives_being_written():
    for name in catalogue().functions:
        assert template(name).blocks
        assert Behaviour.model_validate_json(template(name).model_dump_json()) == template(name)


def test_built_in_blocks_go_by_their_type():
    assert all(name == block.type for name, block in built_in_blocks().items())
