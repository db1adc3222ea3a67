"""Reads the time at which a run started."""

from datetime import UTC, datetime


def parse_started(started: str) -> datetime | None:
    """Returns `Result.started` as a time in UTC, or `None` if it is empty or not a date."""
    try:
        return datetime.fromisoformat(started).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
