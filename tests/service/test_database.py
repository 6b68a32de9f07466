import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from nfweave import InputError
from nfweave.orchestrator.store.database import Database
from nfweave.orchestrator.store.tables import metadata


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_from_a_later_release_is_left_alone(database):
    with database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(InputError, match="a later nfweave"):
        database.migrate()


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("mysql://me:secret@localhost/db", "SQLite file or PostgreSQL"),
        ("sqlite://", "SQLite file or PostgreSQL"),
        ("postgresql://me:secret@/db?host=/nonexistent&password=secret", "cannot be opened"),
        ("/nonexistent/x.db", "cannot be opened"),
    ],
)
def test_a_bad_address_is_explained_without_its_password(address, words):
    with pytest.raises(InputError, match=words) as caught:
        Database(address).migrate()
    assert "secret" not in str(caught.value)
