"""The shards that this process has open, and their maintenance tasks."""

from pathlib import Path

from congener.library.local import Library
from congener.runtime.thread_locks import create_thread_lock

_open_shards: dict[Path, Library] = {}
_open_lock = create_thread_lock()


def open_shard(directory: Path) -> Library:
    """Return a shard, which this process then keeps open until a reload or a drop removes it."""
    with _open_lock:
        if directory not in _open_shards:
            _close_deleted_shards()
            _open_shards[directory] = Library(directory)
        return _open_shards[directory]


def close_shards(directory: Path) -> None:
    """Close the shards under `directory`. A later use opens them again."""
    with _open_lock:
        for path in [path for path in _open_shards if path.is_relative_to(directory)]:
            _open_shards.pop(path).close()


def _close_deleted_shards() -> None:
    for path in [path for path in _open_shards if not path.exists()]:
        _open_shards.pop(path).close()


def warm_up_shard(directory: Path) -> None:
    """Verify, map and prefetch a shard."""
    open_shard(directory).warm_up()


def repair_shard(directory: Path) -> None:
    """Verify a shard's index, and rebuild corrupt segments."""
    open_shard(directory).repair_segments()
