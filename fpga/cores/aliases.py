"""The host's side of the NAT's table of aliases, which leads from a reply to its flow."""

import secrets
from collections import deque
from typing import NamedTuple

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
        came_from: dict[_Place, _Place | None] = dict.fromkeys(choices)
        frontier = deque(choices)
        while frontier and frontier[0] in self._table:
            taken = frontier.popleft()
            onward = [each for each in self._choices[self._table[taken]] if each not in came_from]
            came_from |= dict.fromkeys(onward, taken)
            frontier += onward
        if not frontier:
            return False
        place = frontier[0]
        while earlier := came_from[place]:
            self._write(place, self._table[earlier])
            place = earlier
        self._write(place, alias)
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
