from datetime import UTC, datetime

import pytest

from congener import InvalidInputError
from congener_service.auth.expiry import parse_expiry

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("90d", "2030-04-01T00:00:00"),
        ("1.5h", "2030-01-01T01:30:00"),
        ("2s", "2030-01-01T00:00:02"),
        ("2031-12-31", "2031-12-31T00:00:00"),
        ("2031-12-31T12:00+02:00", "2031-12-31T10:00:00"),
    ],
)
def test_expiry_is_duration_or_time(text, expected):
    assert parse_expiry(text, NOW).isoformat() == f"{expected}+00:00"


@pytest.mark.parametrize("text", ["", "90", "-1d", "0d", "soon", "2029-12-31", "99999999999y"])
def test_invalid_or_past_expiry_is_rejected(text):
    with pytest.raises(InvalidInputError, match="expiry"):
        parse_expiry(text, NOW)
