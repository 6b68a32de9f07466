import gzip
import json
import shutil
import stat
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import delete, func, insert, inspect, select, text, update

from nfweave.models.errors import InputError
from nfweave.orchestrator.store import archive, tables, transfer
from nfweave.orchestrator.store.database import Database
from nfweave.orchestrator.store.transfer import export_state, import_state
from tests.nfweave.test_cli import COMMAND

ODD = 'Zoë\'s "网" \\ \n\r\u2028 😀'
EVENT = {"time": 0.1 + 0.2, "kind": "chain.active", "detail": {"z": [1, None, 1e-7], "a": ODD}}
ROWS = {
    "leases": [{"name": "network", "holder": "a", "token": 7, "expires": 1798896870.123456}],
    "tenants": [{"name": ODD, "prefixes": ["10.0.0.0/8"], "max_rate": 2**62, "created": 1.0}],
    "tokens": [{"id": "t", "digest": "d", "tenant": ODD, "created": 1.0}],
    "chains": [
        {"id": "c", "name": ODD, "state": "active", "spec": {"rate": "1Gbps"}, "reserved": {}, "revision": 1}
        | {"version": 2**40, "created": 1.5, "updated": 2.5}
    ],
    "programs": [{"function": ODD, "declaration": {"p4": {"source": ODD}}, "updated": 1.5, "version": 3}],
    "defences": [
        {"id": "d", "chain_id": "c", "kind": "block", "state": "active", "address": "::1", "cause": ODD}
        | {"created": 1.5, "expires": 2.5, "version": 3}
    ],
    "synapses": [{"export": "o", "number": 0, "flows": "AAAA"}],
    "ports": [{"chain_id": "c", "held": 3, "spare": 2**33, "bound_per_second": 0.5, "refused_per_second": 0.0}],
    "parts": [{"name": "link:a-b", "use": "open", "down": True, "version": 3}],
    "operations": [{"id": "o", "kind": "drain", "state": "pending", "request": None, "created": 1.0}],
    "events": [EVENT] * 2100,
    "audit": [{"time": 1.0, "actor": "t", "action": "chain.create", "outcome": "done"}],
    "spans": [{"chain_id": "c", "start": 1.0, "end": 2.0, "up": False, "sent": 5, "lost": 0, "latencies": {"3": 5}}],
}


def fill(database):
    with database.writing() as connection:
        connection.execute(update(tables.books).values(version=2**40, network={"scenario": {"name": ODD}}))
        for name, rows in ROWS.items():
            connection.execute(insert(tables.metadata.tables[name]), rows)
        connection.execute(delete(tables.events).where(tables.events.c.id > 2050))
    return database


def contents(database):
    """As text, so that 1 is not 1.0 or True, keys keep their order, and a null is not JSON's."""
    with database.reading() as connection:
        return {
            name: repr(connection.execute(select(t, *(c.is_(None) for c in t.c)).order_by(*t.primary_key)).all())
            for name, t in tables.metadata.tables.items()
        }


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    with closing(fill(Database(str(folder / "first.db")).migrate())) as database:
        export_state(database, folder / "state.jsonl")
        return folder / "state.jsonl", contents(database)


@pytest.fixture
def new(tmp_path):
    with closing(Database(str(tmp_path / "new.db"))) as database:
        yield database


def test_sqlite_to_postgresql_and_back_keeps_every_row_and_never_reuses_an_id(exported, postgresql, new, tmp_path):
    file, expected = exported
    assert "[]" not in expected.values(), "a table has no row in this test"
    with closing(Database(postgresql.new_database())) as between:
        assert import_state(between, file)["events"] == 2050
        export_state(between, tmp_path / "back.jsonl.gz")
        import_state(new, tmp_path / "back.jsonl.gz")
        for each in (between, new):
            assert contents(each.migrate()) == expected
            with each.writing() as connection:
                assert connection.scalar(insert(tables.events).values(EVENT).returning(tables.events.c.id)) == 2101
    assert (
        gzip.decompress((tmp_path / "back.jsonl.gz").read_bytes()).split(b"\n")[1:-2]
        == (file.read_bytes().split(b"\n")[1:-2])
    )
    assert {stat.S_IMODE(each.stat().st_mode) for each in (file, tmp_path / "back.jsonl.gz", tmp_path / "new.db")} == {
        0o600
    }


def test_an_export_beside_a_writer_is_of_one_moment(database, tmp_path, new):
    stop, began = threading.Event(), threading.Event()

    def write():
        while not stop.is_set():
            with database.writing() as connection:
                connection.execute(insert(tables.audit), ROWS["audit"])
                connection.execute(insert(tables.events), EVENT)
                connection.execute(update(tables.books).values(version=tables.books.c.version + 1))
            began.set()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        began.wait(10)
        counts = export_state(database, tmp_path / "state.jsonl")
    finally:
        stop.set()
        writer.join()
    import_state(new, tmp_path / "state.jsonl")
    with new.reading() as copy, database.reading() as original:
        version = select(tables.books.c.version)
        assert 0 < counts["audit"] == counts["events"] == copy.scalar(version) < original.scalar(version)


def test_only_an_empty_database_takes_an_import(database, exported):
    with database.writing() as connection:
        connection.execute(insert(tables.tenants), ROWS["tenants"])
    before = contents(database)
    with database.reading() as reader, pytest.raises(InputError, match="not empty: 'tenants' has rows"):  # noqa: PT012
        # A reader's lock must not hold the refusal up.
        reader.execute(select(tables.tenants))
        import_state(database, exported[0])
    assert contents(database) == before
    with database.writing() as connection:
        connection.execute(delete(tables.tenants))
    import_state(database, exported[0])
    assert contents(database) == exported[1]


def test_another_programs_tables_are_neither_exported_nor_imported_beside(database, tmp_path, new):
    with database.writing() as connection:
        connection.execute(text("CREATE TABLE invoices AS SELECT 1 AS amount"))
    export_state(database, tmp_path / "state.jsonl")
    assert import_state(new, tmp_path / "state.jsonl") == {"books": 1}
    with pytest.raises(InputError, match="'invoices' has rows"):
        import_state(database, tmp_path / "state.jsonl")


def without_line(content, number):
    return b"".join(line for n, line in enumerate(content.splitlines(True)) if n != number)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda b: b"", "not an exported state"),
        (lambda b: b"name: metro\n", "not an exported state"),
        (lambda b: b[: len(b) // 2].rstrip(b"]\n"), r"state.jsonl:\d+: this line is damaged or cut short"),
        (lambda b: b[: b.rindex(b'{"sha256"')], "does not end with its checksum"),
        (lambda b: b.replace(b"1Gbps", b"9Gbps"), "checksum does not match"),
        (lambda b: without_line(b, 100), "checksum does not match"),
        (lambda b: without_line(b, 1), "state.jsonl:2: this line is damaged"),
        (lambda b: b + b, "checksum does not match"),
        (lambda b: b.replace(b'"format":1', b'"format":2'), "a later nfweave wrote this file, in format 2"),
        (gzip.compress, "must end in .gz"),
    ],
)
def test_a_damaged_file_changes_nothing(exported, write, new, tmp_path, damage, words):
    with pytest.raises(InputError, match=words):
        import_state(new, write("state.jsonl", damage(exported[0].read_bytes())))
    assert not (tmp_path / "new.db").exists()


def test_a_compressed_file_that_is_cut_short_is_refused(exported, write, new):
    with pytest.raises(InputError, match="damaged or cut short"):
        import_state(new, write("state.jsonl.gz", gzip.compress(exported[0].read_bytes())[:-20]))


def test_a_copy_made_on_windows_is_the_same_state(exported, write, new):
    import_state(new, write("state.jsonl", b"\xef\xbb\xbf" + exported[0].read_bytes().replace(b"\n", b"\r\n")))
    assert contents(new) == exported[1]


@pytest.mark.parametrize(
    ("old", "changed", "words"),
    [
        ('"revision":"', '"revision":"999', "a later nfweave wrote this file"),
        ('"table":"spans"', '"table":"spams"', "its tables are not those of revision"),
        ('["t","d","Zo', '["t","d","No', "(?i)cannot be written.*foreign key"),
    ],
)
def test_a_file_with_a_sound_checksum_and_unsound_contents_changes_nothing(
    exported, database_url, tmp_path, old, changed, words
):
    lines = exported[0].read_text().replace(old, changed).splitlines()[:-1]
    archive.write(tmp_path / "state.jsonl", map(json.loads, lines))
    with closing(Database(database_url)) as database:
        with pytest.raises(InputError, match=words):
            import_state(database, tmp_path / "state.jsonl")
        assert inspect(database.engine).get_table_names() == []


def test_a_later_release_migrates_what_it_imports(exported, database, tmp_path, monkeypatch):
    later = shutil.copytree(Path(transfer.__file__).with_name("migrations"), tmp_path / "migrations")
    head = json.loads(exported[0].read_text().partition("\n")[0])["revision"]
    (later / "versions/later.py").write_text(
        f"from alembic import op\nrevision, down_revision = 'later', '{head}'\n"
        "def upgrade(): op.execute('ALTER TABLE events RENAME TO news')\n"
    )
    monkeypatch.setattr("nfweave.orchestrator.store.database.__file__", str(tmp_path / "database.py"))
    import_state(database, exported[0])
    with database.reading() as connection:
        assert connection.scalar(select(func.count()).select_from(text("news"))) == 2050


def test_a_failed_export_leaves_the_earlier_file_and_no_draft(database, write, tmp_path):
    earlier = write("state.jsonl", "earlier")
    with database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(InputError, match="a later nfweave has written this database"):
        export_state(database, earlier)
    assert (earlier.read_text(), list(tmp_path.glob(".*"))) == ("earlier", [])


@pytest.mark.parametrize(
    ("target", "words"), [("new.db", "the database itself"), (".", "not a file"), ("no/state", "cannot be written")]
)
def test_an_export_goes_only_where_it_does_no_harm(new, tmp_path, target, words):
    with pytest.raises(InputError, match="no such database"):
        export_state(new, tmp_path / "state.jsonl")
    with pytest.raises(InputError, match=words):
        export_state(new.migrate(), tmp_path / target)


def test_the_commands_work_through_a_pipe(exported, new, tmp_path):
    first = exported[0].with_name("first.db")
    out = subprocess.run([COMMAND, "export", "-", "--db", first], capture_output=True, check=True)
    done = subprocess.run(
        [COMMAND, "import", "-"], input=out.stdout, env={"NFWEAVE_DB": str(new)}, capture_output=True, check=True
    )
    assert b"Imported 2,063 rows (chains: 1, tenants: 1)" in done.stderr
    assert contents(new) == exported[1]
