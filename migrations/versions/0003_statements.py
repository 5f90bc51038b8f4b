"""What exports state of a patient outside their columns of marks."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "statements",
        sa.Column("patient", sa.Integer, sa.ForeignKey("patients.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("header", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("export", sa.Integer, sa.ForeignKey("exports.id", ondelete="CASCADE"), nullable=False),
        sa.Column("dismissed", sa.Boolean, nullable=False),
    )


def downgrade() -> None:
    op.drop_table("statements")
