"""What exports state of a patient outside their columns of marks; each score's doubt in its view."""

import sqlalchemy as sa
from alembic import op

from noshow_batch.db import views

revision = "0003"
down_revision = "0002"

SCORES = """
    SELECT s.run_date, a.appointment_id, p.patient_id, s.starts_at, a.specialty, s.probability,
           s.threshold, s.flagged, s.model_version, s.listed, s.held_back, s.arm, s.reasons, a.status,
           l.working_day AND NOT l.replay AS on_call_day, s.doubt
    FROM risk_scores s
    JOIN call_lists l ON l.run_date = s.run_date
    JOIN appointments a ON a.id = s.appointment
    JOIN patients p ON p.id = s.patient"""


def upgrade() -> None:
    op.create_table(
        "statements",
        sa.Column("patient", sa.Integer, sa.ForeignKey("patients.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("header", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("export", sa.Integer, sa.ForeignKey("exports.id", ondelete="CASCADE"), nullable=False),
        sa.Column("dismissed", sa.Boolean, nullable=False),
    )
    views.replace(op.get_bind(), "v_scores", SCORES)


def downgrade() -> None:
    views.replace(op.get_bind(), "v_scores", SCORES.replace(", s.doubt", ""))
    op.drop_table("statements")
