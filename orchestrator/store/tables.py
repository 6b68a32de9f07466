"""The tables. A change here needs a migration. Times are Unix seconds."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, MetaData, Table, Text
from sqlalchemy.types import TypeEngine

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_key",
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "uq": "%(table_name)s_one_%(column_0_N_name)s",
        "fk": "%(table_name)s_to_%(referred_table_name)s",
    }
)

_Serial = BigInteger().with_variant(Integer, "sqlite")
_Json = JSON(none_as_null=True)


def _required(name: str, kind: type[TypeEngine[Any]] | TypeEngine[Any], **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


books = Table(
    "books",
    metadata,
    # One row. Every booking raises `version`, which locks it, so bookings take turns across replicas.
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("version", BigInteger),
    _required("epoch", BigInteger),  # rises when `network` changes, and ledgers must be built again
    Column("network", _Json),
    Column("source", _Json),  # the scenario file, as far as it has been taken in
    Column("held_back", _Json),  # the rest of what differs in that file
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    _required("holder", Text),
    _required("token", BigInteger),
    _required("expires", Double),
    Column("protection", _Json),
)

tenants = Table(
    "tenants",
    metadata,
    Column("name", Text, primary_key=True),
    _required("prefixes", _Json),
    Column("max_chains", Integer),
    Column("max_rate", BigInteger),  # bit/s, both directions of all its chains
    _required("created", Double),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    _required("digest", Text, unique=True),
    Column("tenant", Text, ForeignKey("tenants.name")),  # null for an operator
    Column("label", Text),
    _required("created", Double),
    Column("expires", Double),
    Column("revoked", Double),
)

chains = Table(
    "chains",
    metadata,
    Column("id", Text, primary_key=True),  # sorts by time
    Column("tenant", Text),  # null for the operators' own
    _required("name", Text),
    _required("state", Text),  # a deleted chain stays as long as its history does
    _required("spec", _Json),
    _required("revision", Integer),
    Column("applied_revision", Integer),
    Column("error", Text),
    _required("reserved", _Json),
    _required("version", BigInteger, index=True),
    _required("created", Double),
    _required("updated", Double),
    Column("request_key", Text),
    Column("request_digest", Text),
    Index(None, "tenant", "id"),
)
Index(None, chains.c.request_key, postgresql_where=chains.c.request_key.is_not(None))

parts = Table(
    "parts",
    metadata,
    Column("name", Text, primary_key=True),  # device:NAME, link:NAME or site:NAME
    _required("use", Text),  # open, draining, drained or removed
    _required("down", Boolean),
    Column("fault", Text),  # for the simulated driver to show
    _required("version", BigInteger),
)

programs = Table(
    "programs",
    metadata,
    Column("function", Text, primary_key=True),  # TENANT/NAME, or NAME for the operators' own
    Column("tenant", Text),
    Column("declaration", _Json),  # null once it is deleted, until every replica has seen that
    _required("updated", Double),
    _required("version", BigInteger, index=True),
)

defences = Table(
    "defences",
    metadata,
    Column("id", Text, primary_key=True),
    _required("chain_id", Text),
    _required("kind", Text),  # block or limit
    _required("state", Text),
    Column("address", Text),
    Column("direction", Text),
    _required("cause", Text),
    _required("created", Double),
    _required("expires", Double),
    Column("ended", Double, index=True),
    _required("version", BigInteger, index=True),
    Index(None, "chain_id", "id"),
)

synapses = Table(
    "synapses",
    metadata,
    Column("export", Text, primary_key=True),  # its operation
    Column("number", Integer, primary_key=True),
    _required("flows", Text),  # packed rows, in base64
)

ports = Table(
    "ports",
    metadata,
    Column("chain_id", Text, primary_key=True),
    _required("held", BigInteger),
    _required("spare", BigInteger),
    _required("bound_per_second", Double),
    _required("refused_per_second", Double),
)

operations = Table(
    "operations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text),
    _required("kind", Text),
    _required("state", Text, index=True),
    Column("target", Text),
    Column("revision", Integer),  # for a change: the one that it waits for
    Column("request", _Json),
    Column("result", _Json),
    Column("error", Text),
    _required("created", Double),
    Column("finished", Double),
    Index(None, "tenant", "id"),
)

events = Table(
    "events",
    metadata,
    # Written only under the books' lock, so ids become visible in order.
    Column("id", _Serial, primary_key=True),
    _required("time", Double, index=True),
    Column("tenant", Text),  # who may see it, beside operators
    Column("chain_id", Text),
    _required("kind", Text),
    _required("detail", _Json),
    Index(None, "tenant", "id"),
    sqlite_autoincrement=True,
)

audit = Table(
    "audit",
    metadata,
    Column("id", _Serial, primary_key=True),
    _required("time", Double),
    _required("actor", Text),  # a token's id, or a word for who else it was
    Column("tenant", Text),
    _required("action", Text),
    Column("target", Text),
    _required("outcome", Text),
    sqlite_autoincrement=True,
)

spans = Table(
    "spans",
    metadata,
    Column("chain_id", Text, primary_key=True),
    Column("start", Double, primary_key=True),
    _required("end", Double, index=True),
    _required("up", Boolean),
    _required("sent", BigInteger),
    _required("lost", BigInteger),
    _required("latencies", _Json),
)
