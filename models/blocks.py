"""What a function does to packets, as a list of blocks. The service-graph compiler trusts these declarations.

A function's blocks run in the order listed, on replies too. A block sees the packet fields that it reads, the
results of the earlier blocks that it uses, its configuration and its state, and nothing else. It may be shown a
packet that an earlier block drops, unless it uses that block's result or leaves a trace (state, an alert, a label).
"""

from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, Field, GetPydanticSchema, model_validator

from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.fields import Name, OneOrMany, Strict

MAX_BLOCKS = 32

HEADER_FIELDS = (
    *("eth_src", "eth_dst", "vlan"),
    *("src", "dst", "proto", "ttl", "dscp", "fragment", "ip_options", "length", "ip_checksum"),
    *("src_port", "dst_port", "tcp_flags", "tcp_seq", "l4_other", "l4_checksum"),
)
FIELDS = (*HEADER_FIELDS, "payload")
FIELD_GROUPS = {
    "five_tuple": ("src", "dst", "proto", "src_port", "dst_port"),
    "ip_header": ("src", "dst", "proto", "ttl", "dscp", "fragment", "ip_options", "length", "ip_checksum"),
    "header": HEADER_FIELDS,
    "packet": FIELDS,
}
CHECKSUMS = {
    "ip_checksum": frozenset(FIELD_GROUPS["ip_header"]) - {"ip_checksum"},
    "l4_checksum": frozenset((*FIELD_GROUPS["five_tuple"], "length", "tcp_flags", "tcp_seq", "l4_other", "payload")),
}
"""The fields that each checksum covers."""


def _expand(names: tuple[str, ...]) -> tuple[str, ...]:
    for index, name in enumerate(names):
        if name not in FIELDS and name not in FIELD_GROUPS:
            raise BadValueError(f"unknown packet field {shorten(name)}", suggest(name, [*FIELD_GROUPS, *FIELDS]), index)
    named = {field for name in names for field in FIELD_GROUPS.get(name, (name,))}
    return tuple(field for field in FIELDS if field in named)


Names = Annotated[OneOrMany[Name], Field(max_length=64)]
PacketFields = Annotated[Names, AfterValidator(_expand)]


class Access(Strict):
    """What something does to a packet."""

    reads: PacketFields = ()
    """Packet fields, or the groups five_tuple, ip_header, header and packet."""
    writes: PacketFields = ()
    """Fields that it may change. It is taken to adjust the checksums over them; list one that it sets afresh."""
    reshapes: bool = False
    """It adds or removes headers, so every field may move or change. Writing `length` counts as that too."""
    drops: bool = False
    """It may drop a packet."""
    alerts: bool = False
    """It may raise an alert."""
    direction: Literal["both", "forward", "reverse"] = "both"
    """Which packets it runs on. Replies are `reverse`."""


class Actions(Access):
    """What a whole function does, as one block that is never merged."""

    stateful: bool = True
    """It counts or remembers packets."""


class Block(Access):
    """One step of a function."""

    type: Name
    """Blocks of one type run the same code. A built-in type fills in the keys that are left out."""
    uses: Names = ()
    """The types of earlier blocks in the function whose results it needs."""
    state: Names = ()
    """The function's tables and counters that it changes or consults."""
    gives_label: bool = False
    """It chooses among the function's `labels`."""
    config: Annotated[dict[Name, str], Field(max_length=64)] = Field(default_factory=dict)
    """Settings that are the same for every chain."""
    configured: bool = True
    """It also depends on what the chain's `config` says for the function."""
    cost: Annotated[float, Field(gt=0, le=1e9)] = 1
    """Its work for each packet, relative to the function's other blocks."""

    @model_validator(mode="before")
    @classmethod
    def _from_built_in(cls, data: Any) -> Any:
        known = template_data()["blocks"]
        if isinstance(data, str):
            if data not in known:
                raise BadValueError(f"unknown block {shorten(data)}", suggest(data, known))
            data = {"type": data}
        if isinstance(data, dict) and isinstance(name := data.get("type"), str):
            return known.get(name, {}) | {key: value for key, value in data.items() if value is not None}
        return data

    def runs(self, *, reverse: bool) -> bool:
        return self.direction != ("forward" if reverse else "reverse")


_OR_ITS_NAME = GetPydanticSchema(
    get_pydantic_json_schema=lambda schema, handler: {"anyOf": [{"type": "string"}, handler(schema)]}
)
Blocks = Annotated[tuple[Annotated[Block, _OR_ITS_NAME], ...], Field(min_length=1, max_length=MAX_BLOCKS)]


class Behaviour(Strict):
    """What a function does. One that gives neither `blocks` nor `actions` is never merged or run in parallel."""

    blocks: Blocks | None = None
    """Names of built-in blocks, or declared blocks, in the order that they run."""
    actions: Actions | None = None
    """The short form: what the function as a whole reads, writes and drops."""
    labels: Names = ()
    """What it may call a packet, for a chain's branches. A packet gets at most one."""

    @model_validator(mode="after")
    def _blocks_fit_together(self) -> Self:
        if self.labels and self.actions and self.actions.direction == "reverse":
            raise BadValueError("only packets that go forward are labelled", "remove labels or direction", "labels")
        if self.blocks is None:
            return self
        if self.actions is not None:
            raise BadValueError("both blocks and actions are given", "keep one of them", "actions")
        for index, block in enumerate(self.blocks):
            _check_uses(block, self.blocks[:index])
        labellers = sum(block.gives_label and block.runs(reverse=False) for block in self.blocks)
        if self.labels and labellers != 1:
            cause = f"the function has labels, and {labellers} blocks that give one"
            raise BadValueError(cause, "set gives_label: true on exactly one block that runs forward", "labels")
        return self

    @property
    def source(self) -> str | None:
        """Its P4, if it is a program of the user's."""
        return None

    @property
    def declared(self) -> bool:
        return self.blocks is not None or self.actions is not None

    @property
    def does_nothing(self) -> bool:
        """It only looks at each packet, so it needs no FPGA core or P4 program."""
        return [block.type for block in self.blocks or ()] == ["parse"]


def _check_uses(block: Block, before: tuple[Block, ...]) -> None:
    for reverse in (False, True):
        ready = {earlier.type for earlier in before if earlier.runs(reverse=reverse)}
        if block.runs(reverse=reverse) and (missing := [name for name in block.uses if name not in ready]):
            cause = f"'{block.type}' uses '{missing[0]}', which does not run before it{' on replies' * reverse}"
            raise BadValueError(cause, f"put '{missing[0]}' earlier in the list", "blocks", len(before))


@cache
def template_data() -> dict[str, dict[str, Any]]:
    """The built-in `blocks` and `functions`, as they are written."""
    text = files("nfweave.models").joinpath("templates.yaml").read_text("utf-8")
    data: dict[str, dict[str, Any]] = yaml.load(text, yaml.CSafeLoader)
    return data


def is_built_in(block: Block) -> bool:
    return block.type in template_data()["blocks"]
