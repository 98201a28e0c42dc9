"""Parsing the expiry time of an API key."""

import re
from datetime import UTC, datetime, timedelta

from congener.errors import InvalidInputError

_SECONDS_BY_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_DURATION_PATTERN = re.compile(r"(\d+(?:\.\d+)?) ?([smhdwy])")


def parse_expiry(text: str, now: datetime) -> datetime:
    """Return the time that `text` names: a duration from `now`, or an ISO 8601 date or time."""
    try:
        if duration := _DURATION_PATTERN.fullmatch(text.strip()):
            expiry = now + timedelta(seconds=float(duration[1]) * _SECONDS_BY_UNIT[duration[2]])
        else:
            expiry = datetime.fromisoformat(text.strip())
            expiry = expiry.replace(tzinfo=expiry.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidInputError(
            f"invalid expiry {text[:100]!r}: use a duration such as 90d (s, m for minutes, h, d, "
            "w or y), or a date such as 2031-12-31"
        ) from None
    if expiry <= now:
        raise InvalidInputError(f"the expiry {text[:100]!r} is not in the future")
    return expiry
