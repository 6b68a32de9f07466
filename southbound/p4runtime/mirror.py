"""The driver's copy of what a switch holds, and the writes that change both."""

import logging
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import chain as joined
from itertools import count, filterfalse
from typing import NamedTuple
from uuid import uuid4

from finsy.proto import p4r

from nfweave.models.agents.messages import in_pages
from nfweave.models.bookkeeping import DeviceBooks, Running
from nfweave.models.devices import Profile
from nfweave.models.drivers import DriverError, RefusedError
from nfweave.models.errors import BadValueError, InputError
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.models.p4.allocation import Allocator, Plane, Update, entries
from nfweave.models.p4.changes import Change, Entry, Fill, Meter, Pause
from nfweave.models.p4.runtime import externs
from nfweave.models.p4.runtime.p4info import schema
from nfweave.southbound.p4runtime import notes, planes, updates
from nfweave.southbound.p4runtime.connection import BATCH, Connection
from nfweave.southbound.p4runtime.planes import Hosted, Recipe

log = logging.getLogger(__name__)

TOGETHER = 128
"""A change of up to this many entries needs no new version. Packets wait a few microseconds for its write."""


class Held(NamedTuple):
    """One chain."""

    config: ChainConfig
    recipes: dict[str, Recipe]
    hosted: dict[str, Hosted]
    plane: Plane


class Mirror:
    """It is made by reading the whole switch, and is true while the switch's revision is `revision`.

    Entries that no note accounts for are strays: another's, or what a change that was cut short left.
    """

    def __init__(
        self,
        connection: Connection,
        revision: int,
        books: DeviceBooks,
        profile_of: Callable[[InstanceSpec], Profile | None],
        earlier: Mapping[str, Held],
    ) -> None:
        self._connection, self.books = connection, books
        self.revision: int | None = revision
        self.allocator = Allocator(together=TOGETHER)
        self.boot = ""
        self.chains: dict[str, Held] = {}
        self.damaged: dict[str, list[Change]] = {}
        """For each chain that lacks something, what must be written again."""
        self._numbers: dict[tuple[type, str], int] = {}
        self._entries: updates.Entries = {}
        self._groundwork: list[bytes] = []
        """Updates that enable digests and reset default actions."""
        found = self._read()
        self._serials = count(max((number for number, _ in found), default=0) + 1)
        for number, note in found:
            if isinstance(note, notes.Boot):
                self.boot, self._numbers[notes.Boot, ""] = note.id, number
            elif isinstance(note, InstanceSpec):
                books.instances[note.name] = Running(note, profile_of(note))
                self._numbers[InstanceSpec, note.name] = number
        strays = set(self._entries)
        for number, note in found:
            if isinstance(note, notes.ChainNote) and self._adopt(note, earlier.get(note.name)):
                self._numbers[notes.ChainNote, note.name] = number
                if lacking := self._lacking(entries(self.chains[note.name].plane, note.placement), strays):
                    self.damaged[note.name] = lacking
        strays -= {updates.identity(notes.entry(number)) for number in self._numbers.values()}
        self._untidy = self._lacking(self.allocator.base(), strays)
        self._untidy += [Entry(table, key, None, (), priority) for table, key, priority in strays]
        if strays:
            log.warning("A P4 switch holds %d entries that belong to no chain", len(strays))

    def tidy(self) -> None:
        """Remove the strays, and write what belongs to no chain."""
        self._write(joined(self._groundwork, updates.updates_of(self._entries, self._untidy)))
        self._groundwork, self._untidy = [], []
        if not self.boot:
            self._write([self._noted(notes.Boot, "", boot := notes.Boot(uuid4().hex))])
            self.boot = boot.id

    def deploy(self, running: Running) -> None:
        self._write([self._noted(InstanceSpec, running.spec.name, running.spec)])
        self.books.instances[running.spec.name] = running

    def destruct(self, instance: str) -> None:
        self._write([self._noted(InstanceSpec, instance, None)])
        del self.books.instances[instance]

    def repair(self, chain: str) -> None:
        self._write(updates.updates_of(self._entries, self.damaged.get(chain, ())))
        self.damaged.pop(chain, None)

    def pause(self, pause: Pause) -> None:
        self._write([updates.update(externs.entity(externs.Extern.PAUSE, pause))])

    def renote(self, chain: str, config: ChainConfig) -> None:
        """For a configuration that needs the same entries."""
        held = self.chains[chain]._replace(config=config)
        note = notes.ChainNote(chain, config, held.recipes, self.allocator.placement(chain))
        self._write([self._noted(notes.ChainNote, chain, note)])
        self.books.hold(chain, config)
        self.chains[chain] = held

    def change(self, chain: str, held: Held | None, flipping: AbstractContextManager[object]) -> None:
        """The new version is written beside the old. One write makes it live, and changes the note too.

        Raises BadValueError if it does not fit, before anything is written.
        """
        update: Update = self.allocator.load(chain, held.plane) if held else self.allocator.remove(chain)
        note = held and update.placement and notes.ChainNote(chain, held.config, held.recipes, update.placement)
        live = [*filter(_is_live, joined(update.prepare, update.tidy)), *filter(None, [update.flip]), *update.beside]
        self._write(updates.updates_of(self._entries, joined(update.zero, filterfalse(_is_live, update.prepare))))
        with flipping:
            noted = self._noted(notes.ChainNote, chain, note)
            self._write([*updates.updates_of(self._entries, live), noted], atomic=True)
            self.allocator.commit(update)
            self.books.hold(chain, held and held.config)
            if held:
                self.chains[chain] = held
            else:
                del self.chains[chain]
        self._write(updates.updates_of(self._entries, filterfalse(_is_live, update.tidy)))

    def _read(self) -> list[tuple[int, notes.Note | None]]:
        """Gives the notes, each with its number."""
        digests = p4r.Entity(digest_entry=p4r.DigestEntry(digest_id=schema().p4info.digests[0].preamble.id))
        digests.digest_entry.config.SetInParent()
        defaults = p4r.Entity(table_entry=p4r.TableEntry(is_default_action=True))
        found, enabled = [], None
        for entity in self._connection.read([p4r.Entity(table_entry=p4r.TableEntry()), defaults, digests]):
            message = entity.table_entry
            if entity.HasField("digest_entry"):
                enabled = entity
            elif not message.is_default_action:
                table, key, _ = identity = updates.identity_of(message)
                self._entries[identity] = message.SerializeToString()
                if table == notes.TABLE and key and isinstance(key[0], int):
                    found.append((key[0], notes.decode(message.metadata)))
            elif message.action.action != schema().table(message.table_id).default:
                message.ClearField("action")
                self._groundwork.append(updates.update(entity))
        if enabled != digests:
            self._groundwork.append(updates.update(digests, p4r.Update.MODIFY if enabled else p4r.Update.INSERT))
        return found

    def _adopt(self, note: notes.ChainNote, earlier: Held | None) -> bool:
        """A chain that another version of nfweave compiled otherwise is given up, and the mediator loads it again."""
        try:
            if not note.config.roles.keys() <= self.books.instances.keys():
                raise BadValueError("an instance is missing")
            hosted = planes.hosted_for(note.config, note.recipes, earlier.hosted if earlier else {})
            plane = planes.plane_of(note.config, hosted)
            compiled = {name: guest.compiled.fingerprint for name, guest in plane.guests.items()}
            if compiled != {each.guest: each.program for each in note.placement.lodgings}:
                raise BadValueError("its programs were compiled otherwise")
            self.allocator.adopt(note.name, plane, note.placement)
        except (BadValueError, InputError) as error:
            log.warning("A P4 switch's note of the chain '%s' cannot be used: %s", note.name, error)
            return False
        self.chains[note.name] = Held(note.config, note.recipes, hosted, plane)
        self.books.hold(note.name, note.config)
        return True

    def _lacking(self, wanted: Iterable[Change], strays: set[updates.Identity]) -> list[Change]:
        """Those that the switch does not hold. None of `wanted` is a stray."""
        lacking: list[Change] = []
        others: list[tuple[Change, p4r.Entity]] = []
        for change in wanted:
            if isinstance(change, Entry):
                strays.discard(identity := updates.identity(change))
                if self._entries.get(identity) != schema().encode(change):
                    lacking.append(change)
            else:
                others += ((change, entity) for entity in updates.entities_of(change))
        found = self._connection.read([entity for _, entity in others]) if others else []
        differing = {id(change): change for (change, entity), held in zip(others, found, strict=True) if entity != held}
        return [*lacking, *differing.values()]

    def _noted(self, kind: type, name: str, note: notes.Note | None) -> bytes:
        if note is None:
            return updates.entry_update(self._entries, notes.entry(self._numbers.pop((kind, name)), removed=True))
        number = self._numbers.setdefault((kind, name), next(self._serials))
        return updates.entry_update(self._entries, notes.entry(number), notes.encode(note))

    def _write(self, made: Iterable[bytes], *, atomic: bool = False) -> None:
        """After any failure, the copy is out of date."""
        revision, self.revision = self.revision, None
        if revision is None:
            raise DriverError("an earlier write failed")
        atomicity = p4r.WriteRequest.DATAPLANE_ATOMIC if atomic else p4r.WriteRequest.ROLLBACK_ON_ERROR
        for page in in_pages(filter(None, made), sys.maxsize if atomic else BATCH):
            if errors := self._connection.write(page, atomicity):
                first = min(errors.values(), key=lambda each: each.canonical_code.name == "ABORTED")
                raise RefusedError(f"the switch answered: {first.message}")
            revision += 1
        self.revision = revision


def _is_live(change: Change | Fill) -> bool:
    """Paths and meters have no version, so they change in the write that makes the new one live."""
    return isinstance(change, Meter) or (isinstance(change, Entry) and change.table == "paths")
