import threading
from concurrent.futures import ThreadPoolExecutor

from congener.library.local import Library
from congener.storage.segments import SegmentFiles
from tests.support.history_model import MOLECULES, assert_search_matches_rdkit


def test_single_edits_leave_few_segments_and_no_orphaned_files(library, segment_files):
    for number in range(60):
        library.add([(f"e{number}", MOLECULES[number % 48])])
    library.close()
    assert len(library) == 108
    assert library.info().segments <= 8
    assert len(segment_files()) <= library.info().segments
    assert_search_matches_rdkit(library)


def test_merge_preserves_concurrent_edits(library, monkeypatch):
    merging, edited, write = threading.Event(), threading.Event(), SegmentFiles.write_segment

    def write_segment_after_edits(*arguments):
        merging.set()
        assert edited.wait(60)
        return write(*arguments)

    monkeypatch.setattr(SegmentFiles, "write_segment", write_segment_after_edits)
    for number in range(5):
        library.add([(f"e{number}", "CCCO")])
    assert merging.wait(60)
    library.delete("e1")
    library.add([("late", "CCCO"), ("e2", "CCCN")], "replace")
    assert_search_matches_rdkit(library)
    edited.set()
    library.close()
    assert [compound.id for compound in library][48:] == ["e0", "e3", "e4", "late", "e2"]
    assert_search_matches_rdkit(library)
    assert library.check() == ([], [])


def test_merge_removes_files_of_deleted_compounds(library, segment_files):
    library.delete(*(f"m{n}" for n in range(48)))
    library.close()
    assert (library.info().segments, segment_files()) == (0, [])
    assert library.search("CCO").hits == []


def test_searches_see_atomic_edits_during_concurrent_writes_and_merges(library):
    def replace_repeatedly(name):
        with Library(library.path) as handle:
            for number in range(40):
                handle.add([(name, "BrCBr"), (name, f"Br{'C' * (number + 2)}Br")], "replace")

    with ThreadPoolExecutor(2) as pool:
        editors = [pool.submit(replace_repeatedly, name) for name in "xy"]
        while not all(editor.done() for editor in editors):
            ids = [hit.id for hit in library.search("BrCBr", k=99).hits]
            assert {ids.count("x"), ids.count("y")} <= {0, 2}
        assert [editor.result() for editor in editors] == [None, None]
    assert len(library) == 52
    assert_search_matches_rdkit(library)
