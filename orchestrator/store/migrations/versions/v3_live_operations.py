"""What the service decides by itself while chains run."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "defences",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("chain_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=True),
        sa.Column("direction", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.Column("ended", sa.Double(), nullable=True),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("defences_key")),
    )
    op.create_index(op.f("defences_by_chain_id_id"), "defences", ["chain_id", "id"], unique=False)
    op.create_index(op.f("defences_by_ended"), "defences", ["ended"], unique=False)
    op.create_index(op.f("defences_by_version"), "defences", ["version"], unique=False)
    op.create_table(
        "synapses",
        sa.Column("export", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("flows", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("export", "number", name=op.f("synapses_key")),
    )
    op.add_column("leases", sa.Column("protection", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "ports",
        sa.Column("chain_id", sa.Text(), nullable=False),
        sa.Column("held", sa.BigInteger(), nullable=False),
        sa.Column("spare", sa.BigInteger(), nullable=False),
        sa.Column("bound_per_second", sa.Double(), nullable=False),
        sa.Column("refused_per_second", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("chain_id", name=op.f("ports_key")),
    )
