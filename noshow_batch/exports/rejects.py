"""Rows that cannot be taken, told apart from lines that were never appointments."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from noshow_batch.arrays import Mask
from noshow_batch.errors import Refused
from noshow_batch.exports.layout import is_layout
from noshow_batch.exports.table import RawTable

KEPT = ("line", "sheet", "appointment_id", "patient_id", "starts_at", "specialty", "status")
BAD_SHARE, FEW_BAD_ROWS = 0.2, 5


class Problem(NamedTuple):
    column: str
    reason: str
    rows: Mask


class Verdict(NamedTuple):
    good: Mask
    rejected: pd.DataFrame  # sheet, line, column_name, reason, and what could be read of the needed columns and the id


def find(rows: pd.DataFrame, raw: RawTable, problems: list[Problem], skipped: Mask) -> Verdict:
    """A rejected row is given its first problem."""
    first = np.select([problem.rows for problem in problems], range(len(problems)), -1)
    bad = np.flatnonzero((first >= 0) & ~skipped)
    if len(bad):
        bad = bad[~(rows.starts_at.isna().to_numpy()[bad] & is_layout(raw.cells.take(bad), raw.headers))]
    rejected = {name: rows[name].array.take(bad) for name in KEPT if name in rows}
    rejected["column_name"] = [raw.headers.get(problems[kind].column, problems[kind].column) for kind in first[bad]]
    rejected["reason"] = [problems[kind].reason for kind in first[bad]]
    return Verdict((first < 0) & ~skipped, pd.DataFrame(rejected, bad))


def refuse_if_many(rejected: pd.DataFrame, good: int, fixes: list[str]) -> None:
    bad = len(rejected)
    if bad and (not good or (bad >= FEW_BAD_ROWS and bad > BAD_SHARE * (bad + good))):
        worst = rejected[rejected.reason == rejected.reason.mode()[0]].iloc[0]
        fix = "; ".join(fixes) or "Fix the export, or name the right column under [source.columns]"
        raise Refused(
            f"{bad:,} of its {bad + good:,} rows cannot be read. Most often as on {describe(worst)}. "
            f"{fix[0].upper()}{fix[1:]}."
        )


def describe(row: pd.Series) -> str:
    column = f', column "{row.column_name}"' if row.column_name else ""
    return f"line {row.line}{column}: {row.reason}"
