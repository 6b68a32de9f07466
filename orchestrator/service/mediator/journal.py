"""The calls of one change, each with the way to take it back."""

from collections.abc import Callable
from typing import Any, TypeVar

from nfweave.orchestrator.service.mediator.errors import ApplyError, was_refused
from nfweave.orchestrator.service.mediator.members import Member

R = TypeVar("R")
AnyMember = Member[Any, Any]
Undo = Callable[[], object]


class Journal:
    def __init__(self, essential: Callable[[AnyMember], bool]) -> None:
        """`essential` says whether the change fails with a member, rather than leaving it to be repaired."""
        self._essential = essential
        self._undo: list[tuple[AnyMember, Undo]] = []

    def do(
        self, member: AnyMember, action: Callable[[], R], undo: Undo | None = None, *, optional: bool = False
    ) -> R | None:
        # Noted first: a call that timed out may still have taken effect.
        if undo:
            self.on_undo(member, undo)
        if optional or not self._essential(member):
            return member.attempt(action)
        try:
            return action()
        except ApplyError as error:
            if undo and was_refused(error):
                self._undo.pop()
            raise

    def on_undo(self, member: AnyMember, undo: Undo) -> None:
        self._undo.append((member, undo))

    def roll_back(self) -> None:
        while self._undo:
            member, undo = self._undo.pop()
            member.attempt(undo)
