import pytest
from rdkit import Chem

from congener import CancelledError, Catalog, ConflictError, InvalidInputError
from congener.loading import reindexing

COMPOUNDS = [
    {"id": "salt", "smiles": "CC(=O)[O-].[Na+]", "fields": {"Price": "1,200", "Note": "µ"}},
    {"id": "twice", "smiles": "CCCCO", "fields": {"Price": "2,5"}},
    {"id": "drawn", "molfile": Chem.MolToMolBlock(Chem.MolFromSmiles("C[C@H](N)C(=O)O"))},
    {"id": "twice", "smiles": "CCCCCO"},
]


@pytest.fixture
def catalog(tmp_path):
    with Catalog(tmp_path) as catalog:
        yield catalog


def list_scores(library, **options):
    return [
        (hit.id, hit.score) for hit in library.search("CC(=O)O", threshold=0.01, **options).hits
    ]


@pytest.mark.parametrize("shards", [None, 2])
def test_copy_equals_load_with_new_configuration(catalog, shards, monkeypatch):
    monkeypatch.setattr(reindexing, "_BATCH_SIZE", 2)
    config = {"fingerprint": "ecfp4", "standardize": "none"}
    catalog.load("old", COMPOUNDS, shards=shards)
    catalog.load("expected", COMPOUNDS, **config)
    fractions = []
    copy = catalog.copy("old", "new", progress=lambda _, done: fractions.append(done), **config)
    expected = catalog.open("expected")
    assert list(copy) == list(catalog.open("old")) == list(expected)
    assert list_scores(copy) == list_scores(expected) != list_scores(catalog.open("old"))
    assert list_scores(copy, fields={"Price": {"max": 2}}) == list_scores(expected)[:1]
    assert (copy.info().shards, copy.info().fingerprint) == (shards, "ecfp4")
    assert copy.check() == ([], [])
    assert (fractions, fractions[-1]) == (sorted(fractions), 1)


def test_copy_omits_deleted_rows_and_accepts_edits(catalog):
    catalog.create("old", "atompair").add(COMPOUNDS)
    catalog.open("old").delete("twice")
    copy = catalog.copy("old", "new")
    copy.add([("acid", "CC(=O)O")])
    assert [compound.id for compound in copy] == ["salt", "drawn", "acid"]
    assert (len(catalog.open("old")), copy.info().fingerprint) == (2, "atompair")
    assert list_scores(copy)[:2] == [("acid", 1), ("salt", 1)]


def test_failed_copy_leaves_no_files(catalog):
    def cancel_copy(stage, _):
        if stage == "publishing":
            raise CancelledError

    catalog.create("old").add(COMPOUNDS)
    (catalog.path / ".staging-killed").mkdir()
    with pytest.raises(CancelledError):
        catalog.copy("old", "new", progress=cancel_copy)
    with pytest.raises(ConflictError, match="exists already"):
        catalog.copy("old", "old")
    with pytest.raises(InvalidInputError, match="holds structures"):
        catalog.copy("old", "new", fingerprint="counts")
    assert [path.name for path in catalog.path.iterdir()] == ["old"]
