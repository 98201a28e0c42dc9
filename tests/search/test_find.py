import pytest

import congener
from congener.storage import segments

ROWS = [
    {"id": f"C{length}", "smiles": "C" * length + "ON"[length % 2], "Name": f"Chain {length}"}
    for length in range(1, 41)
]
ALCOHOLS = [f"C{length}" for length in range(2, 41, 2)]


def list_ids(hits):
    return [hit.id for hit in hits]


def read_pages(library, **options):
    pages = [library.find(**options)]
    while pages[-1].next:
        pages.append(library.find(after=pages[-1].next, **options))
    return pages


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    with congener.Catalog(tmp_path_factory.mktemp("find")) as catalog:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(segments, "MAX_SEGMENT_ROWS", 16)
            catalog.create("local").add(ROWS)
        catalog.load("sharded", ROWS, shards=3)
        yield catalog


@pytest.mark.parametrize("names", ["local", "sharded", "sharded,local", "local,sharded"])
@pytest.mark.parametrize("count", [True, False])
def test_pages_list_every_match_once_in_load_order(catalog, names, count):
    pages = read_pages(catalog.open_libraries(names), contains="[OH]", limit=7, count=count)
    expected = [(name, id) for name in names.split(",") for id in ALCOHOLS]
    assert [(hit.library, hit.id) for page in pages for hit in page.hits] == expected
    assert {page.total for page in pages} == {len(expected) if count else None}
    assert all(page.hits for page in pages)


@pytest.mark.parametrize("name", ["local", "sharded"])
def test_find_without_filters_browses_the_library(catalog, name):
    library = catalog.open(name)
    assert list_ids(library.find_each()) == [row["id"] for row in ROWS]
    assert library.find(limit=0).to_dict() == {"total": 40, "next": None, "exact": True, "hits": []}


def test_result_has_fields_and_the_searched_smarts(catalog):
    result = catalog.open("local").find(contains="CO", fields={"Name": {"substring": "CHAIN 4"}})
    assert result.to_dict()["hits"][0] == {
        "library": "local",
        "id": "C4",
        "smiles": "CCCCO",
        "fields": {"Name": "Chain 4"},
    }
    assert result.to_dict()["patterns"] == [{"filter": "contains", "text": "CO", "smarts": ["CO"]}]
    assert result.to_pandas()["Name"].tolist() == ["Chain 4", "Chain 40"]


def test_paging_during_edits_neither_repeats_nor_skips(make_library):
    library = make_library(ROWS)
    first = library.find(contains="[OH]", limit=5)
    library.delete("C2", "C10", "C12")
    library.add([("new", "CO")])
    library.load([ROWS[3] | {"Name": "renamed"}], mode="replace")
    remaining = library.find(contains="[OH]", after=first.next)
    assert list_ids(remaining.hits) == [*ALCOHOLS[6:], "new"]


@pytest.mark.parametrize("cursor", ["?", "é", "bm90IGpzb24", "WyJsb2NhbCIsIiIsLTVd"])
def test_invalid_cursor_is_rejected(catalog, cursor):
    with pytest.raises(congener.InvalidInputError, match="not a cursor"):
        catalog.open("local").find(after=cursor)


def test_cursor_of_another_library_or_generation_is_rejected(tmp_path, catalog):
    with congener.Catalog(tmp_path) as other:
        other.load("reloaded", ROWS[:3], shards=1)
        cursor = other.open("reloaded").find(limit=1).next
        other.load("reloaded", ROWS[1:4], mode="sync")
        with pytest.raises(congener.ConflictError, match="reloaded since"):
            other.open("reloaded").find(after=cursor)
    with pytest.raises(congener.InvalidInputError, match="not a cursor"):
        catalog.open("local").find(after=cursor)


def test_libraries_with_different_fingerprints_can_be_combined(make_library):
    libraries = [make_library(["CCO"], "a"), make_library(["CO"], "b", fingerprint="morgan3")]
    assert congener.LibraryGroup(libraries).find(contains="CO").total == 2


def test_counts_library_supports_field_filters_only(make_library):
    library = make_library(
        [{"id": "x", "counts": {1: 2}, "fields": {"n": "1"}}], fingerprint="counts"
    )
    assert list_ids(library.find(fields={"n": {"max": 1}}).hits) == ["x"]
    with pytest.raises(congener.InvalidInputError, match="need structures"):
        library.find(lacks="C")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"limit": 10_001}, "max_k"), ({"limit": -1}, "limit"), ({"k": 3}, "unknown option 'k'")],
)
def test_invalid_option_is_named(catalog, options, message):
    with pytest.raises(congener.InvalidInputError, match=message):
        catalog.open("local").find(**options)
