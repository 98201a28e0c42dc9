import gzip
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest

from congener.errors import CancelledError, InvalidInputError
from congener.library.local import Library
from congener.limits import Limits
from congener.loading import fingerprinting, writer
from tests.loading.crashing_config import CrashingFingerprintConfig
from tests.support.history_model import MOLECULES, assert_search_matches_rdkit


@pytest.fixture
def require_workers(monkeypatch):
    monkeypatch.setattr(fingerprinting, "_MAX_INLINE_CHARACTERS", 0)


def create_crashing_library(path, **limits):
    library = Library.create(path, standardize="none", limits=Limits(**limits))
    library._state = library._state._replace(
        fingerprint_config=CrashingFingerprintConfig(standardize="none")
    )
    return library


def assert_load_rolled_back(library):
    with closing(sqlite3.connect(library.path / "library.sqlite")) as connection:
        assert connection.execute("SELECT count(*) FROM compounds").fetchone() == (4,)
    assert not list(library.path.glob("segments/*"))
    assert_search_matches_rdkit(library)


@pytest.mark.usefixtures("require_workers")
def test_worker_crash_or_timeout_rejects_only_that_row(tmp_path):
    with create_crashing_library(tmp_path, max_structure_seconds=1) as library:
        report = library.load(zip("abcde", ["CCC", "CBr", "CI", "CF", "CCN"], strict=True))
        assert [(reject.id, reject.reason) for reject in report.rejects] == [
            ("b", "RDKit crashed on this structure"),
            ("c", "RDKit took too long and was stopped"),
            ("d", "RDKit failed on this structure"),
        ]
        assert [hit.id for hit in library.search("CCN").hits] == ["e", "a"]


@pytest.mark.usefixtures("require_workers")
def test_load_can_be_cancelled_while_worker_hangs(tmp_path):
    progress_calls = []

    def cancel_on_third_call(*_):
        progress_calls.append(1)
        if len(progress_calls) == 3:
            raise CancelledError

    with create_crashing_library(tmp_path, max_structure_seconds=600) as library:
        with pytest.raises(CancelledError):
            library.load(["CCO", "CI"], progress=cancel_on_third_call)
        assert len(library) == 0


@pytest.mark.parametrize("stage", ["reading", "indexing", "publishing"])
def test_cancelled_load_leaves_no_rows_or_files(library, stage):
    def cancel_at_stage(current_stage, _):
        if current_stage == stage:
            raise CancelledError

    with pytest.raises(CancelledError):
        library.load(MOLECULES, progress=cancel_at_stage)
    assert_load_rolled_back(library)


def test_truncated_or_unreadable_file_rolls_back_load(library, tmp_path):
    text = "".join(f"{smiles} m{n}\n" for n, smiles in enumerate(MOLECULES)).encode()
    (tmp_path / "whole.smi").write_bytes(text)
    (tmp_path / "cut.smi.gz").write_bytes(gzip.compress(text)[:-20])
    for invalid_source in tmp_path / "cut.smi.gz", tmp_path / "absent.smi", ["C1C"], []:
        with pytest.raises(InvalidInputError):
            library.load(tmp_path / "whole.smi", invalid_source)
        assert_load_rolled_back(library)


def test_report_notes_skipped_archive_members(library, tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("one.smi", "CO e\nCN f\n")
        archive.writestr("cover.txt", "Thank you for your order\n")
    report = library.load(tmp_path / "set.zip")
    assert report.added == 2
    assert any("cover.txt" in note for note in report.notes)


def test_second_load_waits_for_first(library):
    waiting, second = Event(), []

    def start_second_load(*_):
        if not second:
            second.append(pool.submit(library.load, MOLECULES, progress=lambda *_: waiting.set()))
            assert waiting.wait(60)

    with ThreadPoolExecutor(1) as pool:
        assert library.load(MOLECULES, progress=start_second_load).added == 48
        assert second[0].result().unchanged == 48


def test_transaction_size_is_bounded_for_wide_records(library, monkeypatch):
    chunk_counts, write_chunks = [], writer.LibraryWriter._write_chunks

    def count_chunks(self, chunks):
        chunk_counts.append(len(chunks))
        return write_chunks(self, chunks)

    monkeypatch.setattr(writer, "_CHUNKS_PER_TRANSACTION", 1000)
    monkeypatch.setattr(writer, "_BYTES_PER_TRANSACTION", 100_000)
    monkeypatch.setattr(writer.LibraryWriter, "_write_chunks", count_chunks)
    library.load({"id": f"w{n}", "smiles": "CO", "note": "x" * 10_000} for n in range(42))
    assert chunk_counts == [2, 2, 2]


@pytest.mark.parametrize("count", [3, 1001])
def test_adding_only_unreadable_compounds_returns_report(library, count):
    report = library.add([(f"x{n}", "C1C") for n in range(count)])
    assert (report.rows, report.rejected, len(library)) == (count, count, 4)
