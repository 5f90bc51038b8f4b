"""Feeds, doubts and undo; listings and call attempts. Scores and results name their patient."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from noshow_batch.db import quotes, views

revision = "0002"
down_revision = "0001"

VIEWS = {
    "v_appointments": """
        SELECT a.appointment_id, p.patient_id, a.starts_at, a.specialty, a.status, a.booked_at,
               a.cancelled_at, p.patient_name, p.phone, p.birth_date, a.age, a.sex, a.area,
               COALESCE(a.distance_km, d.km) AS distance_km,
               a.first_visit, a.previous_no_shows, a.days_since_last, a.visit_type, a.clinician, a.location,
               p.do_not_call, p.deceased, a.site, a.remarks, a.cancel_reason
        FROM appointments a JOIN patients p ON p.id = a.patient LEFT JOIN distances d ON d.area = a.area""",
    "v_scores": """
        SELECT s.run_date, a.appointment_id, p.patient_id, s.starts_at, a.specialty, s.probability,
               s.threshold, s.flagged, s.model_version, s.listed, s.held_back, s.arm, s.reasons, a.status,
               l.working_day AND NOT l.replay AS on_call_day
        FROM risk_scores s
        JOIN call_lists l ON l.run_date = s.run_date
        JOIN appointments a ON a.id = s.appointment
        JOIN patients p ON p.id = s.patient""",
    "v_call_list": """
        SELECT s.run_date, s.position, p.patient_id, p.patient_name, p.phone, a.appointment_id, s.starts_at,
               a.specialty, s.probability, r.result, r.note,
               COALESCE(s.doubt, (SELECT min(o.doubt) FROM risk_scores o
                                  WHERE o.patient = s.patient AND o.run_date = s.run_date AND o.listed)) AS doubt
        FROM risk_scores s
        JOIN appointments a ON a.id = s.appointment
        JOIN patients p ON p.id = s.patient
        LEFT JOIN call_results r
            ON r.run_date = s.run_date AND r.appointment = s.appointment AND r.starts_at = s.starts_at
            AND r.patient = s.patient
        WHERE s.position IS NOT NULL""",
    "v_call_results": """
        SELECT r.run_date, p.patient_id, a.appointment_id, r.starts_at, a.specialty, r.result, r.note
        FROM call_results r
        JOIN appointments a ON a.id = r.appointment
        JOIN patients p ON p.id = r.patient""",
    "v_freed_slots": """
        SELECT r.run_date, a.appointment_id, r.starts_at, a.specialty, a.clinician, a.location, r.result
        FROM call_results r JOIN appointments a ON a.id = r.appointment
        WHERE r.result IN ('cancelled', 'rescheduled', 'stops_treatment')""",
    "v_call_attempts": """
        SELECT t.run_date, p.patient_id, t.attempted_at, t.result, t.clerk, t.note, t.stands
        FROM call_attempts t JOIN patients p ON p.id = t.patient""",
    "v_rejected_rows": """
        SELECT e.name AS file, e.saved_at, r.sheet, r.line, r.column_name, r.reason
        FROM rejected_rows r JOIN exports e ON e.id = r.export
        WHERE e.id IN (SELECT max(id) FROM exports WHERE NOT undone GROUP BY source, name)""",
}
NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "appointments": {
        "feed": sa.Integer,
        "doubt": sa.Text,
        "missing_in": sa.Integer,
        "site": sa.Text,
        "remarks": sa.Text,
        "cancel_reason": sa.Text,
    },
    "patients": {
        "phone_removed": sa.Boolean,
        "do_not_call_by_hand": sa.Boolean,
        "deceased_by_hand": sa.Boolean,
        "lifted_after": sa.Integer,
    },
    "risk_scores": {"doubt": sa.Text},
    "call_lists": {
        "delivered": sa.JSON,
        "revision": sa.Integer,
        "revised_at": sa.DateTime,
        "last_position": sa.Integer,
    },
    "call_results": {"later": sa.Boolean},
    "model_versions": {"last_export": sa.Integer},
    "rejected_rows": {"may_be_booked": sa.Boolean, "day": sa.Date, "specialty": sa.Text},
    "exports": {
        "batch": sa.Integer,
        "taken_at": sa.DateTime,
        "forced": sa.Boolean,
        "standing": sa.Text,
        "feed": sa.Integer,
        "columns": sa.JSON,
        "habits": sa.JSON,
        "ends_in_a_break": sa.Boolean,
        "last_rows": sa.JSON,
        "faults": sa.JSON,
        "reported_on": sa.Date,
        "last_appointment": sa.Integer,
        "last_patient": sa.Integer,
        "undone": sa.Boolean,
        "closed": sa.Boolean,
    },
}
FIRST_RESULTS = ("confirmed", "cancelled", "rescheduled", "voicemail", "no_answer", "wrong_number", "do_not_call")
RESULTS = (*FIRST_RESULTS, "stops_treatment", "deceased")
NAME_THEIR_PATIENT = ("risk_scores", "call_results")


def upgrade() -> None:
    _drop_triggers("drop_block_on_update", "drop_block_on_delete", functions=["drop_blocks"])
    _make_blocks_anew(
        sa.Column("layout", sa.Text(), nullable=False),
        sa.Column("last_start", sa.DateTime()),
        sa.Column("shares_ids", sa.Boolean(), nullable=False),
        sa.Column("specialties", sa.JSON(), nullable=False),
    )
    for table in NAME_THEIR_PATIENT:
        _add_patient(table)
    _set_key("call_results", "run_date", "appointment", "starts_at", "patient")
    for table, columns in NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind()))
    _make_one_feed()
    _create_earlier_rows()
    op.create_table(
        "distances",
        sa.Column("area", sa.Text(), nullable=False),
        sa.Column("km", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("area", name="pk_distances"),
    )
    _create_the_desk()
    _fill_the_desk()
    quotes.clear(op.get_bind())
    for name, query in VIEWS.items():
        views.replace(op.get_bind(), name, query)


def downgrade() -> None:
    first = _first_schema()
    op.execute("DROP VIEW v_call_attempts")
    for name in VIEWS.keys() & first.VIEWS.keys():
        views.replace(op.get_bind(), name, first.VIEWS[name])
    for table in ("listings", "workbooks", "handed_over", "workbook_cells", "call_attempts"):
        op.drop_table(table)
    op.add_column("call_lists", sa.Column("workbook_stamp", sa.Text()))
    op.execute("UPDATE call_results SET result = 'cancelled' WHERE result = 'stops_treatment'")
    op.execute("UPDATE call_results SET result = 'do_not_call' WHERE result = 'deceased'")
    with op.batch_alter_table("call_results") as batch:
        batch.add_column(sa.Column("by_hand", sa.Boolean(), nullable=False, server_default=sa.false()))
        _allow_results(batch, FIRST_RESULTS)
    op.drop_table("earlier_rows")
    op.drop_table("distances")
    op.add_column("exports", sa.Column("date_order", sa.Text()))
    op.execute("UPDATE exports SET date_order = habits ->> 'date_order'")
    if not _is_sqlite():
        op.execute("SELECT setval('exports_id_seq', max(id)) FROM exports")
    for table, columns in NEW_COLUMNS.items():
        with op.batch_alter_table(table) as batch:
            for name in columns:
                batch.drop_column(name)
    _set_key("call_results", "run_date", "appointment", "starts_at")
    for table in NAME_THEIR_PATIENT:
        op.drop_index(f"ix_{table}_patient", table)
        with op.batch_alter_table(table) as batch:
            batch.drop_column("patient")
    guards = [f"drop_blocks_on_{event}" for event in ("insert", "update", "delete", "truncate")]
    _drop_triggers(*guards, functions=guards)
    _make_blocks_anew()
    for statement in first.BLOCK_RULES[op.get_bind().dialect.name]:
        op.execute(statement)


def _make_blocks_anew(*more: sa.Column[Any]) -> None:
    """They are only a copy, which the next command packs again."""
    op.drop_table("appointment_blocks")
    op.create_table(
        "appointment_blocks",
        sa.Column("block", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("row_count", sa.Integer(), nullable=False),
        *more,
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("block", name="pk_appointment_blocks"),
    )
    if not _is_sqlite():
        op.execute("ALTER TABLE appointment_blocks ALTER content SET STORAGE EXTERNAL")  # it is compressed already


def _add_patient(table: str) -> None:
    op.add_column(table, sa.Column("patient", sa.Integer()))
    op.execute(f"UPDATE {table} SET patient = (SELECT patient FROM appointments WHERE id = {table}.appointment)")
    op.execute(f"DELETE FROM {table} WHERE patient IS NULL")  # SQLite's shell deletes appointments without cascading
    with op.batch_alter_table(table) as batch:
        batch.alter_column("patient", nullable=False)
        batch.create_foreign_key(f"fk_{table}_patient", "patients", ["patient"], ["id"], ondelete="CASCADE")
    op.create_index(f"ix_{table}_patient", table, ["patient"])


def _make_one_feed() -> None:
    """The stored bookings count as shown by one export, the newest. Only snapshots had their spans recorded."""
    feed = "(SELECT min(id) FROM exports WHERE refusal IS NULL)"
    habits = """COALESCE('{"date_order": "' || date_order || '"}', '{}')"""
    op.execute(
        f"""UPDATE exports SET batch = 0, forced = FALSE, undone = FALSE, closed = FALSE, columns = '[]', faults = '[]',
            last_rows = '[]', habits = {habits if _is_sqlite() else f"CAST({habits} AS json)"}"""
    )
    op.execute(
        f"""UPDATE exports SET feed = {feed},
            standing = CASE WHEN CAST(spans AS text) <> '{{}}' THEN 'snapshot'
                            WHEN changed_rows > 0 THEN 'changes' ELSE 'old' END
            WHERE refusal IS NULL"""
    )
    op.execute(f"UPDATE appointments SET feed = {feed}")
    with op.batch_alter_table("exports") as batch:
        batch.drop_column("date_order")
        for name in ("batch", "forced", "undone", "closed", "columns", "faults", "habits", "last_rows"):
            batch.alter_column(name, nullable=False)


def _create_earlier_rows() -> None:
    op.create_table(
        "earlier_rows",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("export", sa.Integer(), nullable=False),
        sa.Column("patient", sa.Integer(), nullable=False),
        sa.Column("appointment", sa.Integer(), nullable=True),
        sa.Column("content", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["export"], ["exports.id"], name="fk_earlier_rows_export", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["patient"], ["patients.id"], name="fk_earlier_rows_patient", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_earlier_rows"),
    )
    op.create_index("ix_earlier_rows_export", "earlier_rows", ["export"])
    op.create_index("ix_earlier_rows_patient", "earlier_rows", ["patient"])


def _create_the_desk() -> None:
    def child_of(table: str, column: str, parent: str) -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint([column], [parent], name=f"fk_{table}_{column}", ondelete="CASCADE")

    op.create_table(
        "listings",
        sa.Column("run_date", sa.Date(), nullable=False),
        sa.Column("patient", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("part", sa.Text(), nullable=False),
        sa.Column("printed", sa.JSON()),
        sa.Column("change", sa.Text()),
        sa.Column("changed_in", sa.Integer()),
        child_of("listings", "run_date", "call_lists.run_date"),
        child_of("listings", "patient", "patients.id"),
        sa.PrimaryKeyConstraint("run_date", "patient", name="pk_listings"),
    )
    op.create_table(
        "workbooks",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("run_date", sa.Date()),
        sa.Column("untouched", sa.Boolean(), nullable=False),
        sa.Column("behind", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_workbooks"),
    )
    op.create_table(
        "handed_over",
        sa.Column("patient", sa.Integer(), nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        child_of("handed_over", "patient", "patients.id"),
        sa.PrimaryKeyConstraint("patient", "item", name="pk_handed_over"),
    )
    op.create_table(
        "call_attempts",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_date", sa.Date(), nullable=False),
        sa.Column("patient", sa.Integer(), nullable=False),
        sa.Column("attempted_at", sa.DateTime(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("clerk", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("phone", sa.Text()),
        sa.Column("by_hand", sa.Boolean(), nullable=False),
        sa.Column("corrected", sa.Boolean(), nullable=False),
        sa.Column("disputed", sa.Boolean(), nullable=False),
        sa.Column("stands", sa.Boolean(), nullable=False),
        sa.CheckConstraint(_is_one_of(RESULTS), name="result"),
        child_of("call_attempts", "patient", "patients.id"),
        sa.PrimaryKeyConstraint("id", name="pk_call_attempts"),
    )
    op.create_table(
        "workbook_cells",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("workbook", sa.Text()),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("typed_at", sa.Text()),
        child_of("workbook_cells", "attempt", "call_attempts.id"),
        sa.PrimaryKeyConstraint("id", name="pk_workbook_cells"),
    )
    for table, column in (
        ("listings", "patient"),
        ("call_attempts", "patient"),
        ("call_attempts", "run_date"),
        ("workbook_cells", "attempt"),
        ("workbook_cells", "workbook"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])


def _fill_the_desk() -> None:
    """Each stored result was one attempt, at an unknown time of its day. A phone that has not changed is the one."""
    midnight = "r.run_date || ' 00:00:00'" if _is_sqlite() else "r.run_date"
    workbook = "'calls-' || r.run_date || '.xlsx'"
    op.execute(
        f"""INSERT INTO call_attempts
                (run_date, patient, attempted_at, result, note, phone, by_hand, corrected, disputed, stands)
            SELECT r.run_date, r.patient, {midnight}, r.result, max(r.note),
                   max(CASE WHEN r.result = 'wrong_number' AND date(p.exported_at) <= r.run_date THEN p.phone END),
                   max(CASE WHEN r.by_hand THEN 1 ELSE 0 END) = 1, FALSE, FALSE, FALSE
            FROM call_results r JOIN patients p ON p.id = r.patient
            WHERE r.result IS NOT NULL GROUP BY r.run_date, r.patient, r.result"""
    )
    last = "SELECT max(id) FROM call_attempts GROUP BY run_date, patient"
    op.execute(f"UPDATE call_attempts SET stands = TRUE WHERE id IN ({last})")
    op.execute(
        f"""INSERT INTO workbook_cells (attempt, workbook, number)
            SELECT r.id, {workbook}, 1 FROM call_attempts r WHERE NOT r.by_hand ORDER BY r.id"""
    )
    op.execute(
        """INSERT INTO listings (run_date, patient, position, part)
           SELECT run_date, patient, min(position), '' FROM risk_scores
           WHERE position IS NOT NULL GROUP BY run_date, patient"""
    )
    op.execute(
        f"""INSERT INTO workbooks SELECT {workbook}, r.workbook_stamp, r.run_date, FALSE, FALSE FROM call_lists r
            WHERE r.workbook_stamp IS NOT NULL"""
    )
    op.execute(
        """UPDATE call_lists SET revision = 0,
           last_position = (SELECT max(position) FROM listings WHERE listings.run_date = call_lists.run_date)"""
    )
    op.execute("""UPDATE call_lists SET delivered = '{"": 0}' WHERE delivery = 'done'""")
    with op.batch_alter_table("call_lists") as batch:
        batch.drop_column("workbook_stamp")
    with op.batch_alter_table("call_results") as batch:
        batch.drop_column("by_hand")
        _allow_results(batch, RESULTS)


def _allow_results(batch: Any, results: tuple[str, ...]) -> None:
    batch.drop_constraint(op.f("ck_call_results_result"), type_="check")
    batch.create_check_constraint(op.f("ck_call_results_result"), _is_one_of(results))


def _is_one_of(results: tuple[str, ...]) -> str:
    return " OR ".join(f"result = '{result}'" for result in results)


def _set_key(table: str, *columns: str) -> None:
    with op.batch_alter_table(table) as batch:
        batch.drop_constraint(f"pk_{table}", type_="primary")
        batch.create_primary_key(f"pk_{table}", list(columns))


def _drop_triggers(*triggers: str, functions: list[str]) -> None:
    if _is_sqlite():
        for trigger in triggers:
            op.execute(f"DROP TRIGGER IF EXISTS {trigger}")
    else:
        for function in functions:
            op.execute(f"DROP FUNCTION IF EXISTS {function} CASCADE")


def _is_sqlite() -> bool:
    return op.get_bind().dialect.name == "sqlite"


def _first_schema() -> Any:
    script = op.get_context().script
    assert script
    return script.get_revision("0001").module
