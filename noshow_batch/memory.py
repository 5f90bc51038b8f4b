"""Keeping the peak low on a large history."""

import pyarrow as pa

MANY_ROWS = 2_000_000


def give_back(rows: int) -> None:
    """Return freed memory to the system, after a step on so many rows. Small pieces would never serve a large array."""
    if rows > MANY_ROWS:
        pa.default_memory_pool().release_unused()
