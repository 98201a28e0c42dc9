import json
from datetime import UTC, datetime

import pytest

from congener import Catalog, ConflictError, InvalidInputError, NotFoundError
from congener_service.auth.api_keys import ApiKeyStore


def get_role(store, key):
    return (info := store.find_key(key)) and info.role


def test_key_is_stored_as_digest_with_private_permissions(tmp_path):
    key = ApiKeyStore(tmp_path).add_key("laptop", "read")
    stored = list(tmp_path.rglob("*"))
    assert len(stored) == 3
    for path in stored:
        assert path.stat().st_mode & 0o077 == 0
        assert key not in str(path) + (path.read_text() if path.is_file() else "")


def test_added_and_revoked_keys_are_visible_to_other_stores(tmp_path):
    worker, command = ApiKeyStore(tmp_path), ApiKeyStore(tmp_path)
    assert get_role(worker, b"unknown") is None
    first, second = command.add_key("a", "write").encode(), command.add_key("b", "read").encode()
    assert (get_role(worker, first), get_role(worker, second)) == ("write", "read")
    command.revoke_key("a")
    command.add_key("a", "write")
    assert (get_role(worker, first), get_role(worker, second)) == (None, "read")
    assert [(key.label, key.role) for key in worker.list_keys()] == [("a", "write"), ("b", "read")]


def test_duplicate_invalid_and_unknown_labels_are_rejected(tmp_path):
    keys = ApiKeyStore(tmp_path)
    keys.add_key("pipeline", "read")
    with pytest.raises(ConflictError, match="already has the label"):
        keys.add_key("pipeline", "write")
    with pytest.raises(InvalidInputError, match="invalid key label"):
        keys.add_key("two\nlines", "read")
    with pytest.raises(NotFoundError, match="The labels are: pipeline"):
        keys.revoke_key("pipelin")


def test_only_unrestricted_key_has_the_role_field_that_earlier_releases_require(tmp_path):
    Catalog(tmp_path).create("acme").close()
    keys = ApiKeyStore(tmp_path)
    keys.add_key("unrestricted", "read")
    keys.add_key("scoped", "read", ["acme"])
    keys.add_key("expiring", "read", expires=datetime(9000, 1, 1, tzinfo=UTC))
    stored = [json.loads(path.read_text()) for path in tmp_path.glob(".service/keys/*")]
    assert [values["label"] for values in stored if "role" in values] == ["unrestricted"]
    assert [info.role for info in keys.list_keys()] == ["read"] * 3
