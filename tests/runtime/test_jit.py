import os
import runpy
import stat
import tempfile
from pathlib import Path

import pytest
from numba import config

import congener
from congener.runtime import jit

PACKAGE_DIRECTORY = Path(congener.__file__).parent

KERNEL_SOURCE = """
from congener.runtime.jit import compile_kernel

@compile_kernel
def increment(value):
    return value + 1
"""


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """The fallback cache path, with all of numba's default locations unwritable even for root."""
    (tmp_path / "module.py").write_text(KERNEL_SOURCE)
    (tmp_path / "__pycache__").touch()
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp").chmod(0o1777)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path / "tmp" / f"congener-kernels-{os.geteuid()}"


def load_and_run_kernel(tmp_path):
    increment = runpy.run_path(tmp_path / "module.py", run_name="module")["increment"]
    assert increment(1) == 2
    return increment


def test_read_only_install_caches_in_private_directory(cache_directory, tmp_path):
    assert Path(load_and_run_kernel(tmp_path).stats.cache_path).parent == cache_directory
    assert stat.S_IMODE(cache_directory.stat().st_mode) == 0o700
    assert load_and_run_kernel(tmp_path).stats.cache_hits.total() == 1
    assert config.CACHE_DIR == ""


def test_run_if_cached_loads_a_kernel_but_never_compiles_one(cache_directory, tmp_path):
    assert not jit.run_if_cached(lambda: load_and_run_kernel(tmp_path))
    assert load_and_run_kernel(tmp_path).stats.cache_hits.total() == 0
    assert jit.run_if_cached(lambda: load_and_run_kernel(tmp_path))


@pytest.mark.parametrize("defect", ["writable", "writable parent", "symlink", "file", "owner"])
def test_unsafe_cache_directory_is_not_used(cache_directory, tmp_path, defect):
    if defect == "symlink":
        (tmp_path / "target").mkdir(0o700)
        cache_directory.symlink_to(tmp_path / "target")
    elif defect == "file":
        cache_directory.touch(0o600)
    elif defect == "owner":
        if os.geteuid() != 0:
            pytest.skip("only root can change a directory's owner")
        cache_directory.mkdir(0o700)
        os.chown(cache_directory, 12345, -1)
    else:
        cache_directory.mkdir(0o700)
        (cache_directory if defect == "writable" else cache_directory.parent).chmod(0o777)
    assert load_and_run_kernel(tmp_path).stats.cache_path is None


def test_digest_covers_every_kernel_module_and_no_unrelated_package():
    kernel_modules = [
        path for path in PACKAGE_DIRECTORY.rglob("*.py") if "\n@compile_" in path.read_text()
    ]
    assert PACKAGE_DIRECTORY / "inverted_index" / "rerank.py" in kernel_modules
    for path in kernel_modules:
        assert f"from {jit.__name__} import" in path.read_text()
        assert path in jit.list_kernel_sources(path.parent)
    for package in PACKAGE_DIRECTORY / "inverted_index", PACKAGE_DIRECTORY / "sketching/kernels":
        other_sources = set(jit.list_kernel_sources(package)).difference(package.glob("*.py"))
        assert {path.parent for path in other_sources} <= {PACKAGE_DIRECTORY}
    graph_sources = jit.list_kernel_sources(PACKAGE_DIRECTORY / "graph_index")
    assert PACKAGE_DIRECTORY / "graphs.py" in graph_sources
    assert PACKAGE_DIRECTORY / "inverted_index" / "simd.py" in graph_sources


def test_digest_changes_only_with_transitively_imported_kernel_packages(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_IMPORT_ROOT", tmp_path)
    sources = {
        "top": "from congener.middle.module import increment\nimport congener.plain.module\n",
        "middle": "from congener.bottom import module\n",
        "bottom": "",
        "unrelated": "",
    }
    paths = {name: tmp_path / "congener" / name / "module.py" for name in [*sources, "plain"]}
    for name, path in paths.items():
        path.parent.mkdir(parents=True)
        path.write_text(sources[name] + KERNEL_SOURCE if name in sources else "")

    def compute_digests():
        compute_digest = jit.compute_package_digest.__wrapped__
        return {name: compute_digest(paths[name].parent) for name in sources}

    for edited_package, expected_changes in [
        ("top", {"top"}),
        ("bottom", {"top", "middle", "bottom"}),
        ("unrelated", {"unrelated"}),
        ("plain", set()),
    ]:
        original_digests = compute_digests()
        paths[edited_package].write_text(paths[edited_package].read_text() + "# edited\n")
        changes = compute_digests().items() - original_digests.items()
        assert {name for name, _ in changes} == expected_changes
