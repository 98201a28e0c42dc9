"""The CPU and memory limits of this process's Linux control groups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


@cache
def read_cpu_quota(root: Path = Path("/")) -> int | None:
    """Return the lowest quota of our cgroup and its ancestors in cores, rounded up, if any."""
    limits = _read_limits(root, "cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((math.ceil(quota / period) for quota, period in limits if quota > 0), default=None)


@cache
def read_memory_limit(root: Path = Path("/")) -> int:
    """Return the bytes of physical memory, or the lowest limit of our cgroup and its ancestors."""
    limits = _read_limits(root, "memory", ["memory.max"], ["memory.limit_in_bytes"])
    physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical_bytes, *(limit for (limit,) in limits)])


def _read_limits(
    root: Path, controller: str, v2_file_names: list[str], v1_file_names: list[str]
) -> Iterator[list[int]]:
    """Yield the numbers in the named files, for each of our cgroups and their ancestors."""
    try:
        memberships = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:
            mount, file_names = "sys/fs/cgroup", v2_file_names
        elif controller in controllers.split(","):
            mount, file_names = f"sys/fs/cgroup/{controller}", v1_file_names
        else:
            continue
        # A container may mount its own group as the root, whatever `path` says.
        group = PurePosixPath(path.lstrip("/"))
        for ancestor in group, *group.parents:
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                texts = [(root / mount / ancestor / name).read_text() for name in file_names]
                yield list(map(int, " ".join(texts).split()))
