import pytest

from congener.library.local import Library
from tests.support.history_model import MOLECULES, patch_small_sizes


@pytest.fixture
def library(tmp_path):
    """The compounds m0 to m47 in two full segments, with small size limits."""
    with patch_small_sizes(), Library.create(tmp_path / "library", standardize="none") as library:
        library.load({"id": f"m{n}", "smiles": s, "batch": "a"} for n, s in enumerate(MOLECULES))
        yield library


@pytest.fixture
def segment_files(library):
    """A function that lists the library's segment directory."""
    return lambda pattern="*": sorted((library.path / "segments").glob(pattern))
