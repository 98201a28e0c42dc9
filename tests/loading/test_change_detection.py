from functools import partial

import pytest
from rdkit import Chem

from congener import Library
from congener.errors import ConflictError, InvalidInputError
from congener.loading import worker_tasks
from congener.models import loading
from congener.storage.row_matcher import RowMatcher
from tests.support.history_model import assert_search_matches_rdkit

INITIAL_CONTENTS = "a:CCO b:CCN c:CCC d:CCCl"


def parse_rows(text):
    return [tuple(pair.split(":")) for pair in text.split()]


def format_contents(library):
    assert_search_matches_rdkit(library)
    return " ".join(f"{compound.id}:{compound.smiles}" for compound in library)


def get_counts(report):
    assert report.rows == report.added + report.unchanged + report.rejected
    return report.added, report.unchanged, report.rejected, report.removed


@pytest.mark.parametrize(
    ("mode", "rows", "counts", "expected"),
    [
        ("add", "a:CCO e:CO", (1, 1, 0, 0), f"{INITIAL_CONTENTS} e:CO"),
        ("add", "a:OCC", (0, 1, 0, 0), INITIAL_CONTENTS),
        ("add", "e:CO e:CN e:CO", (2, 1, 0, 0), f"{INITIAL_CONTENTS} e:CO e:CN"),
        ("add", "a:C1C e:CO", (1, 0, 1, 0), f"{INITIAL_CONTENTS} e:CO"),
        ("append", "a:CO b:CCN", (1, 1, 0, 0), f"{INITIAL_CONTENTS} a:CO"),
        ("replace", "a:CO a:CN b:NCC", (2, 1, 0, 1), "b:CCN c:CCC d:CCCl a:CO a:CN"),
        ("replace", "a:CO a:CCO", (1, 1, 0, 0), f"{INITIAL_CONTENTS} a:CO"),
        ("replace", "a:C1C b:CN", (1, 0, 1, 1), "a:CCO c:CCC d:CCCl b:CN"),
        ("replace", "a:CO a:C1C", (1, 0, 1, 0), f"{INITIAL_CONTENTS} a:CO"),
        ("sync", "a:CCO b:CN c:C1C e:CO", (2, 1, 1, 2), "a:CCO c:CCC b:CN e:CO"),
        ("sync", "a:CO b:CO c:CO d:CO", (4, 0, 0, 4), "a:CO b:CO c:CO d:CO"),
    ],
)
@pytest.mark.parametrize("use_add", [False, True])
def test_mode_determines_contents_and_counts(library, use_add, mode, rows, counts, expected):
    write = library.add if use_add and mode != "sync" else partial(library.load, force=True)
    assert get_counts(write(parse_rows(rows), mode=mode)) == counts
    assert format_contents(library) == expected
    assert get_counts(write(parse_rows(rows), mode=mode)) == (
        0,
        counts[0] + counts[1],
        counts[2],
        0,
    )
    assert format_contents(library) == expected


@pytest.mark.parametrize("other", [("a", "CO"), {"id": "a", "smiles": "CCO", "price": "1"}])
@pytest.mark.parametrize("method", ["load", "add"])
def test_mode_add_rejects_existing_id_with_other_contents(library, method, other):
    with pytest.raises(ConflictError, match=r"'a' is already.*append.*replace.*sync"):
        getattr(library, method)([*((f"n{n}", "CO") for n in range(40)), other])
    assert (format_contents(library), library.get_field_names()) == (INITIAL_CONTENTS, [])


@pytest.mark.parametrize("mode", ["replace", "sync"])
def test_replacing_an_id_removes_its_unmatched_rows(library, mode):
    library.add([("a", "CO")], "append")
    assert get_counts(library.load(parse_rows(INITIAL_CONTENTS), mode=mode)) == (0, 4, 0, 1)
    assert format_contents(library) == INITIAL_CONTENTS


def test_many_rows_with_one_id_reload_unchanged(library):
    rows = [{"id": "x", "smiles": "CO", "well": str(n)} for n in range(100)]
    library.load(rows)
    assert get_counts(library.load(rows[1:], mode="replace")) == (0, 99, 0, 1)


def test_field_change_is_not_fingerprinted_again(library, monkeypatch):
    library.load([{"id": "a", "smiles": "CCO", "price": "1", "unit": "g"}], mode="replace")
    low_price_filter = {"price": {"max": 5}}
    assert [hit.id for hit in library.search("CCO", fields=low_price_filter).hits] == ["a"]
    monkeypatch.setattr(worker_tasks.FingerprintConfig, "compute_fingerprint", None)
    same = library.load([{"id": "a", "smiles": "CCO", "unit": "g", "price": "1"}])
    repriced = library.load([{"id": "a", "smiles": "CCO", "price": "9"}], mode="replace")
    monkeypatch.undo()
    assert (get_counts(same), get_counts(repriced)) == ((0, 1, 0, 0), (1, 0, 0, 1))
    assert library.get("a")[0].fields == {"price": "9"}
    assert library.search("CCO", fields=low_price_filter).hits == []
    assert library.check() == ([], [])


def test_molfile_is_stored_and_reloads_unchanged(library):
    molfile = Chem.MolToMolBlock(Chem.MolFromSmiles("c1ccccc1O"))
    rows = [{"id": "p", "molfile": molfile}]
    assert [get_counts(write(rows))[:2] for write in (library.load, library.load, library.add)] == [
        (1, 0),
        (0, 1),
        (0, 1),
    ]
    assert library.get("p")[0].original.rstrip() == molfile.rstrip()


def test_sync_requires_confirmation_to_remove_over_half(library):
    prompts = []
    with pytest.raises(ConflictError, match="remove 3 of the library's 4"):
        library.load(parse_rows("a:CCO e:CO"), mode="sync", confirm=prompts.append)
    assert (len(prompts), format_contents(library)) == (1, INITIAL_CONTENTS)
    assert library.load(parse_rows("a:CCO"), mode="sync", confirm=lambda _: True).removed == 3
    assert library.load(parse_rows("e:CO"), mode="sync", force=True).removed == 1


def test_sync_retains_compound_of_unparsable_row(library, tmp_path):
    path = tmp_path / "weekly.jsonl"
    path.write_text('{"id": "a", "smiles": "CCO"}\n{"id": "b", "smi\n{"id": "c", "smiles": "CO"}\n')
    assert get_counts(library.load(path, mode="sync")) == (1, 1, 1, 2)
    assert format_contents(library) == "a:CCO b:CCN c:CO"


def test_all_rejects_are_counted_and_reported_to_callback(library, monkeypatch):
    monkeypatch.setattr(loading, "MAX_LISTED_REJECTS", 2)
    reported = []

    def record_reject(record, _):
        reported.append((record.row, len(library.add([("a", "CCO")]).rejects)))  # no lock is held

    report = library.load(
        parse_rows("e:CO f:C1C g:N/A h\ud800:CO"), name="mine", on_reject=record_reject
    )
    assert get_counts(report) == (1, 0, 3, 0)
    assert [(r.file, r.row, r.id, r.text) for r in report.rejects] == [
        ("mine", 2, "f", "C1C"),
        ("mine", 3, "g", "N/A"),
    ]
    assert reported == [(2, 0), (3, 0), (4, 0)]
    with pytest.raises(InvalidInputError, match="no readable structure: row 1: "):
        library.load(parse_rows("i:CO j:C1C k:C1C"), parse_rows("l:C1C"))


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("append", "b:CCN c:CCC d:CCCl e:CO f:CN g:CF e:CS h:CBr"),
        ("replace", "b:CCN c:CCC d:CCCl e:CO f:CN g:CF h:CBr"),
        ("sync", "b:CCN c:CCC e:CO f:CN g:CF h:CBr"),
    ],
)
@pytest.mark.parametrize("stage", ["reading", "publishing"])
def test_edits_succeed_during_uncommitted_load(library, stage, mode, expected):
    def apply_edits(current_stage, _):
        if current_stage == stage and library.get("a"):
            library.delete("a")
            library.add(parse_rows("e:CS f:CN h:CBr"))
            assert library.check() == ([], [])
            assert format_contents(library) == "b:CCN c:CCC d:CCCl e:CS f:CN h:CBr"

    library.load(parse_rows("b:CCN c:CCC e:CO f:CN g:CF"), mode=mode, progress=apply_edits)
    assert format_contents(library) == expected
    assert library.check() == ([], [])


@pytest.mark.parametrize("mode", ["replace", "sync"])
@pytest.mark.parametrize("loaded", ["x:CO x:CS", "x:CN x:CS", "x:CO x:CN", "x:CS"])
@pytest.mark.parametrize("edited", ["x:CF", "x:CO x:CF", "x:CS"])
def test_concurrent_replacements_of_one_id_are_serializable(tmp_path, mode, loaded, edited):
    def apply_edits(stage, _):
        if stage == "publishing":
            library.add(parse_rows(edited), "replace")

    with Library.create(tmp_path / "raced") as library:
        library.add(parse_rows("x:CO x:CN"))
        library.load(parse_rows(loaded), mode=mode, progress=apply_edits, force=True)
        assert format_contents(library) in (loaded, edited)
        assert library.check() == ([], [])


def test_concurrent_identical_field_changes_leave_one_compound(library):
    rows = [{"id": "a", "smiles": "CCO", "price": "1"}]

    def apply_edits(stage, _):
        if stage == "publishing":
            library.add(rows, "append")

    library.load(rows, mode="replace", progress=apply_edits)
    assert [compound.fields for compound in library.get("a")] == [{"price": "1"}]


def test_concurrent_edit_causes_id_conflict(library):
    with pytest.raises(ConflictError, match="'e' is already"):
        library.load(parse_rows("e:CO"), progress=lambda *_: library.add(parse_rows("e:CN")))
    assert format_contents(library) == f"{INITIAL_CONTENTS} e:CN"


def test_rows_with_one_id_share_one_lookup(library, monkeypatch):
    lookups, select_rows = [], RowMatcher._select_rows

    def record_lookup(matcher, condition, *parameters):
        lookups.extend(parameters)
        return select_rows(matcher, condition, *parameters)

    monkeypatch.setattr(RowMatcher, "_select_rows", record_lookup)
    rows = [{"id": "a", "smiles": "CO", "well": str(number)} for number in range(70)]
    assert library.load(rows, mode="append").added == 70
    assert lookups == ["a"]
