"""The `match` of similarity hits, and the order of hits that score 1.0."""

import pytest
from rdkit import Chem

import congener
from congener.chemistry.identity import CompoundIdentity

TEMPLATE = "C{}1COc2c(N3CCN(C)CC3)c(F)cc3c(=O)c(C(=O)O)cn1c23"
OFLOXACIN, LEVOFLOXACIN, DEXTROFLOXACIN = map(TEMPLATE.format, ("C", "[C@H]", "[C@@H]"))
TIES = [
    {"id": "racemate", "smiles": OFLOXACIN, "fields": {"stock": "1"}},
    {"id": "dextro", "smiles": DEXTROFLOXACIN, "fields": {"stock": "1"}},
    {"id": "hydrate", "smiles": LEVOFLOXACIN + ".O", "fields": {"stock": "1"}},
    {"id": "levo", "smiles": Chem.CanonSmiles(LEVOFLOXACIN), "fields": {"stock": "0"}},
]
THEOPHYLLINES = ["Cn1c(=O)c2[nH]cnc2n(C)c1=O", "Cn1c(=O)c2nc[nH]c2n(C)c1=O"]


def list_ids(result):
    return [hit.id for hit in result.hits]


@pytest.mark.parametrize("names", ["plain", "sharded", "first,second"])
def test_closer_match_precedes_other_hits_at_one_for_any_k(tmp_path, names):
    with congener.Catalog(tmp_path) as catalog:
        for index, name in enumerate(names.split(",")):
            rows = TIES[2 * index : 2 * index + 2] if "," in names else TIES
            catalog.load(name, rows, shards=2 if name == "sharded" else None)
        library = catalog.open_libraries(names)
        expected = ["levo", "hydrate", "racemate", "dextro"]
        for k in range(1, 6):
            assert list_ids(library.search(LEVOFLOXACIN, k=k)) == expected[:k]
        results = library.search_many(["c1ccccc1F", LEVOFLOXACIN, DEXTROFLOXACIN], k=1)
        assert list(map(list_ids, results)) == [["racemate"], ["levo"], ["dextro"]]
        for options in (
            {"approximate": True},
            {"contains": ["[$(cF)]"]},
            {"measure": "bhattacharyya"},
        ):
            assert list_ids(library.search(LEVOFLOXACIN, k=1, **options)) == ["levo"]
        assert list_ids(library.search(LEVOFLOXACIN, k=1, fields={"stock": {"in": ["1"]}})) == [
            "hydrate"
        ]


def test_neighbors_are_classified_and_ordered_by_match(make_library):
    library = make_library(TIES + [{"id": smiles, "smiles": smiles} for smiles in THEOPHYLLINES])
    nearest = [(result.hits[0].id, result.hits[0].match) for result in library.neighbors(k=1)]
    assert nearest == [
        ("dextro", "stereoisomer"),
        ("racemate", "stereoisomer"),
        ("levo", "same parent"),
        ("hydrate", "same parent"),
        (THEOPHYLLINES[1], "tautomer"),
        (THEOPHYLLINES[0], "tautomer"),
    ]


@pytest.mark.parametrize("stored", THEOPHYLLINES)
def test_inchi_query_scores_one_against_stored_tautomer(make_library, stored):
    library = make_library([("caffeine", "Cn1c(=O)c2c(ncn2C)n(C)c1=O"), ("drug", stored)])
    result = library.search(Chem.MolToInchi(Chem.MolFromSmiles(stored)), k=1)
    assert [(hit.id, hit.score, hit.match) for hit in result.hits] == [("drug", 1, "identical")]
    assert result.query.smiles == Chem.CanonSmiles(stored)
    [other] = set(THEOPHYLLINES) - {stored}
    hits = {hit.id: hit for hit in library.search(other).hits}
    assert (hits["drug"].match, hits["caffeine"].match) == ("tautomer", None)
    assert hits["drug"].score < 1


def test_query_limits_do_not_apply_to_hits(make_library):
    library = make_library([("salt", "CCN.Cl")])
    library.limits = congener.Limits(max_atoms=3)
    assert library.search("CCN").hits[0].match == library.lookup("CCN").match == "same parent"


def test_hits_with_another_skeleton_are_not_parsed(make_library, monkeypatch):
    library = make_library([("meta", "Cc1cccc(N)c1"), ("para", "Cc1ccc(N)cc1.Cl")])
    monkeypatch.setattr(CompoundIdentity, "classify", None)
    assert [hit.match for hit in library.search("Cc1ccccc1N").hits] == [None, None]


@pytest.mark.parametrize(
    ("stored", "query", "match"),
    [
        ("[H]/N=C(\\N)c1ccccc1", "NC(=N)c1ccccc1", "same parent"),
        ("C[N+](C)(C)CC(=O)O.[Cl-]", "C[N+](C)(C)CC(=O)[O-]", "same parent"),
        ("C[n+]1cc[nH]c1.[Cl-]", "Cn1ccnc1", "same parent"),
        ("NCCCC[C@H](N)C(=O)O.Cl", "NCCCC[C@H](N)C(=O)O", "same parent"),
        ("C[C@H]1CC[C@@H](O)CC1 |&1:1,4|", "C[C@H]1CC[C@@H](O)CC1", "identical"),
        ("C%(100)CCC%(100)O", "OC1CCC1", "identical"),
        ("OC1CCC1", "C%(100)CCC%(100)O", "identical"),
    ],
)
def test_other_drawing_of_parent_scores_one_with_match(make_library, stored, query, match):
    library = make_library([("a", stored)])
    [hit] = library.search(query).hits
    assert (hit.score, hit.match, library.lookup(query).match) == (1, match, match)
