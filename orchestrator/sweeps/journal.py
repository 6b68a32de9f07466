"""The runs that have finished, kept in a sweep's folder so that it can resume."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nfweave.models.errors import Fault, InputError
from nfweave.orchestrator.output import prepare_folder
from nfweave.orchestrator.sweeps.messages import Outcome

JOURNAL_NAME = "sweep-journal.sqlite"

# The exclusive lock lasts until the connection closes, or its process dies.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, outcome TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, results TEXT NOT NULL);
COMMIT;
"""


class Journal:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def find(self, key: str) -> Outcome | None:
        found = self._database.execute("SELECT outcome FROM runs WHERE key = ?", (key,)).fetchone()
        return Outcome(**json.loads(found[0]), reused=True) if found else None

    def keep(self, key: str, outcome: Outcome) -> None:
        text = json.dumps({"value": outcome.value, "seconds": outcome.seconds, "versions": outcome.versions})
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", (key, text))

    def replace_files(self, names: Collection[str], results: str) -> list[str]:
        """Note that these files show `results`. Returns the files that were written earlier to show others."""
        with self._database as database:
            database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?)", [(name, results) for name in names])
            stale = database.execute("SELECT name FROM files WHERE results != ?", (results,)).fetchall()
            database.execute("DELETE FROM files WHERE results != ?", (results,))
        return [Path(name).name for (name,) in stale]


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """While it is open, no other sweep can use the folder."""
    prepare_folder(folder)
    path = folder / JOURNAL_NAME
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            database.executescript(_SETUP)
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            fault = Fault("another sweep is using this folder", "wait for it, or name another folder", str(folder))
        elif isinstance(error, sqlite3.OperationalError):
            fault = Fault(f"cannot be written: {error}", "check the disk's space and your rights", str(path))
        else:
            fault = Fault(f"cannot be read: {error}", "delete it, and every run will be done again", str(path))
        raise InputError(fault) from None
