"""Random sequences of mutations, compared with a reference model and a full scan."""

import random
import resource
import subprocess
from contextlib import contextmanager

import pytest

from congener.errors import StorageError
from congener.library.local import Library
from tests.support.history_model import (
    MOLECULES,
    Mutation,
    assert_search_matches_rdkit,
    read_library_rows,
    run_kill_trials,
)


@pytest.mark.parametrize("seed", range(3))
def test_random_history_matches_reference_model(library, tmp_path, caplog, seed):
    generator, expected_rows = random.Random(seed), read_library_rows(library)
    backup_rows = expected_rows
    library.backup(tmp_path / "backup")
    with Library(library.path) as second_handle:
        for _ in range(120):
            step = generator.random()
            if step < 0.06:
                library.close()
            elif step < 0.12:
                assert library.check() == ([], [])
            elif step < 0.15:
                library.backup(tmp_path / "backup")
                backup_rows = expected_rows
            elif step < 0.17:
                library.close()
                second_handle.close()
                Library.restore(library.path, tmp_path / "backup", replace=True).close()
                expected_rows = backup_rows
            else:
                mutation = Mutation.generate_random(generator)
                mutation.apply_to_library(second_handle if step > 0.9 else library)
                expected_rows = mutation.compute_expected_rows(expected_rows)
            for handle in library, second_handle:
                if generator.random() < 0.6:  # so that a handle also has to skip versions
                    assert read_library_rows(handle) == expected_rows
                    assert_search_matches_rdkit(handle, generator.choice(MOLECULES))
                    filtered_hits = handle.search(
                        "CCO", k=1000, fields={"batch": {"in": ["b"]}}
                    ).hits
                    all_hits = handle.search("CCO", k=1000).hits
                    assert filtered_hits == [hit for hit in all_hits if hit.fields["batch"] == "b"]
    assert not caplog.records


def test_killed_writer_loses_no_commit_and_leaves_no_partial_load(tmp_path):
    counts = run_kill_trials(tmp_path / "library", kill_count=5, seed=1)
    assert sum(number for outcome, number in counts.items() if outcome.startswith("kills")) == 5


@contextmanager
def limit_file_size(size):
    old_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, old_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old_limits)


def assert_failures_preserve_state(library, limit_space):
    generator, expected_rows, failure_count = random.Random(0), read_library_rows(library), 0
    for _ in range(60):
        mutation = Mutation.generate_random(generator)
        try:
            with limit_space(generator.randrange(150_000)):
                try:
                    mutation.apply_to_library(library)
                finally:
                    library.close()  # waits for the merge, which is subject to the limit too
            expected_rows = mutation.compute_expected_rows(expected_rows)
        except StorageError:
            failure_count += 1
        assert read_library_rows(library) == expected_rows
        assert_search_matches_rdkit(library)
    assert 5 < failure_count < 55
    assert library.check() == ([], [])
    assert len(list((library.path / "segments").iterdir())) <= library.info().segments


def test_failed_writes_preserve_committed_state(library):
    library.add([{"id": s, "smiles": s, "batch": "a"} for s in MOLECULES[:9]])
    library.delete(*MOLECULES[:5])
    assert_search_matches_rdkit(library)
    library.close()  # every kernel is compiled by now, and has no cache to write
    assert_failures_preserve_state(library, lambda free_bytes: limit_file_size(free_bytes // 2))


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a small file system here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_full_disk_preserves_committed_state(library, small_disk, tmp_path):
    @contextmanager
    def limit_free_space(free_bytes):
        filler = small_disk / "filler"
        with filler.open("wb", buffering=0) as file:
            file.truncate(file.write(bytes(5_000_000)) - free_bytes)
        try:
            yield
        finally:
            filler.unlink()

    library.backup(tmp_path / "backup")
    with Library.restore(small_disk / "library", tmp_path / "backup") as restored:
        assert_failures_preserve_state(restored, limit_free_space)
