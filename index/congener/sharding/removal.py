"""Deleting a library, sharded or not. None is opened, so this imports neither numba nor FAISS."""

from congener.sharding.manifest import remove_shards
from congener.storage.data_directory import DataDirectory
from congener.storage.library_directory import remove_library
from congener.storage.staging import remove_orphaned_staging_directories


def drop_library(data_directory: DataDirectory, name: str) -> None:
    """Delete the library `name` permanently, even if it is too corrupt to open."""
    directory = data_directory.find_library(name)
    remove_shards(directory)
    remove_library(directory)
    remove_orphaned_staging_directories(data_directory.path)  # a killed copy may hold its compounds
