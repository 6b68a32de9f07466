"""Operations that move running chains: drains, and the moves of a previewed plan. Each call takes one step."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from sqlalchemy import Row, select

from nfweave.dashboards.formats import counted, some
from nfweave.models.service.records import ChainRecord, Placement
from nfweave.orchestrator.service import operations, relocating
from nfweave.orchestrator.service.healing import rehouse
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.placing import Placer, moved_to
from nfweave.orchestrator.store import tables

_MOVES_AT_ONCE = 200
"""Requests wait while the books are locked."""
_TRIES = 2

Target = Callable[[ChainRecord], Placement | None]


class Mover:
    def __init__(self) -> None:
        self._tries: dict[str, dict[str, int]] = {}
        """By operation and chain. A move that the devices refuse is not tried for ever."""

    def step(self, session: Session, operation: Row[Any]) -> None:
        {"drain": self._drain, "apply": self._apply, "move": relocating.follow}[operation.kind](session, operation)

    def _drain(self, session: Session, operation: Row[Any]) -> None:
        books, part = session.books, operation.target
        if books.part(part).use not in ("draining", "drained", "removed"):
            return self._finish(session, operation, None, "The drain was called off.")
        if any(f"device:{host}" == part for host in books.network.fixed.values()) and rehouse(session):
            return None
        users = books.users_of(part)
        if self._moved(session, operation, users, lambda record: Placer.again(books, record).anywhere()):
            return None
        left = [each.name for each in users] + [
            n for n, host in books.network.fixed.items() if f"device:{host}" == part
        ]
        if not left and books.parts[part].use == "draining":
            session.set_part(part, use="drained")
        result = {"moved": len(self._tries[operation.id].keys() - {each.id for each in users}), "left": left}
        error = (
            f"Could not be moved: {some(left, 10)}. They keep running, and nothing new goes there." if left else None
        )
        return self._finish(session, operation, result, error)

    def _apply(self, session: Session, operation: Row[Any]) -> None:
        books, columns = session.books, tables.operations.c
        request = session.connection.scalar(select(columns.request).where(columns.id == operation.target)) or {}
        moves = {name: Placement.model_validate(each) for name, each in request.get("moves", {}).items()}

        def target(record: ChainRecord) -> Placement | None:
            placed, move = record.reserved.placed, moves[record.id]
            present = all(map(books.names.described, move.hosts.values())) and all(
                link in books.scenario.network.links for walk in move.entry.walks for link in walk.links
            )
            if not (placed and present and placed.serial == move.serial):
                return None
            return Placer.again(books, record).on(books.choices(books.chains[record.id], move))

        records = [books.records[name] for name in moves if name in books.records]
        if self._moved(session, operation, records, target):
            return
        done = sum(_stops(each.reserved.placed) == _stops(moves[each.id]) for each in records)
        why = "they have changed, or there is no room to move them without a break"
        stayed = f"{counted(len(records) - done, 'chain')} stayed: {why}."
        self._finish(
            session, operation, {"moved": done, "stayed": len(records) - done}, stayed if done < len(records) else None
        )

    def _moved(self, session: Session, operation: Row[Any], records: list[ChainRecord], target: Target) -> bool:
        """Whether anything is under way. A chain that has no room yet may have once others have moved."""
        tries = self._tries.setdefault(operation.id, {})

        def moves() -> Iterator[tuple[ChainRecord, Placement]]:
            ready = (
                each for each in records if not each.due and tries.get(each.id, 0) < _TRIES and each.reserved.placed
            )
            return ((each, placement) for each in ready if (placement := target(each)))

        started = 0
        for record, placement in islice(moves(), _MOVES_AT_ONCE):
            session.put(moved_to(record, placement), session.books.chains[record.id])
            tries[record.id], started = tries.get(record.id, 0) + 1, started + 1
        return bool(started) or any(each.due for each in records)

    def _finish(self, session: Session, operation: Row[Any], result: Any, error: str | None) -> None:
        self._tries.pop(operation.id, None)
        operations.finish(session, operation, result, error)


def _stops(placement: Placement | None) -> set[tuple[str, ...]]:
    return {(*route.instances, *route.links) for route in (placement.entry.routes if placement else ())}
