"""The P4Info of a pipeline. Its names and ids are those of the source for BMv2."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache

from finsy.proto import p4i

from nfweave.models.p4.pipeline import PIPELINE
from nfweave.models.p4.pipeline.description import Pipeline
from nfweave.models.p4.runtime import externs
from nfweave.models.p4.runtime.schema import Schema

CONTROL = "Hypervisor"
DIGEST = "digest_t"
_WORD = 64


class Prefix(IntEnum):
    ACTION = p4i.P4Ids.ACTION
    TABLE = p4i.P4Ids.TABLE
    HEADER = p4i.P4Ids.CONTROLLER_HEADER
    METER = p4i.P4Ids.METER
    REGISTER = p4i.P4Ids.REGISTER
    DIGEST = p4i.P4Ids.DIGEST


def numbered(names: Iterable[str]) -> dict[str, int]:
    """The low bits of each one's id."""
    return {name: number for number, name in enumerate(names, 1)}


def p4info_of(pipeline: Pipeline) -> p4i.P4Info:
    info = p4i.P4Info(pkg_info=p4i.PkgInfo(name="nfweave", arch="v1model"))
    actions = _preambles(Prefix.ACTION, pipeline.actions)
    for name, preamble in actions.items():
        action = info.actions.add(preamble=preamble)
        for param, number in numbered(pipeline.actions[name].params).items():
            action.params.add(id=number, name=param, bitwidth=_WORD)
    for name, preamble in _preambles(Prefix.TABLE, pipeline.tables).items():
        described = pipeline.tables[name]
        table = info.tables.add(preamble=preamble, size=described.size)
        table.initial_default_action.action_id = actions[described.default].id
        for number, key in enumerate(described.keys, 1):
            table.match_fields.add(id=number, name=key.field, bitwidth=key.width, match_type=key.kind.upper())
        for each in described.actions:
            table.action_refs.add(id=actions[each].id)
    for name, preamble in _preambles(Prefix.REGISTER, pipeline.registers).items():
        info.registers.add(preamble=preamble, size=pipeline.registers[name]).type_spec.bitstring.bit.bitwidth = _WORD
    for name, preamble in _preambles(Prefix.METER, pipeline.meters).items():
        info.meters.add(preamble=preamble, size=pipeline.meters[name]).spec.unit = p4i.MeterSpec.BYTES
    for preamble in _preambles(Prefix.HEADER, ["packet_in", "packet_out"], "").values():
        info.controller_packet_metadata.add(preamble=preamble)
    info.digests.add(preamble=_preambles(Prefix.DIGEST, [DIGEST], "")[DIGEST]).type_spec.struct.name = DIGEST
    for name in pipeline.digest:
        info.type_info.structs[DIGEST].members.add(name=name).type_spec.bitstring.bit.bitwidth = _WORD
    own = info.externs.add(extern_type_id=externs.TYPE_ID, extern_type_name=externs.TYPE_NAME)
    for extern in externs.Extern:
        own.instances.add(preamble=p4i.Preamble(id=extern, name=extern.name.lower(), alias=extern.name.lower()))
    return info


@cache
def schema() -> Schema:
    """Of the hypervisor."""
    return Schema(p4info_of(PIPELINE))


def _preambles(prefix: Prefix, names: Iterable[str], scope: str = f"{CONTROL}.") -> dict[str, p4i.Preamble]:
    return {
        name: p4i.Preamble(id=prefix << 24 | number, name=scope + name, alias=name)
        for name, number in numbered(names).items()
    }
