"""Tenants' P4 programs."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "programs",
        sa.Column("function", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=True),
        sa.Column("declaration", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("updated", sa.Double(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("function", name=op.f("programs_key")),
    )
    op.create_index(op.f("programs_by_version"), "programs", ["version"], unique=False)
