import threading
import time
from itertools import count, islice

import pytest

from congener.errors import CancelledError
from congener.runtime.cancellation import (
    CancellationToken,
    raise_if_cancelled,
    shield_from_cancellation,
    use_cancellation_token,
)
from congener.runtime.thread_pool import map_ordered


def test_map_ordered_preserves_order_and_bounds_read_ahead():
    def negate_with_delay(number):
        time.sleep(0.05 * (number == 0))
        return -number

    numbers = count()
    assert list(islice(map_ordered(negate_with_delay, numbers, 2), 5)) == [0, -1, -2, -3, -4]
    assert next(numbers) <= 12


def test_map_ordered_passes_token_to_tasks_unless_shielded():
    token, saw_cancellation = CancellationToken(), threading.Event()

    def cancel_and_check(number):
        token.cancel()
        try:
            raise_if_cancelled()
        except CancelledError:
            saw_cancellation.set()
        return number

    with use_cancellation_token(token):
        with pytest.raises(CancelledError):
            list(map_ordered(cancel_and_check, count(), 2))
        assert saw_cancellation.wait(60)
        with shield_from_cancellation():
            assert list(map_ordered(cancel_and_check, range(3), 2)) == [0, 1, 2]
