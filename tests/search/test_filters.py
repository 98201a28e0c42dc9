from functools import cache
from unittest.mock import Mock

import pytest
from rdkit import Chem
from rdkit.Chem import QED, Descriptors, FilterCatalog

from congener.search import field_columns, filters, property_columns, similarity

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"


@cache
def load_alert_catalog():
    parameters = FilterCatalog.FilterCatalogParams()
    for catalog in parameters.FilterCatalogs.PAINS, parameters.FilterCatalogs.BRENK:
        parameters.AddCatalog(catalog)
    return FilterCatalog.FilterCatalog(parameters)


def create_matcher(smarts):
    return lambda molecule: molecule.HasSubstructMatch(Chem.MolFromSmarts(smarts))


@pytest.mark.parametrize(
    ("options", "is_match"),
    [
        (
            {"properties": {"mw": {"min": 300, "max": 320}}},
            lambda molecule: 300 <= Descriptors.MolWt(molecule) <= 320,
        ),
        (
            {"properties": {"logp": {"below": 0}}},
            lambda molecule: Descriptors.MolLogP(molecule) < 0,
        ),
        (
            {"properties": {"rings": {"max": 0}, "tpsa": {"above": 90}}},
            lambda molecule: (
                not molecule.GetRingInfo().NumRings() and Descriptors.TPSA(molecule) > 90
            ),
        ),
        (
            {
                "properties": {
                    "charge": {"max": 0},
                    "fraction_csp3": {"min": 0.5},
                    "aromatic_rings": {"min": 1},
                }
            },
            lambda molecule: (
                Chem.GetFormalCharge(molecule) <= 0
                and Descriptors.FractionCSP3(molecule) >= 0.5
                and Descriptors.NumAromaticRings(molecule) >= 1
            ),
        ),
        (
            {"contains": "[Br]", "properties": {"qed": {"min": 0.6}}},
            lambda molecule: create_matcher("[Br]")(molecule) and QED.qed(molecule) >= 0.6,
        ),
        (
            {"contains": "[Br]", "exclude_alerts": "PAINS, brenk"},
            lambda molecule: (
                create_matcher("[Br]")(molecule) and not load_alert_catalog().HasMatch(molecule)
            ),
        ),
        ({"contains": ["c1ccncc1"]}, create_matcher("c1ccncc1")),
        ({"contains": ["[Cu]"]}, create_matcher("[Cu]")),
        ({"contains": ["C1CC1[Se]"]}, lambda molecule: False),
        (
            {"lacks": ["c1ccccc1", "[OH]"]},
            lambda molecule: (
                not create_matcher("c1ccccc1")(molecule) and not create_matcher("[OH]")(molecule)
            ),
        ),
        (
            {"contains": "Cl", "lacks": "[#7]", "properties": {"heavy_atoms": {"max": 12}}},
            lambda molecule: (
                create_matcher("Cl")(molecule)
                and not create_matcher("[#7]")(molecule)
                and molecule.GetNumHeavyAtoms() <= 12
            ),
        ),
    ],
)
@pytest.mark.parametrize("max_eager_count", [10**6, 0])
def test_filtered_search_returns_top_hits_that_match_filter(
    nci, molecules, options, is_match, max_eager_count, monkeypatch
):
    monkeypatch.setattr(filters, "_MAX_EAGER_SCREEN_HITS", max_eager_count)
    monkeypatch.setattr(property_columns, "CHUNK_ROWS", 10)  # defers expensive properties
    matching_ids = {id for id, _, molecule in molecules if is_match(molecule)}
    expected = [hit for hit in nci.search(ASPIRIN, k=10_000).hits if hit.id in matching_ids]
    assert nci.search(ASPIRIN, **options).hits == expected[:10]
    assert nci.search(ASPIRIN, threshold=0.1, **options).hits == [
        hit for hit in expected if hit.score >= 0.1
    ]
    assert nci.search_many([ASPIRIN] * 2, k=3, **options)[1].hits == expected[:3]
    in_load_order = [id for id, _, _ in molecules if id in matching_ids]
    page = nci.find(limit=5, count=False, **options)
    assert [hit.id for hit in page.hits] == in_load_order[:5]
    assert nci.find(**options).total == len(in_load_order)


def test_filters_apply_to_parent_and_reflect_edits(make_library):
    library = make_library([("salt", "CCN.Cc1ccc(cc1)S(=O)(=O)O"), ("heavy", "CCNc1ccccc1")])
    options = {"properties": {"mw": {"max": 60}}, "lacks": "S"}
    assert [hit.id for hit in library.search("CCN", **options).hits] == ["salt"]
    library.add([("new", "CCCN")])
    library.delete("salt")
    assert [hit.id for hit in library.search("CCN", **options).hits] == ["new"]


def test_field_predicates_compare_text_or_numbers(make_library):
    prices = {"a": "1,5", "b": "007", "c": "on request", "d": "1e5"}
    compounds = [
        {"id": id, "smiles": "CCO", "fields": {"Price": text}} for id, text in prices.items()
    ]
    library = make_library([*compounds, {"id": "e", "smiles": "CCO"}])

    def find_matching_ids(**predicate):
        return "".join(hit.id for hit in library.search("CCO", fields={"Price": predicate}).hits)

    assert find_matching_ids() == "abcd"
    assert find_matching_ids(min=1.5, max=7) == "ab"
    assert find_matching_ids(above=1.5) == "bd"
    assert find_matching_ids(among=["7", "on request"]) == "c"
    assert find_matching_ids(among=[]) == ""
    library.load([{"id": "c", "smiles": "CCO", "fields": {"Price": "2"}}], mode="replace")
    assert find_matching_ids(min=1.5, max=7) == "abc"


def test_batch_evaluates_patterns_once_with_the_same_hits(nci, molecules):
    queries = [smiles for _, smiles, _ in molecules[:40]]
    options = {"lacks": "c1ccccc1", "k": 3}
    assert nci.search_many(queries, **options) == [
        nci.search(query, **options) for query in queries
    ]


def test_expensive_column_is_built_only_for_a_selective_filter(make_library, monkeypatch):
    monkeypatch.setattr(property_columns, "CHUNK_ROWS", 10)
    monkeypatch.setattr(similarity, "_MAX_PROPERTY_CANDIDATES", 100)
    library = make_library([(str(length), "C" * length) for length in range(1, 200)])
    assert len(library.search("CCCC", properties={"logp": {"min": 0}}).hits) == 10
    assert not list(library.path.glob("segments/*.logp.npy"))
    assert [hit.id for hit in library.search("CCCC", properties={"logp": {"min": 77.7}}).hits] == [
        "199"
    ]
    assert list(library.path.glob("segments/*.logp.npy"))


def test_many_fields_are_read_in_one_pass_and_cached(make_library, monkeypatch):
    fields = {f"assay {number}": str(number) for number in range(17)}
    library = make_library([{"id": "a", "smiles": "CCO", "fields": fields}])
    read_field_pages = Mock(wraps=field_columns.read_field_pages)
    monkeypatch.setattr(field_columns, "read_field_pages", read_field_pages)
    for maximum, expected_total in (16, 1), (15, 0):
        assert (
            library.find(fields={name: {"max": maximum} for name in fields}).total == expected_total
        )
    assert read_field_pages.call_count == 1
