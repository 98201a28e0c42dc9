import psutil
import pytest

from congener.runtime import thread_pool
from congener.runtime.cgroups import read_cpu_quota, read_memory_limit

V1_MEMBERSHIP = "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n0::/"


def write_cgroup_files(root, membership, files):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": membership}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "300000 100000"}, 3),
        (V1_MEMBERSHIP, {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
        (V1_MEMBERSHIP, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "50000"}, None),
    ],
)
def test_quota_is_minimum_over_ancestors_rounded_up(tmp_path, membership, files, expected):
    write_cgroup_files(tmp_path, membership, files)
    assert read_cpu_quota(tmp_path) == expected


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max\n", "a/memory.max": "4096\n", "memory.max": "8192"}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "4096\n"}),
    ],
)
def test_memory_limit_is_minimum_over_ancestors(tmp_path, membership, files):
    write_cgroup_files(tmp_path, membership, files)
    assert read_memory_limit(tmp_path) == 4096


def test_system_without_cgroups_has_no_quota(tmp_path):
    assert read_cpu_quota(tmp_path) is None
    assert read_memory_limit(tmp_path) == psutil.virtual_memory().total


def test_core_count_is_capped_by_quota(monkeypatch):
    monkeypatch.setattr(thread_pool, "read_cpu_quota", lambda: 1)
    assert thread_pool.get_core_count() == 1
