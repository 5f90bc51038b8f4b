"""The first schema: tables, the analysts' views, and the triggers that guard appointment_blocks."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

VIEWS = {
    "v_appointments": """
        SELECT a.appointment_id, p.patient_id, a.starts_at, a.specialty, a.status, a.booked_at,
               a.cancelled_at, p.patient_name, p.phone, p.birth_date, a.age, a.sex, a.area, a.distance_km,
               a.first_visit, a.previous_no_shows, a.days_since_last, a.visit_type, a.clinician, a.location,
               p.do_not_call, p.deceased
        FROM appointments a JOIN patients p ON p.id = a.patient""",
    "v_scores": """
        SELECT s.run_date, a.appointment_id, p.patient_id, s.starts_at, a.specialty, s.probability,
               s.threshold, s.flagged, s.model_version, s.listed, s.held_back, s.arm, s.reasons, a.status,
               l.working_day AND NOT l.replay AS on_call_day
        FROM risk_scores s
        JOIN call_lists l ON l.run_date = s.run_date
        JOIN appointments a ON a.id = s.appointment
        JOIN patients p ON p.id = a.patient""",
    "v_call_list": """
        SELECT s.run_date, s.position, p.patient_id, p.patient_name, p.phone, a.appointment_id, s.starts_at,
               a.specialty, s.probability, r.result, r.note
        FROM risk_scores s
        JOIN appointments a ON a.id = s.appointment
        JOIN patients p ON p.id = a.patient
        LEFT JOIN call_results r
            ON r.run_date = s.run_date AND r.appointment = s.appointment AND r.starts_at = s.starts_at
        WHERE s.position IS NOT NULL""",
    "v_model_weights": """
        SELECT v.id AS model_version, v.active, w.feature, w.weight, w.odds_ratio, w.mean, w.std, v.bias
        FROM model_weights w JOIN model_versions v ON v.id = w.model_version""",
    "v_call_results": """
        SELECT r.run_date, p.patient_id, a.appointment_id, r.starts_at, a.specialty, r.result, r.note
        FROM call_results r
        JOIN appointments a ON a.id = r.appointment
        JOIN patients p ON p.id = a.patient""",
    "v_freed_slots": """
        SELECT r.run_date, a.appointment_id, r.starts_at, a.specialty, a.clinician, a.location, r.result
        FROM call_results r JOIN appointments a ON a.id = r.appointment
        WHERE r.result IN ('cancelled', 'rescheduled')""",
    "v_rejected_rows": """
        SELECT e.name AS file, e.saved_at, r.sheet, r.line, r.column_name, r.reason
        FROM rejected_rows r JOIN exports e ON e.id = r.export""",
}

DROP_BLOCK = "DELETE FROM appointment_blocks WHERE block"
BLOCK_RULES = {
    "sqlite": [
        f"""CREATE TRIGGER drop_block_on_{event} AFTER {event} ON appointments
            BEGIN {DROP_BLOCK} = OLD.id / 16384; END"""
        for event in ("update", "delete")
    ],
    "postgresql": [
        "ALTER TABLE appointment_blocks ALTER content SET STORAGE EXTERNAL",  # it is compressed already
        f"""CREATE FUNCTION drop_blocks() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS
            $$ BEGIN {DROP_BLOCK} IN (SELECT id / 16384 FROM old_rows); RETURN NULL; END $$""",
        *(
            f"""CREATE TRIGGER drop_block_on_{event} AFTER {event} ON appointments
                REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION drop_blocks()"""
            for event in ("update", "delete")
        ),
    ],
}


def upgrade() -> None:
    _create_tables()
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
    for statement in BLOCK_RULES[op.get_bind().dialect.name]:
        op.execute(statement)


def downgrade() -> None:
    for name in VIEWS:
        op.execute(f"DROP VIEW {name}")
    for table in (
        "risk_scores",
        "call_results",
        "rejected_rows",
        "model_weights",
        "call_lists",
        "appointments",
        "runs",
        "patients",
        "model_versions",
        "hash_key",
        "forgotten",
        "exports",
        "appointment_blocks",
    ):
        op.drop_table(table)
    if op.get_bind().dialect.name == "postgresql":
        op.execute("DROP FUNCTION drop_blocks")


def _one_of(column: str, *words: str) -> sa.CheckConstraint:
    return sa.CheckConstraint(" OR ".join(f"{column} = '{word}'" for word in words), name=column)


def _create_tables() -> None:
    op.create_table(
        "appointment_blocks",
        sa.Column("block", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("block", name="pk_appointment_blocks"),
    )
    op.create_table(
        "exports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("saved_at", sa.DateTime(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("mappings", sa.Text(), nullable=False),
        sa.Column("date_order", sa.Text(), nullable=True),
        sa.Column("spans", sa.JSON(), nullable=False),
        sa.Column("changed_rows", sa.Integer(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_exports"),
    )
    op.create_table(
        "forgotten",
        sa.Column("patient_hash", sa.Text(), nullable=False),
        sa.Column("forgotten_on", sa.Date(), nullable=False),
        sa.Column("coming_days", sa.JSON(), nullable=False),
        sa.Column("do_not_call", sa.Boolean(), nullable=False),
        sa.Column("deceased", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("patient_hash", name="pk_forgotten"),
    )
    op.create_table(
        "hash_key",
        sa.Column("secret", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("secret", name="pk_hash_key"),
    )
    op.create_table(
        "model_versions",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("run_date", sa.Date(), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=False),
        sa.Column("solver", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("rejection", sa.Text(), nullable=True),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("synthetic", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("trained_from", sa.Date(), nullable=True),
        sa.Column("trained_to", sa.Date(), nullable=True),
        sa.Column("row_count", sa.Integer(), nullable=False),
        sa.Column("bias", sa.Double(), nullable=False),
        sa.Column("l2", sa.Double(), nullable=False),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.Column("metrics", sa.JSON(), nullable=False),
        sa.Column("losses", sa.JSON(), nullable=False),
        _one_of("status", "accepted", "rejected", "replay"),
        sa.PrimaryKeyConstraint("id", name="pk_model_versions"),
        sa.UniqueConstraint("fingerprint", name="uq_model_versions_fingerprint"),
    )
    op.create_table(
        "patients",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("patient_id", sa.Text(), nullable=False),
        sa.Column("patient_name", sa.Text(), nullable=True),
        sa.Column("phone", sa.Text(), nullable=True),
        sa.Column("birth_date", sa.Date(), nullable=True),
        sa.Column("do_not_call", sa.Boolean(), nullable=False),
        sa.Column("deceased", sa.Boolean(), nullable=False),
        sa.Column("exported_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_patients"),
        sa.UniqueConstraint("patient_id", name="uq_patients_patient_id"),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_date", sa.Date(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("stages", sa.JSON(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("message", sa.Text(), nullable=True),
        _one_of("outcome", "running", "done", "degraded", "failed"),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
    )
    op.create_index("ix_runs_run_date", "runs", ["run_date"])

    op.create_table(
        "appointments",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("appointment_id", sa.Text(), nullable=False),
        sa.Column("patient", sa.Integer(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("specialty", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("booked_at", sa.DateTime(), nullable=True),
        sa.Column("cancelled_at", sa.DateTime(), nullable=True),
        sa.Column("age", sa.Integer(), nullable=True),
        sa.Column("sex", sa.Text(), nullable=True),
        sa.Column("area", sa.Text(), nullable=True),
        sa.Column("distance_km", sa.Double(), nullable=True),
        sa.Column("first_visit", sa.Boolean(), nullable=True),
        sa.Column("previous_no_shows", sa.Integer(), nullable=True),
        sa.Column("days_since_last", sa.Integer(), nullable=True),
        sa.Column("visit_type", sa.Text(), nullable=True),
        sa.Column("clinician", sa.Text(), nullable=True),
        sa.Column("location", sa.Text(), nullable=True),
        sa.Column("exported_at", sa.DateTime(), nullable=False),
        sa.Column("moved_in", sa.Integer(), nullable=True),
        _one_of("status", "booked", "attended", "no_show", "cancelled", "withdrawn"),
        sa.ForeignKeyConstraint(["patient"], ["patients.id"], name="fk_appointments_patient", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_appointments"),
    )
    op.create_index("ix_appointments_appointment_id", "appointments", ["appointment_id"], unique=True)
    op.create_index("ix_appointments_patient", "appointments", ["patient"])
    op.create_index("ix_appointments_starts_at", "appointments", ["starts_at"])

    op.create_table(
        "call_lists",
        sa.Column("run_date", sa.Date(), nullable=False),
        sa.Column("first_day", sa.Date(), nullable=False),
        sa.Column("last_day", sa.Date(), nullable=False),
        sa.Column("working_day", sa.Boolean(), nullable=False),
        sa.Column("replay", sa.Boolean(), nullable=False),
        sa.Column("synthetic", sa.Boolean(), nullable=False),
        sa.Column("data_as_of", sa.DateTime(), nullable=True),
        sa.Column("last_export", sa.Integer(), nullable=False),
        sa.Column("model_version", sa.Integer(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("faults", sa.JSON(), nullable=False),
        sa.Column("delivery", sa.Text(), nullable=True),
        sa.Column("delivered_on", sa.Date(), nullable=True),
        sa.Column("workbook_stamp", sa.Text(), nullable=True),
        _one_of("delivery", "started", "done", "failed"),
        sa.ForeignKeyConstraint(["model_version"], ["model_versions.id"], name="fk_call_lists_model_version"),
        sa.PrimaryKeyConstraint("run_date", name="pk_call_lists"),
    )
    op.create_table(
        "model_weights",
        sa.Column("model_version", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("feature", sa.Text(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("odds_ratio", sa.Double(), nullable=False),
        sa.Column("mean", sa.Double(), nullable=False),
        sa.Column("std", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["model_version"], ["model_versions.id"], name="fk_model_weights_model_version", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("model_version", "position", name="pk_model_weights"),
    )
    op.create_table(
        "rejected_rows",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("export", sa.Integer(), nullable=False),
        sa.Column("sheet", sa.Text(), nullable=True),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("column_name", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["export"], ["exports.id"], name="fk_rejected_rows_export", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_rejected_rows"),
    )
    op.create_index("ix_rejected_rows_export", "rejected_rows", ["export"])

    op.create_table(
        "call_results",
        sa.Column("run_date", sa.Date(), nullable=False),
        sa.Column("appointment", sa.Integer(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("result", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("by_hand", sa.Boolean(), nullable=False),
        sa.Column("last_export", sa.Integer(), nullable=False),
        _one_of(
            "result", "confirmed", "cancelled", "rescheduled", "voicemail", "no_answer", "wrong_number", "do_not_call"
        ),
        sa.ForeignKeyConstraint(
            ["appointment"], ["appointments.id"], name="fk_call_results_appointment", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_date", "appointment", "starts_at", name="pk_call_results"),
    )
    op.create_index("ix_call_results_appointment", "call_results", ["appointment"])

    op.create_table(
        "risk_scores",
        sa.Column("run_date", sa.Date(), nullable=False),
        sa.Column("appointment", sa.Integer(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("probability", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("model_version", sa.Integer(), nullable=True),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=True),
        sa.Column("held_back", sa.Text(), nullable=True),
        sa.Column("arm", sa.Text(), nullable=True),
        sa.Column("reasons", sa.JSON(), nullable=False),
        _one_of("arm", "call", "control"),
        _one_of(
            "held_back", "deceased", "do_not_call", "visit_type", "control", "quiet", "below_cut", "no_longer_booked"
        ),
        sa.CheckConstraint("probability BETWEEN 0 AND 1", name=op.f("ck_risk_scores_probability")),
        sa.ForeignKeyConstraint(
            ["appointment"], ["appointments.id"], name="fk_risk_scores_appointment", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["model_version"], ["model_versions.id"], name="fk_risk_scores_model_version"),
        sa.ForeignKeyConstraint(
            ["run_date"], ["call_lists.run_date"], name="fk_risk_scores_run_date", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_date", "appointment", name="pk_risk_scores"),
    )
    op.create_index("ix_risk_scores_appointment", "risk_scores", ["appointment"])
