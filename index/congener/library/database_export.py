"""Exporting a library from its database alone, which needs neither numba nor FAISS."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.limits import Limits
from congener.storage.database import Database
from congener.storage.export import read_export_compounds
from congener.storage.field_names import read_field_names

if TYPE_CHECKING:
    from congener.formats.writers import ExportFormat


def read_fingerprint_config(database: Database) -> FingerprintConfig:
    """Return the fingerprint type and the standardization in the settings of `database`."""
    return FingerprintConfig(
        database.settings["fingerprint"],
        database.settings["standardize"],  # type: ignore[arg-type]
    )


def export_database(
    database: Database, format: "ExportFormat | None", limits: Limits
) -> Iterator[str | bytes]:
    """Yield a file that loads back to the same compounds: bytes for xlsx and Parquet."""
    from congener.formats.writers import export_compounds  # a search does not need the writers

    has_structures = read_fingerprint_config(database).has_structures
    with database.begin_read_transaction() as connection:
        stored, fields = read_export_compounds([connection]), read_field_names(connection)
        yield from export_compounds(stored, fields, format, has_structures, limits)
