"""The host's side of the NAT's table of aliases, which leads from a reply to its flow."""

import secrets
from itertools import pairwise
from typing import NamedTuple

from nfweave.fpga.cuckoo import way_to_room
from nfweave.fpga.registers import Registers

_Place = tuple[int, int]
"""A way and a row."""


class Alias(NamedTuple):
    slot: int
    key: int
    """A flow's, once it is translated."""
    address: int
    port: int
    """The flow's inside endpoint."""


class Aliases:
    """Make one while the table is empty, as it draws the secret of the hash."""

    def __init__(self, registers: Registers) -> None:
        self._registers = registers
        self._table: dict[_Place, Alias] = {}
        self._choices: dict[Alias, list[_Place]] = {}
        registers["seed"].write(secrets.randbits(registers["seed"].register.layout.bits))

    def add(self, alias: Alias) -> bool:
        """False if there is no room. An alias that moves is copied before it is overwritten, so no reply misses it."""
        self._registers["locate"].write(slot=alias.slot, key=alias.key)
        choices = list(enumerate(self._registers["rows"].fields().values()))
        way = way_to_room(choices, self._table, lambda place: self._choices[self._table[place]])
        if not way:
            return False
        for place, earlier in pairwise(way):
            self._write(place, self._table[earlier])
        self._write(way[-1], alias)
        self._choices[alias] = choices
        return True

    def remove(self, alias: Alias) -> None:
        for way, row in self._choices.pop(alias, ()):
            if self._table.get((way, row)) == alias:
                self._registers["place"].write(way=way, row=row)
                del self._table[way, row]

    def _write(self, place: _Place, alias: Alias) -> None:
        self._registers["place"].write(way=place[0], row=place[1], used=True, **alias._asdict())
        self._table[place] = alias
