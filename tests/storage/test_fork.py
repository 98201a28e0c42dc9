import multiprocessing
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from numba.core.compiler_lock import global_compiler_lock

from congener import Catalog, Library
from congener.errors import NotFoundError, StorageError

CHILD_TIMEOUT_SECONDS = 120


@contextmanager
def fork_child(function):
    """Fork at once. Yield a function that calls `function` in the child and returns its result."""
    context = multiprocessing.get_context("fork")
    parent_pipe, child_pipe = context.Pipe()

    def run_child():
        child_pipe.recv()
        try:
            child_pipe.send((function(), None))
        except BaseException:
            child_pipe.send((None, traceback.format_exc()))

    def call_in_child():
        parent_pipe.send(None)
        assert parent_pipe.poll(CHILD_TIMEOUT_SECONDS), "the child hangs"
        result, error_text = parent_pipe.recv()
        assert error_text is None, error_text
        return result

    child = context.Process(target=run_child)
    child.start()
    try:
        yield call_in_child
    finally:
        child.kill()
        child.join()


def assert_fork_error(function, *arguments):
    with pytest.raises(StorageError, match="'spawn' start method"):
        function(*arguments)


def run_script(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


@pytest.fixture
def library(tmp_path):
    with Library.create(tmp_path / "stock", "counts") as library:
        library.add([(f"m{n}", {n: 1}) for n in range(5)])
        yield library


@pytest.fixture
def other_library(tmp_path):
    with Library.create(tmp_path / "other", "counts") as library:
        yield library


@pytest.mark.parametrize("handle", ["new", "inherited", "catalog"])
def test_child_edits_survive_parent_close_and_reopen(library, handle):
    with Catalog(library.path.parent) as catalog:
        catalog.open("stock").search({1: 1})

        def add_compound():
            if handle == "catalog":
                child_library = catalog.open("stock")
            else:
                child_library = Library(library.path) if handle == "new" else library
            child_library.add([("child", {9: 1})])
            return [hit.id for hit in child_library.search({9: 1}).hits]

        with fork_child(add_compound) as call_in_child:
            catalog.close()
            library.close()
            assert len(library) == 5
            assert call_in_child() == ["child"]
    assert len(library) == 6
    library.close()
    assert [compound.id for compound in library.get("child")] == ["child"]
    assert library.check() == ([], [])


def test_parent_detects_replaced_library_after_fork(library):
    database = library._get_state().store.database
    with fork_child(int):
        pass
    Library(library.path).drop()
    Library.create(library.path, "counts").close()
    with pytest.raises(NotFoundError, match="dropped or restored"):
        database.acquire_connection()
    assert len(library) == 0


def test_unfinished_iterator_disables_only_its_library_in_child(library, other_library):
    with closing(iter(library)) as compounds:
        next(compounds)

        def use_libraries():
            assert_fork_error(len, library)
            assert_fork_error(Library, library.path)
            assert_fork_error(library.add, [("child", {9: 1})])
            assert_fork_error(library.drop)
            assert_fork_error(list, compounds)
            library.close()
            other_library.add([("child", {9: 1})])

        with fork_child(use_libraries) as call_in_child:
            call_in_child()
        assert [compound.id for compound in compounds] == ["m1", "m2", "m3", "m4"]
    assert (len(library), len(other_library)) == (5, 1)
    with fork_child(library.__len__) as call_in_child:
        assert call_in_child() == 5


def test_long_transaction_in_other_thread_disables_child(library, other_library, monkeypatch):
    monkeypatch.setattr("congener.storage.connections._FORK_TIMEOUT_SECONDS", 0.01)

    def use_libraries():
        assert_fork_error(len, library)
        assert_fork_error(len, other_library)
        library.close()

    with closing(iter(library)) as compounds, ThreadPoolExecutor(1) as executor:
        executor.submit(next, compounds).result()
        with fork_child(use_libraries) as call_in_child:
            call_in_child()


def test_fork_waits_for_short_transactions_in_other_threads(library, monkeypatch):
    monkeypatch.setattr("congener.storage.connections._FORK_TIMEOUT_SECONDS", 60)
    should_stop = threading.Event()

    def read_until_stopped():
        while not should_stop.is_set():
            assert len(library.get("m1")) == 1

    with ThreadPoolExecutor(2) as executor:
        readers = [executor.submit(read_until_stopped) for _ in range(2)]
        try:
            for n in range(5):
                with fork_child(lambda n=n: library.add([(f"c{n}", {n: 2})]).added) as call:
                    assert call() == 1
        finally:
            should_stop.set()
    assert [reader.result() for reader in readers] == [None, None]
    assert len(library) == 10


def test_fork_waits_for_compilation_in_other_thread():
    is_compiling = threading.Event()

    def hold_compiler_lock():
        with global_compiler_lock:
            is_compiling.set()
            threading.Event().wait(0.2)

    with ThreadPoolExecutor(1) as executor:
        executor.submit(hold_compiler_lock)
        is_compiling.wait()
        with fork_child(global_compiler_lock.acquire) as call_in_child:
            call_in_child()


def test_child_exit_does_not_end_parent_write_transaction(library):
    script = """
import os, sys
from pathlib import Path
from congener.storage.database import Database
database = Database(Path(sys.argv[1]))
with database.begin_write_transaction() as connection:
    connection.execute("PRAGMA cache_size = 1")  # so that uncommitted pages are in the log
    connection.execute("CREATE TABLE payload AS SELECT zeroblob(1000000) AS data")
    if os.fork() == 0:
        sys.exit()
    os.wait()
with database.begin_read_transaction() as connection:
    print(*connection.execute("SELECT length(data) FROM payload").fetchone())
    print(*connection.execute("PRAGMA integrity_check").fetchone())
"""
    assert run_script(script, library.path / "library.sqlite").split() == ["1000000", "ok"]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS's libraries do not support a fork")
@pytest.mark.parametrize("import_time", ["before_fork", "after_fork"])
def test_child_builds_and_searches_faiss_index_after_parent_used_openmp(import_time):
    script = """
import os, signal, sys
import faiss, numpy as np
if sys.argv[1] == "before_fork":
    import congener.inverted_index.ann_candidates
faiss.omp_set_num_threads(2)
faiss.normalize_L2(np.ones((20_000, 8), np.float32))
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(int(sys.argv[2]))
from congener.fingerprints import Fingerprints
from congener.inverted_index import ann_candidates
ann_candidates.get_core_count = lambda: 2
fingerprints = Fingerprints.from_counts([{n: 1, n + 1: 2, 1000 + n % 7: 1} for n in range(400)])
index = ann_candidates.AnnIndex.build(fingerprints.select_rows, 400, 4)
faiss.omp_set_num_threads(2)
index = ann_candidates.AnnIndex.from_bytes(index.to_bytes())
faiss.omp_set_num_threads(2)
queries = fingerprints.select_rows(np.full(10_001, 7))
print(7 in index.find_nearest(queries, 10, index.list_count)[-1])
"""
    assert run_script(script, import_time, CHILD_TIMEOUT_SECONDS) == "True"
