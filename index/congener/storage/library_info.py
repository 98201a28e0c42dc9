"""Library metadata, read from the database without opening the index."""

from congener.models.libraries import LibraryInfo
from congener.storage.database import Database
from congener.storage.field_names import read_field_names
from congener.storage.library_directory import compute_disk_bytes
from congener.storage.schema import FORMAT_VERSION
from congener.storage.segment_metadata import list_segments
from congener.storage.state import read_state


def describe_library(database: Database) -> LibraryInfo:
    """Describe the latest committed state."""
    directory = database.path.parent
    with database.begin_read_transaction() as connection:
        return LibraryInfo(
            format=FORMAT_VERSION,
            name=directory.name,
            compounds=read_state(connection).compound_count,
            fingerprint=database.settings["fingerprint"],
            standardize=database.settings["standardize"],
            fields=read_field_names(connection),
            segments=len(list_segments(connection)),
            disk_bytes=compute_disk_bytes(directory),
        )
