import pytest

from congener.library.local import Library
from tests.support.history_model import patch_small_sizes


@pytest.fixture
def library(tmp_path):
    """The compounds a to d, with small size limits and no worker processes."""
    with patch_small_sizes(), Library.create(tmp_path / "library", standardize="none") as library:
        library.add([("a", "CCO"), ("b", "CCN"), ("c", "CCC"), ("d", "CCCl")])
        yield library
