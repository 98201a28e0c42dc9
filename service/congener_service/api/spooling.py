"""A FIFO on disk between a producer that holds a read transaction and a slow client."""

import shutil
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from congener.runtime.cancellation import (
    CancellationToken,
    call_on_cancel,
    raise_if_cancelled,
    use_cancellation_token,
)

BLOCK_BYTES = 1 << 18
_MAX_MEMORY_BYTES = 1 << 20


def prefetch_chunks(chunks: Iterable[str | bytes], directory: Path) -> Iterator[bytes]:
    """Yield `chunks`, which a producer thread reads ahead and buffers in `directory`.

    An error of `chunks` is raised after the bytes before it. Closing stops the thread.
    """
    token = CancellationToken()
    with SpooledTemporaryFile(_MAX_MEMORY_BYTES, dir=str(directory)) as file:
        spool = _Spool(file, directory)
        producer = threading.Thread(target=spool.write_chunks, args=(chunks, token), daemon=True)
        producer.start()
        try:
            while True:
                with call_on_cancel(token.cancel):
                    block = spool.read_block()
                if not block:
                    return
                yield block
        finally:
            token.cancel()
            producer.join()


def encode_chunks(chunks: Iterable[str | bytes]) -> Generator[bytes, None, None]:
    """Yield each chunk as UTF-8, until the current token is cancelled."""
    for chunk in chunks:
        raise_if_cancelled()
        yield chunk.encode() if isinstance(chunk, str) else chunk


def make_closable(chunks: Iterable[str | bytes]) -> Generator[str | bytes, None, None]:
    """Return a generator whose `close` also closes `chunks`, if that is a generator."""
    yield from chunks


class _Spool:
    def __init__(self, file: IO[bytes], directory: Path) -> None:
        self._file, self._directory = file, directory
        self._condition = threading.Condition()
        self._read_offset = self._size = 0
        self._is_finished = False
        self._error: BaseException | None = None

    def write_chunks(self, chunks: Iterable[str | bytes], token: CancellationToken) -> None:
        try:
            with use_cancellation_token(token), closing(make_closable(chunks)) as source:
                for chunk in encode_chunks(source):
                    self._append_chunk(chunk)
        except BaseException as error:
            self._error = error
        with self._condition:
            self._is_finished = True
            self._condition.notify_all()

    def read_block(self) -> bytes:
        with self._condition:
            self._condition.wait_for(lambda: self._size or self._is_finished)
            if self._error and not self._size:
                raise self._error
            self._file.seek(self._read_offset)
            block = self._file.read(min(BLOCK_BYTES, self._size - self._read_offset))
            self._read_offset += len(block)
            if self._read_offset == self._size:
                self._read_offset = self._size = 0
                self._file.truncate(0)
                self._condition.notify_all()
            return block

    def _append_chunk(self, chunk: bytes) -> None:
        with self._condition:
            while self._size and not self._has_capacity(self._size + len(chunk)):
                self._condition.wait(0.2)
                raise_if_cancelled()
            self._file.seek(self._size)
            self._size += self._file.write(chunk)
            self._condition.notify_all()

    def _has_capacity(self, size: int) -> bool:
        """Return whether the spool may grow to `size` bytes and leave as much disk space free."""
        return size <= _MAX_MEMORY_BYTES or size < shutil.disk_usage(self._directory).free
