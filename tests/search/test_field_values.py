import pytest

from congener import Catalog
from congener.models.field_values import SuggestOptions
from congener.search.field_values import resolve_names, suggest_values

VENDORS = ["Borealis", "Acme", "Acme", "Mace", "Mace", "Mace", "Deleted Ace"]


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    with Catalog(tmp_path_factory.mktemp("values")) as catalog:
        stock = catalog.create("stock")
        stock.add(
            {"id": f"S-{index}", "smiles": "C" * (9 - index), "fields": {"Vendor": vendor}}
            for index, vendor in enumerate(VENDORS)
        )
        stock.delete("S-6")
        fields = {"Name": "Straße", "Synonym": "STRASSE", "Vendor": "Acme", "Parent": "S-0"}
        catalog.create("other").add([{"id": "O-1", "smiles": "CCO", "fields": fields}])
        with catalog.open_libraries("stock,other").open_searcher() as searcher:
            yield searcher


@pytest.mark.parametrize(
    ("options", "expected_values"),
    [
        ({"field": "Vendor"}, ["Acme", "Mace", "Borealis"]),
        ({"field": "Vendor", "substring": "M"}, ["Mace", "Acme"]),
        ({"field": "Vendor", "substring": "ac", "limit": 1}, ["Acme"]),
        ({"field": "Absent"}, []),
    ],
)
def test_suggestions_rank_live_values_by_prefix_and_frequency(searcher, options, expected_values):
    assert suggest_values(searcher, SuggestOptions(**options)) == expected_values


def test_names_resolve_to_ids_before_whole_field_values(searcher):
    names = ["S-0", "ACME", "strasse", "Acm", "Deleted Ace"]
    results = resolve_names(searcher, names, ids_only=False)
    assert [
        (result.field, result.total, [hit.id for hit in result.hits]) for result in results
    ] == [
        (None, 1, ["S-0"]),
        ("Vendor", 3, ["S-1", "S-2", "O-1"]),
        ("Name", 1, ["O-1"]),
        (None, 0, []),
        (None, 0, []),
    ]
    assert resolve_names(searcher, ["Acme"], ids_only=True)[0].total == 0
