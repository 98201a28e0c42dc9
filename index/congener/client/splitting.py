"""Splitting a batch into requests that the service's limits allow."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from congener.errors import LimitError
from congener.limits import DEFAULT_LIMITS
from congener.runtime.thread_pool import map_ordered

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_PART_SIZE = DEFAULT_LIMITS.max_batch_queries

_REQUEST_LIMIT = re.compile(r"max_batch_|^the (request exceeds|batch was stopped|number of hits)")
_MAX_K = re.compile(r"max_k = ([\d,]+)")


def is_request_limit(error: LimitError) -> bool:
    """Return whether `error` is about the size of a request, and not about one of its items."""
    return _REQUEST_LIMIT.search(str(error)) is not None


def parse_max_k(error: LimitError) -> int | None:
    """Return the service's `max_k`, if that is the limit that `error` names."""
    match = _MAX_K.search(str(error))
    return int(match[1].replace(",", "")) if match else None


class BatchSplitter:
    """Sends items in parts of `size`, which is halved whenever a part exceeds a limit.

    That adapts it to the service's limits on queries, hits, bytes and time, and to a proxy's.
    """

    def __init__(self, size: int = MAX_PART_SIZE) -> None:
        self.size = size

    def send_parts(
        self, items: Iterable[Item], send: Callable[[list[Item]], Result], concurrency: int = 1
    ) -> Iterator[Result]:
        """Yield the result of `send` for each part of `items`, in order."""
        parts, send_part = self._cut_parts(items), partial(self._send_or_split, send)
        if concurrency == 1:
            return chain.from_iterable(map(send_part, parts))
        return chain.from_iterable(map_ordered(send_part, parts, concurrency))

    def reduce_size(self, failed_size: int, error: LimitError, min_size: int = 1) -> None:
        """Halve `size` after a request failed, or raise `error` if a smaller one would fail too."""
        if failed_size <= min_size or not is_request_limit(error):
            raise error
        self.size = max(min_size, min(self.size, failed_size // 2))

    def _cut_parts(self, items: Iterable[Item]) -> Iterator[list[Item]]:
        remaining = iter(items)
        while part := list(islice(remaining, self.size)):
            yield part

    def _send_or_split(
        self, send: Callable[[list[Item]], Result], part: list[Item]
    ) -> list[Result]:
        if len(part) <= self.size:
            try:
                return [send(part)]
            except LimitError as error:
                self.reduce_size(len(part), error)
        return list(self.send_parts(part, send))
