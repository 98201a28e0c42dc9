import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from congener.catalog import Catalog
from congener.errors import StorageError

NOBODY_UID = 65534


@contextmanager
def revoke_permissions(directory):
    user = os.geteuid()
    directory.chmod(0)
    os.seteuid(user or NOBODY_UID)  # root ignores file modes
    try:
        yield
    finally:
        os.seteuid(user)
        directory.chmod(0o700)


def test_inaccessible_library_is_listed_and_raises_permission_error():
    with TemporaryDirectory() as data:
        Path(data).chmod(0o755)
        Path(data, "private").mkdir()
        with Catalog(data) as catalog, revoke_permissions(Path(data, "private")):
            assert catalog.list_names() == ["private"]
            with pytest.raises(StorageError, match="no permission to read the library 'private'"):
                catalog.open("private")
