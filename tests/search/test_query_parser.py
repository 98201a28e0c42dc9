import pytest
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator

import congener
from congener import Query
from congener.chemistry.identity import CompoundIdentity
from congener.search import query_parser
from tests.support.hits import get_ids

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2)


def test_query_accepts_text_molecule_counts_or_id(make_library):
    library = make_library([("aspirin", ASPIRIN), ("ethanol", "CCO")])
    molecule = Chem.MolFromSmiles(ASPIRIN)
    for query in [
        molecule,
        Chem.MolToMolBlock(molecule),
        Query(inchi=Chem.MolToInchi(molecule)),
        MORGAN.GetSparseCountFingerprint(molecule).GetNonzeroElements(),
        Query(id="aspirin"),
    ]:
        [hit] = library.search(query, k=1).hits
        assert (hit.id, hit.score) == ("aspirin", 1.0)


def test_id_query_requires_one_structure(make_library):
    library = make_library([("same", "CCO"), ("same", "OCC"), ("two", "CCN"), ("two", "CCC")])
    assert get_ids(library.search(id="same", k=2)) == ["same", "same"]
    with pytest.raises(congener.ConflictError, match="different structures"):
        library.search(id="two")
    with pytest.raises(congener.NotFoundError, match="'none'"):
        library.search(id="none")


def test_counts_library_rejects_structure_queries_and_filters(make_library):
    library = make_library([{"id": "x", "counts": {"GATT": 2, "7": 1}}], fingerprint="counts")
    assert library.search({7: 1, "GATT": 2}).hits[0].score == 1.0
    assert library.search(id="x").hits[0].score == 1.0
    for query, options in (
        ("CCO", {}),
        ({7: 1}, {"contains": "C"}),
        ({7: 1}, {"properties": {"mw": {}}}),
    ):
        with pytest.raises(congener.InvalidInputError, match="structure"):
            library.search(query, **options)


MACROCYCLE = "c9(cc1)ccc1" + "c(cc1)ccc1" * 10 + "c(cc1)ccc19"


@pytest.mark.parametrize(
    ("fingerprint", "smiles"), [("giant", "C" * 120 + "O"), ("morgan2", MACROCYCLE)]
)
def test_expensive_query_is_parsed_only_in_worker(make_library, monkeypatch, fingerprint, smiles):
    library = make_library([("same", smiles), ("other", "CCO")], fingerprint=fingerprint)
    library.search("CCO")
    molecule = Chem.MolFromSmiles(smiles)
    canonical = Chem.MolToSmiles(molecule)
    molecule.AddConformer(Chem.Conformer(molecule.GetNumAtoms()))  # its 2D layout would hang
    queries = [smiles, Query(id="same"), molecule, Chem.MolToMolBlock(molecule)]
    monkeypatch.setattr(CompoundIdentity, "__init__", None)
    for result in [library.search(smiles), *library.search_many(queries)]:
        hit = result.hits[0]
        assert (hit.id, hit.score, hit.match) == ("same", 1, "identical")
        assert result.query.smiles == canonical


def test_inexpensive_query_is_parsed_without_worker(nci, monkeypatch):
    monkeypatch.setattr(query_parser, "get_shared_pool", None)
    molecule = Chem.MolFromSmiles(ASPIRIN)
    queries = [ASPIRIN, molecule, Chem.MolToMolBlock(molecule), Chem.MolToInchi(molecule)]
    assert [get_ids(result)[0] for result in nci.search_many(queries)] == get_ids(
        nci.search(ASPIRIN, k=1)
    ) * 4


def test_expensive_query_times_out_without_failing_batch(make_library):
    library = make_library([("ethanol", "CCO")], fingerprint="giant")
    library.limits = congener.Limits(max_structure_seconds=0.001)
    with pytest.raises(congener.LimitError, match="max_structure_seconds"):
        library.search("C" * 999)
    slow, fast = library.search_many(["C" * 999, "CCO"])
    assert (isinstance(slow.error, congener.LimitError), get_ids(fast)) == (True, ["ethanol"])
