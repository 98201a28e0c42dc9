"""Several libraries that are queried as one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.errors import InvalidInputError
from congener.library.base import BaseLibrary
from congener.loading.known_compounds import KnownCompounds, SkipCallback
from congener.models.find import FindResult
from congener.search.searcher import Searcher, merge_field_names

if TYPE_CHECKING:
    import pandas as pd


class LibraryGroup(BaseLibrary):
    """Libraries searched as one. Hits with equal scores follow the order of `libraries`."""

    is_group = True

    def __init__(self, libraries: Sequence[BaseLibrary]) -> None:
        if not libraries:
            raise InvalidInputError("name at least one library")
        if not all(isinstance(library, BaseLibrary) for library in libraries):
            raise InvalidInputError(
                "a LibraryGroup takes local libraries; for remote ones, use "
                "connect(url).open_libraries('a,b')"
            )
        self._libraries = list(dict.fromkeys(libraries))
        self.limits, self.threads = libraries[0].limits, libraries[0].threads
        self.open_sibling = libraries[0]._open_library

    @property
    def fingerprint_config(self) -> FingerprintConfig:
        """The configuration of the first library. A similarity search requires all to share it."""
        return self._libraries[0].fingerprint_config

    def get_field_names(self) -> list[str]:
        """Return the names of the fields of any of the libraries."""
        return merge_field_names(self._libraries)

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each compound: `id`, `smiles`, `library` and the fields."""
        return FindResult(None, list(self.find_each()), None).to_pandas()

    def open_searcher(self) -> Searcher:
        """Return one searcher over the readers of all the libraries."""
        return Searcher.from_libraries(self._libraries, self.limits, self.threads)


def create_known_compounds(
    libraries: Sequence[BaseLibrary], on_skip: SkipCallback | None
) -> KnownCompounds | None:
    """Return the filter for a load's `skip_known`, or None if there are no `libraries`."""
    if not libraries:
        return None
    if not all(isinstance(library, BaseLibrary) for library in libraries):
        raise InvalidInputError("skip_known takes libraries here, and their names in Catalog.load")
    return KnownCompounds(LibraryGroup(libraries).find_known, on_skip)
