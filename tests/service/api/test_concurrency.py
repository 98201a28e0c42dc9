import asyncio
import threading

import pytest
from starlette.requests import ClientDisconnect

from congener.errors import OverloadedError
from congener_service.api.concurrency import (
    ConcurrencyLimit,
    ConcurrencyLimiter,
    cancellable_receive,
)

SLOW_LIMIT = ConcurrencyLimit("slow", 1)


def test_full_limit_queues_then_rejects_and_blocks_no_other_limit():
    async def run_scenario():
        limiter, release, order = ConcurrencyLimiter(max_waiting=2), threading.Event(), []
        calls = [(release.wait,), (order.append, 1), (order.append, 2), (order.append, 3)]
        *blocked, excess = [
            asyncio.create_task(limiter.run_in_thread(SLOW_LIMIT, *call)) for call in calls
        ]
        with pytest.raises(OverloadedError, match="max_waiting = 2"):
            await excess
        assert await limiter.run_in_thread(ConcurrencyLimit("quick", 1), pow, 2, 5) == 32
        assert order == []
        release.set()
        await asyncio.gather(*blocked)
        assert order == [1, 2]
        with pytest.raises(ZeroDivisionError):
            await limiter.run_in_thread(SLOW_LIMIT, divmod, 1, 0)
        assert await limiter.run_in_thread(SLOW_LIMIT, abs, -1) == 1

    asyncio.run(run_scenario())


def test_disconnected_request_leaves_queue_without_running():
    async def receive_disconnect():
        return {"type": "http.disconnect"}

    async def run_scenario():
        limiter, release, calls = ConcurrencyLimiter(max_waiting=1), threading.Event(), []
        running = asyncio.create_task(limiter.run_in_thread(SLOW_LIMIT, release.wait))
        await asyncio.sleep(0)
        cancellable_receive.set(receive_disconnect)
        for _ in range(2):  # the second would exceed max_waiting if the first were still queued
            with pytest.raises(ClientDisconnect):
                await limiter.run_in_thread(SLOW_LIMIT, calls.append, 1)
        release.set()
        await running
        assert calls == []

    asyncio.run(run_scenario())
