"""The one pipeline that a P4 switch runs, as data. docs/internals/p4-switch.md explains it."""

from nfweave.models.p4.pipeline import entrance, primitives, sizes
from nfweave.models.p4.pipeline.description import Apply, Assign, Control, If, Key, Pipeline, Resubmit, Table, Test

_STAGE = Key("stage", "exact")
_MATCH = (_STAGE, *(Key(name, "ternary", width) for name, width in sizes.COLUMNS.items()))
_DIGEST = ("digest_label", *(f"digest{number}" for number in range(sizes.DIGEST_WORDS)))


def _unless_bypassed(position: int, *then: Control) -> If:
    return If(Test("stage", "<", position + 1 << sizes.TABLE_SHIFT), (Apply(sizes.table_name(position)), *then))


def _slot(first: int) -> tuple[Control, ...]:
    """A packet that passes by one table of actions passes by the slot's later ones too."""
    acting: tuple[Control, ...] = ()
    for position in reversed(range(first + 1, first + sizes.SLOT_TABLES)):
        acting = (_unless_bypassed(position, *acting),)
    return _unless_bypassed(first), *acting


PIPELINE = Pipeline(
    fields=(
        *("arrival_port", "arrival_length", "arrival_time", "stage"),
        *(name for name in sizes.COLUMNS if name != "window"),
        *("route", "outer", "passes", "a", "b", "c", "where", "value"),
        *("hash_algorithm", "hash_value", "hash_bits", "hash_modulus", "hash_result"),
        *("meter_index", "meter_amount", "meter_colour", *_DIGEST),
    ),
    digest=_DIGEST,
    variables=sizes.VARIABLES,
    registers={
        "cells": 2 * sizes.CELLS + sizes.PAGE,
        "pages": sizes.DIRECTORY_SIZES * sizes.DIRECTORY_ROOM,
        "versions": sizes.PLANES,
        "tallies": len(sizes.SWITCH_DROPS) + 2 * sizes.PROGRAMS * len(sizes.PROGRAM_TALLIES),
    },
    meters={"meters": 2 * sizes.METERS + sizes.PAGE},
    actions=entrance.ACTIONS | primitives.ACTIONS,
    tables=entrance.TABLES
    | {
        sizes.table_name(position): Table(
            (_STAGE,) if position % sizes.SLOT_TABLES else _MATCH,
            (*primitives.ACTIONS, "lost"),
            "lost",
            2 * sizes.ENTRIES,
        )
        for position in range(sizes.TABLES)
    },
    entrance=entrance.CONTROL,
    lap=(
        *(step for first in range(0, sizes.TABLES, sizes.SLOT_TABLES) for step in _slot(first)),
        *(Assign("stage", "-", sizes.NEXT_PASS), Assign("passes", "+", 1)),
        If(Test("passes", "<", sizes.PASSES), (Resubmit(),)),
        *entrance.ACTIONS["lost"].body,
    ),
)
