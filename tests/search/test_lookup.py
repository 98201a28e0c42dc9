"""Lookup equals a comparison of the query with every stored compound."""

import pickle
import random
from itertools import product

import pytest
from rdkit import Chem

import congener
from congener import InvalidInputError, LimitError, Limits, LookupQuery
from congener.chemistry.identity import CompoundIdentity
from congener.models.hits import MATCHES
from congener.models.lookup import LookupResponse
from congener.models.records import Record
from congener.search.lookup_tasks import Target, find_duplicates

THEOPHYLLINE = "Cn1c(=O)c2[nH]cnc2n(C)c1=O"
THEOPHYLLINE_N9 = "Cn1c(=O)c2nc[nH]c2n(C)c1=O"
THEOPHYLLINE_KEY = "ZFXYFBGIUFBOJW-UHFFFAOYSA-N"
L_ALANINE, D_ALANINE = "C[C@H](N)C(=O)O", "C[C@@H](N)C(=O)O"
RELATED = [
    *(THEOPHYLLINE_N9, THEOPHYLLINE + ".O", THEOPHYLLINE, D_ALANINE, L_ALANINE + ".Cl", L_ALANINE),
    *("CC(N)C(=O)O", "CC(=O)CC(C)=O", "CC(O)=CC(C)=O", "C=CCC", "CC=CC", "C=CCO", "CCC=O"),
    *("CC(=O)O[Ca]OC(C)=O", "CC(=O)O", "[Na+].[Cl-]", "*CC", "N->[Pt](<-N)(Cl)Cl", "[13CH3]C(=O)O"),
]
# Over the size at which candidates are selected by key: stereoisomers, enols and alkene isomers.
ONE_SKELETON = [
    *(f"CC[C{a}H](Cl)[C{b}H](F)[C{c}H](Br)C(=O)CC" for a, b, c in product(("@", "@@"), repeat=3)),
    *(f"CC[C{a}H](Cl)[C{b}H](F)C(Br)=C(O)CC" for a, b in product(("@", "@@"), repeat=2)),
    *("CC[C@H](Cl)[C@H](F)[C@H](Br)C(O)=CC", "C=CC(Cl)C(F)C(Br)C(O)CC", "CCC(Cl)C(F)C(Br)C(O)C=C"),
    "CC[C@H](Cl)[C@H](F)[C@H](Br)C(=O)CC.O",
]


def list_matches(result):
    return [(hit.id, hit.match) for hit in result.hits]


def compute_inchikey(smiles):
    return CompoundIdentity(smiles).inchikey


def randomize_smiles(smiles):
    return Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 1, randomSeed=7)[0]


def compute_reference_matches(stored, query):
    """Classify `query` against each (id, identity) of `stored`."""
    if query.inchikey:
        matches = [(id, identity.classify_inchikey(query.inchikey)) for id, identity in stored]
    else:
        query_identity = CompoundIdentity(query.smiles)
        matches = [(id, query_identity.classify(identity)) for id, identity in stored]
    return sorted([pair for pair in matches if pair[1]], key=lambda pair: MATCHES.index(pair[1]))


@pytest.mark.parametrize("standardize", ["parent", "none"])
def test_lookup_equals_reference_after_edits_and_deletions(make_library, molecules, standardize):
    structures = [smiles for _, smiles, _ in molecules[:200]] + RELATED + ONE_SKELETON
    library = make_library(
        [(f"A{i}", smiles) for i, smiles in enumerate(structures)], standardize=standardize
    )
    library.lookup(THEOPHYLLINE_KEY)  # the column must follow the edits below
    generator = random.Random(1)
    library.delete(*(f"A{i}" for i in generator.sample(range(len(structures)), 30)))
    library.add([(f"B{i}", randomize_smiles(smiles)) for i, smiles in enumerate(RELATED)])
    library.add([("A3", L_ALANINE), ("B2", "CCCC")], mode="replace")
    stored = [(compound.id, CompoundIdentity(compound.smiles)) for compound in library]
    queries = [LookupQuery(smiles=randomize_smiles(smiles)) for smiles in structures[150:]]
    keys = list(filter(None, map(compute_inchikey, structures[180:])))
    queries += [LookupQuery(inchikey=key[:length]) for key in keys for length in (14, 27)]
    results = library.lookup_many(queries)
    for query, result in zip(queries, results, strict=True):
        assert list_matches(result) == compute_reference_matches(stored, query), query
    assert {result.match for result in results} >= {"identical", "stereoisomer", None}
    assert [library.lookup(query).hits for query in queries[::5]] == [r.hits for r in results[::5]]


def test_each_notation_finds_compound_with_closest_hit_first(make_library):
    library = make_library([("d", D_ALANINE), ("salt", L_ALANINE + ".Cl"), ("l", L_ALANINE)])
    molecule = Chem.MolFromSmiles(L_ALANINE)
    key = Chem.MolToInchiKey(molecule)
    for query in (
        *(molecule, L_ALANINE, Chem.MolToMolBlock(molecule), Chem.MolToInchi(molecule), key),
        *(f" InChIKey={key.lower()}\n", {"inchikey": key}, congener.Query(smiles=L_ALANINE)),
        Record(1, "q", key, {}),
    ):
        expected = [("l", "identical"), ("salt", "same parent"), ("d", "stereoisomer")]
        assert list_matches(library.lookup(query)) == expected
    assert {hit.match for hit in library.lookup(inchikey=key[:14]).hits} == {"stereoisomer"}
    result = library.lookup(LookupQuery(smiles=D_ALANINE + ".O", name="q"))
    assert pickle.loads(pickle.dumps(result)) == result
    assert result.to_dict() | {"hits": result.to_dict()["hits"][0]} == {
        "name": "q",
        "match": "same parent",
        "duplicate_of": None,
        "hits": {
            "library": "main",
            "id": "d",
            "smiles": D_ALANINE,
            "match": "same parent",
            "fields": {},
        },
    }


def test_inchi_is_identical_to_each_tautomer_with_that_inchi(make_library):
    library = make_library(
        [("n9", THEOPHYLLINE_N9), ("n7", THEOPHYLLINE), ("enol", "CC(O)=CC(C)=O")]
    )
    assert list_matches(library.lookup(THEOPHYLLINE)) == [("n7", "identical"), ("n9", "tautomer")]
    inchi = Chem.MolToInchi(Chem.MolFromSmiles(THEOPHYLLINE))
    assert list_matches(library.lookup(inchi)) == [("n9", "identical"), ("n7", "identical")]
    assert library.lookup("InChI=1S/C5H8O2/c1-4(6)3-5(2)7/h3H2,1-2H3").match == "tautomer"


def test_invalid_query_is_error_and_has_row(make_library):
    library = make_library([("a", "CCO")])
    with pytest.raises(InvalidInputError, match="malformed InChIKey"):
        library.lookup(THEOPHYLLINE_KEY[:-3])
    with pytest.raises(InvalidInputError, match="use lookup"):
        library.lookup_many("CCO")
    queries = [
        "OCC",
        "C1CC",
        "CCN",
        Record(4, "r", "CCO", {}, "bad row"),
        {"name": "e"},
        None,
        "CCO",
    ]
    results = library.lookup_many(queries)
    assert [bool(result.error) for result in results] == [0, 1, 0, 1, 1, 1, 0]
    LookupResponse.model_validate(results.to_dict())
    frame = results.to_pandas().fillna("")
    assert frame["query_id"].tolist() == ["1", "2", "3", "r", "e", "6", "7"]
    assert frame["match"].tolist() == ["identical", "", "", "", "", "", "identical"]
    assert (frame["error"][3], frame["duplicate_of"][6]) == ("bad row", "1")
    with pytest.raises(InvalidInputError, match="holds counts"):
        make_library([], "counts", fingerprint="counts").lookup("CCO")


@pytest.mark.parametrize("text", ["C))C1", "1CC1", "lCC", "(CCO", "C%1", "CC(C)(C)(C)C", "c1ccc1c"])
def test_invalid_smiles_with_fast_path_syntax_is_error(make_library, text):
    library = make_library([("a", "CCO"), ("b", "CC")])
    assert all(result.error for result in library.lookup_many([text, text]))
    assert library.load([text, "CCCl"], skip_known=library).rejected == 1


def test_comparison_that_is_too_complex_is_error(make_library, monkeypatch):
    library = make_library([("enol", "CC(O)=CC(C)=O")])
    monkeypatch.setattr("congener.chemistry.keto_enol.MAX_GENERATED_ATOMS", 0)
    with pytest.raises(LimitError):
        library.lookup("CC(=O)CC(C)=O")
    assert library.search("CC(=O)CC(C)=O").hits[0].match is None
    report = library.load([("keto", "CC(=O)CC(C)=O"), ("new", "CCO")], skip_known=library)
    assert (report.added, report.rejected) == (1, 1)


def test_duplicate_of_names_first_query_with_same_parent_or_tautomer(make_library):
    expected = [
        (compute_inchikey(L_ALANINE), None),
        (THEOPHYLLINE + ".O", None),
        (D_ALANINE, None),
        (L_ALANINE + ".Cl", "1"),
        (THEOPHYLLINE_N9, "2"),
        (THEOPHYLLINE_KEY, "2"),
        (THEOPHYLLINE_KEY[:14], None),
        (D_ALANINE, "3"),
        (compute_inchikey(L_ALANINE), "1"),
        ("CC(=O)CC(C)=O", None),
        ("CC(O)=CC(C)=O", "10"),
        (compute_inchikey("CCOC(=O)CC(C)=O"), None),
        ("CCOC(=O)/C=C(/C)O", "12"),
        ("OC1=CCCCC1", None),
        (compute_inchikey("O=C1CCCCC1"), "14"),
    ]
    results = make_library([]).lookup_many([query for query, _ in expected])
    assert [result.duplicate_of for result in results] == [name for _, name in expected]


def test_duplicates_within_one_skeleton_equal_reference(make_library):
    queries = [*ONE_SKELETON, *map(randomize_smiles, ONE_SKELETON)]
    identities = list(map(CompoundIdentity, queries))
    expected = [
        next((str(i + 1) for i in range(end) if query.classify(identities[i]) in MATCHES[:3]), None)
        for end, query in enumerate(identities)
    ]
    assert [result.duplicate_of for result in make_library([]).lookup_many(queries)] == expected


def test_comparison_count_is_linear_in_structures_of_one_skeleton(monkeypatch):
    comparisons, classify = [], CompoundIdentity.classify
    monkeypatch.setattr(
        CompoundIdentity, "classify", lambda *pair: comparisons.append(1) or classify(*pair)
    )
    structures = [
        "Oc1ccccc1" + "".join(f"[C{mark}H](F)" for mark in marks) + "C"
        for marks in product(("@", "@@"), repeat=6)
    ]
    structures += [
        "Oc1ccccc1" + "C" * length + "=" + "C" * (60 - length) for length in range(8, 58)
    ]
    assert find_duplicates(Limits(), list(map(Target, structures))) == list(range(len(structures)))
    assert len(comparisons) < len(structures)


def test_group_of_sharded_and_differently_fingerprinted_libraries(tmp_path):
    with congener.Catalog(tmp_path) as catalog:
        catalog.load("plain", [("d", D_ALANINE), ("l", L_ALANINE)], fingerprint="morgan3")
        catalog.load("sharded", [(f"s{i}", L_ALANINE) for i in range(4)], shards=2)
        group = catalog.open_libraries("sharded,plain")
        for query in L_ALANINE, compute_inchikey(L_ALANINE):
            assert [hit.id for hit in group.lookup(query).hits] == [
                "s0",
                "s1",
                "s2",
                "s3",
                "l",
                "d",
            ]
            assert group.lookup_many(["CC", query])[1].hits == group.lookup(query).hits


def test_inchikey_column_is_built_once_with_progress_and_only_for_keys(tmp_path, molecules):
    stages = []
    with congener.Library.create(
        tmp_path / "a", progress=lambda stage, _: stages.append(stage)
    ) as library:
        library.load([(id, smiles) for id, smiles, _ in molecules[:1100]])
        results = library.lookup_many([smiles for _, smiles, _ in molecules[:1100]] + ["C" * 600])
        assert [result.match for result in results] == ["identical"] * 1100 + [None]
        assert not stages
        library.precompute(["inchikey"])
        assert set(stages) == {"computing inchikey for a"}
    stages.clear()
    with congener.Library.open(
        tmp_path / "a", progress=lambda stage, _: stages.append(stage)
    ) as library:
        assert library.lookup(compute_inchikey(molecules[5][1])).hits[0].id == molecules[5][0]
    assert not stages


def test_request_limits_apply(make_library):
    path = make_library([(str(i), "CCO") for i in range(4)]).path
    limits = Limits(max_batch_queries=3, max_batch_hits=5, max_k=3)
    with congener.Library.open(path, limits=limits) as library:
        [result] = library.lookup_request(["CCO"])
        assert ([hit.id for hit in result.hits], result.truncated) == (["0", "1", "2"], True)
        with pytest.raises(LimitError, match="max_batch_queries"):
            list(library.lookup_request(["C"] * 4))
        with pytest.raises(LimitError, match="max_batch_hits"):
            list(library.lookup_request(["CCO"] * 2))
        library.limits = Limits(max_request_seconds=0)
        with pytest.raises(LimitError, match="max_request_seconds"):
            list(library.lookup_request(["CCO"]))
        library.limits = Limits(max_structure_seconds=1e-4)
        with pytest.raises(LimitError, match="max_structure_seconds"):
            library.lookup("[Na+]." + "C" * 1500 + "[O-]")


def test_approved_drugs_are_found_in_every_notation(make_library, shared_data):
    lines = (shared_data / "sets" / "approved_drugs.smi").read_text().splitlines()[1::25]
    drugs = [(id, smiles) for smiles, id, *_ in map(str.split, lines)]
    library = make_library(drugs)
    for write_query in Chem.MolToInchi, Chem.MolToInchiKey, Chem.MolToMolBlock:
        queries = [write_query(Chem.MolFromSmiles(smiles)) for _, smiles in drugs]
        for (id, _), result in zip(drugs, library.lookup_many(queries), strict=True):
            assert id in [hit.id for hit in result.hits]
