import pytest

import congener
from congener.models.analysis import PickResult
from tests.support.diversity import pick_by_brute_force


def list_picks(result):
    return [(hit.id, hit.score) for hit in result.hits]


@pytest.mark.parametrize(("seed", "fraction"), [(0, 0.8444), (1, 0.1343)])
def test_picks_equal_brute_force_from_seeded_first_pick(compounds, library, seed, fraction):
    expected = pick_by_brute_force(compounds.scores, 999, int(fraction * len(compounds.ids)))
    result = library.pick(999, seed=seed)
    assert list_picks(result) == [(compounds.ids[index], score) for index, score in expected]
    assert PickResult.from_dict(result.to_dict()) == result


def test_avoided_libraries_count_as_earlier_picks(compounds):
    head, tail = map(compounds.catalog.open, ["head", "tail"])
    scores = compounds.scores[:100:3]
    expected = pick_by_brute_force(scores[:, :100:3], 20, None, scores[:, 100:].max(axis=1))
    for avoid in "tail", [tail]:
        result = head.pick(n=20, avoid=avoid, fields={"plate": {"in": ["0"]}})
        assert list_picks(result) == [(compounds.ids[3 * i], score) for i, score in expected]
    assert [hit.score for hit in tail.pick(2, avoid=[compounds.whole]).hits] == [1, 1]
    assert list(result.to_pandas()) == ["id", "smiles", "score", "library", "plate"]


def test_avoided_library_must_have_same_fingerprint(compounds, make_library):
    with pytest.raises(congener.InvalidInputError, match="`avoid` needs comparable scores"):
        compounds.whole.pick(5, avoid=[make_library(["CCO"])])


def test_empty_library_has_empty_results(make_library):
    library = make_library([])
    assert (library.pick(5).hits, library.split(0.5).ids) == ([], [])
    assert library.cluster(0.5).cluster_count == 0


def test_structure_filters_apply_on_shards(make_library, tmp_path):
    make_library(["CCCO.Cl"], "owned")
    rows = [(smiles, smiles) for smiles in ("CCO", "CCCO", "CCN", "c1ccccc1O", "C" * 30 + "O")]
    with congener.Catalog(tmp_path) as catalog:
        catalog.load("vendor", rows, shards=2)
        filters = {"contains": "[OH]", "not_in": "owned", "properties": {"logp": {"max": 5}}}
        result = catalog.open("vendor").pick(5, avoid="owned", **filters)
    assert [hit.id for hit in result.hits] == ["c1ccccc1O", "CCO"]
