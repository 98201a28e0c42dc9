"""A real Dask scheduler and worker processes on this machine's loopback address."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import distributed

WORKER_COMMAND = [sys.executable, "-m", "distributed.cli.dask_worker", "--host", "127.0.0.1"]
WORKER_COMMAND += [
    "--nthreads",
    "1",
    "--no-nanny",
    "--no-dashboard",
    "--dashboard-address",
    "127.0.0.1:0",
]
SCHEDULER_SCRIPT = """
import asyncio, distributed
async def main():
    async with distributed.Scheduler(host="127.0.0.1", port=0, dashboard=False,
                                     dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()
asyncio.run(main())
"""


@contextmanager
def run_local_cluster(worker_count: int) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """Yield the scheduler's address and the worker processes."""
    discard_stderr = {"stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", SCHEDULER_SCRIPT], stdout=subprocess.PIPE, **discard_stderr
        )
    ]
    try:
        address = processes[0].stdout.readline().decode().strip()
        processes += [
            subprocess.Popen([*WORKER_COMMAND, address], **discard_stderr)
            for _ in range(worker_count)
        ]
        with distributed.Client(address, set_as_default=False) as client:
            if worker_count:
                client.wait_for_workers(worker_count, timeout=120)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.communicate()
