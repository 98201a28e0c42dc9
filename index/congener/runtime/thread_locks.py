"""Thread locks that a forked child can use."""

import os
import threading
from weakref import WeakSet

_locks: "WeakSet[threading.Lock]" = WeakSet()


def create_thread_lock() -> threading.Lock:
    """Return a lock that is released in a forked child, where its holder does not exist.

    The state that the lock guards must be valid at every step of an update.
    """
    lock = threading.Lock()
    _locks.add(lock)
    return lock


def _reset_locks() -> None:
    for lock in _locks:
        # As in `logging`. `release` misses a lock whose new holder was still waiting for the GIL.
        lock._at_fork_reinit()  # type: ignore[attr-defined]


os.register_at_fork(after_in_child=_reset_locks)
