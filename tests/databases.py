"""Fixtures that give a test an empty database: SQLite, and a PostgreSQL that the tests start."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

from nfweave.orchestrator.store.database import Database


class PostgreSQL:
    """A server of our own, on a Unix socket."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nfweave-pg-"))
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [Path(shutil.which("initdb"))]
        self._programs = found[-1].parent
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-A", "trust", "-U", "nfweave", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-k {self.folder} -c listen_addresses=''"
        # After a crash it first syncs every earlier test's database, which on a busy disk takes over a minute.
        self._run("pg_ctl", "-w", "-t", "300", "-l", self.folder / "log", "-o", options, "start")

    def crash(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(host=str(self.folder), user="nfweave", dbname="postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://nfweave@/{name}?host={self.folder}"

    def close(self):
        self.crash()
        shutil.rmtree(self.folder)


@pytest.fixture(scope="session")
def postgresql():
    server = PostgreSQL()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'nfweave.db'}"
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def database(database_url):
    database = Database(database_url).migrate()
    yield database
    database.close()
