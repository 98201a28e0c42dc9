"""Timing of functions in interleaved rounds, and the time and peak memory of commands."""

import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np
import psutil

Key = TypeVar("Key")

ROUND_SIZE = 100


class Timing(NamedTuple):
    """The time and the result of each call of one function."""

    milliseconds: np.ndarray  # (call_count,)
    results: list[Any]

    @property
    def median(self) -> float:
        """The median time, in milliseconds."""
        return float(np.median(self.milliseconds))

    @property
    def p99(self) -> float:
        """The 99th percentile of the time, in milliseconds."""
        return float(np.percentile(self.milliseconds, 99))


class ResourceUsage(NamedTuple):
    """The elapsed time of a command, and the peak resident memory of its process tree."""

    seconds: float
    peak_gigabytes: float


def time_call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    """Return the milliseconds that one call of `function` takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return 1e3 * (time.perf_counter() - start), result


def measure_seconds(function: Callable[[], Any]) -> float:
    """Return the seconds that one call of `function` takes."""
    return time_call(function)[0] / 1e3


def time_interleaved(
    functions: Mapping[Key, Callable[[Any], Any]],
    inputs: Sequence[Any],
    round_size: int = ROUND_SIZE,
) -> dict[Key, Timing]:
    """Time each function on each input, after one warm-up call.

    The functions alternate every `round_size` inputs, so that machine noise affects them equally.
    """
    calls: dict[Key, list[tuple[float, Any]]] = {name: [] for name in functions}
    for function in functions.values():
        function(inputs[-1])
    for start in range(0, len(inputs), round_size):
        for name, function in functions.items():
            calls[name] += [time_call(function, item) for item in inputs[start:][:round_size]]
    return {
        name: Timing(np.array([call[0] for call in timed]), [call[1] for call in timed])
        for name, timed in calls.items()
    }


def measure_command(*command: object) -> ResourceUsage:
    """Run `command`, and sample the memory of its process tree every 0.1 s."""
    start, peak_bytes, finished = time.perf_counter(), 0, threading.Event()
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)

    def sample_memory() -> None:
        nonlocal peak_bytes
        while not finished.wait(0.1):
            with suppress(psutil.Error):
                tree = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in tree))

    threading.Thread(target=sample_memory, daemon=True).start()
    status = process.wait()
    finished.set()
    if status:
        raise SystemExit(f"{command[0]} exited with status {status}")
    return ResourceUsage(time.perf_counter() - start, peak_bytes / 1e9)
