"""`not_in`, `unique` and `diverse`, against references that compare all pairs."""

from functools import cache

import distributed
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator

import congener
from congener.chemistry.identity import CompoundIdentity
from congener.search import parents, similarity

FAMILIES = [
    ["CC(=O)Oc1ccccc1C(=O)[O-].[Na+]", "CC(=O)Oc1ccccc1C(=O)O", "OC(=O)c1ccccc1OC(C)=O"],
    ["C[C@H](N)c1ccccc1", "C[C@@H](N)c1ccccc1", "CC(N)c1ccccc1", "Cl.C[C@H](N)c1ccccc1"],
    ["CC(=O)CC(=O)c1ccccc1", "CC(O)=CC(=O)c1ccccc1"],
    ["Cc1ccc2[nH]cnc2c1", "Cc1ccc2nc[nH]c2c1"],
    ["Cc1ccccc1O", "CC1CCCCC1O"],
    [f"OC(=O)c1ccccc1N{'.O' * count}" for count in range(12)],
    [f"{'C' * count}c1ccccc1C(=O)O" for count in range(1, 13)],
]
VENDOR = [family[index] for index in range(12) for family in FAMILIES if index < len(family)]
OWNED = [
    "[K+].[O-]C(=O)c1ccccc1OC(C)=O",
    "N[C@@H](C)c1ccccc1",
    "CC(=O)C=C(O)c1ccccc1",
    "Cc1ccc2nc[nH]c2c1",
    "CC1CCCCC1O",
    *FAMILIES[-1][:8],
]
QUERIES = ["OC(=O)c1ccccc1N", "C[C@@H](N)c1ccccc1", "CC(=O)Oc1ccccc1C(=O)O", "CCc1ccccc1C(=O)O"]

get_identity = cache(CompoundIdentity)


@cache
def is_owned(smiles):
    matches = {get_identity(smiles).classify(get_identity(owned)) for owned in OWNED}
    return bool(matches - {None, "stereoisomer"})


def select_reference(hits, not_in=None, unique=None):
    selected = {}
    for index, hit in enumerate(hits):
        if not (not_in and is_owned(hit.smiles)):
            selected.setdefault(get_identity(hit.smiles).parent_smiles if unique else index, hit)
    return list(selected.values())


@pytest.fixture(scope="module")
def catalog(tmp_path_factory):
    rows = [(f"V-{index}", smiles) for index, smiles in enumerate(VENDOR)]
    with congener.Catalog(tmp_path_factory.mktemp("triage")) as catalog:
        for name, compounds in ("whole", rows), ("head", rows[:9]), ("tail", rows[9:]):
            catalog.create(name).add(compounds)
        catalog.create("raw", standardize="none").add(rows)
        catalog.create("owned", fingerprint="morgan3", standardize="none").add(OWNED)
        catalog.load("sharded", rows, shards=2)
        yield catalog


@pytest.fixture(params=["whole", "head,tail", "raw", "sharded"])
def library(catalog, request):
    return catalog.open_libraries(request.param)


@pytest.fixture(
    params=[{"not_in": "owned"}, {"unique": "parent"}, {"not_in": ["owned"], "unique": "parent"}]
)
def options(request):
    return request.param


def test_search_equals_reference(library, options):
    for k in 1, 4, 100:
        expected = [
            select_reference(library.search(query, k=100).hits, **options)[:k] for query in QUERIES
        ]
        assert [library.search(query, k=k, **options).hits for query in QUERIES] == expected
        assert [result.hits for result in library.search_many(QUERIES, k=k, **options)] == expected


@pytest.mark.parametrize("count", [True, False])
def test_find_pages_equal_reference(library, options, count):
    filters = {"properties": {"heavy_atoms": {"max": 19}}, "lacks": "smarts:[Na]"}
    expected = select_reference(library.find(**filters).hits, **options)
    hits, after = [], None
    while not hits or after:
        page = library.find(limit=5, after=after, count=count, **filters, **options)
        assert page.total == (len(expected) if count else None)
        assert len(page.hits) == min(5, len(expected) - len(hits))
        hits, after = hits + page.hits, page.next
    assert hits == expected


def test_not_in_keeps_stereoisomers_and_removes_tautomers(catalog):
    kept = {hit.smiles for hit in catalog.open("whole").find(not_in="owned").hits}
    assert kept == {*FAMILIES[1][1:3], "Cc1ccccc1O", *FAMILIES[5], *FAMILIES[6][8:]}


@pytest.mark.parametrize("k", [1, 3, 20])
def test_unique_across_queries_gives_each_parent_to_its_best_query(library, k):
    queries = [*QUERIES, QUERIES[0]]
    pairs = [
        (index, hit)
        for index, query in enumerate(queries)
        for hit in library.search(query, k=100).hits
    ]
    expected, claimed = [[] for _ in queries], set()
    for index, hit in sorted(pairs, key=lambda pair: -pair[1].score):
        if (
            len(expected[index]) < k
            and (parent := get_identity(hit.smiles).parent_smiles) not in claimed
        ):
            claimed.add(parent)
            expected[index].append(hit)
    invalid, *results = library.search_many(["C1", *queries], k=k, unique="parent-across-queries")
    assert invalid.error
    assert [result.hits for result in results] == expected


@pytest.mark.parametrize("name", ["whole", "head,tail", "sharded"])
def test_diverse_equals_reference_max_min(catalog, name):
    library, generator = catalog.open_libraries(name), rdFingerprintGenerator.GetMorganGenerator(2)
    hits = library.search(QUERIES[0], threshold=0.05).hits
    parent_molecules = [Chem.MolFromSmiles(get_identity(hit.smiles).parent_smiles) for hit in hits]
    fingerprints = list(map(generator.GetSparseCountFingerprint, parent_molecules))
    scores = [DataStructs.BulkTanimotoSimilarity(row, fingerprints) for row in fingerprints]
    picks = [0]
    while len(picks) < 6:
        remaining = (index for index in range(len(hits)) if index not in picks)
        picks.append(min(remaining, key=lambda index: max(scores[index][pick] for pick in picks)))
    result = library.search(QUERIES[0], threshold=0.05, diverse=6)
    assert result.hits == [hits[index] for index in picks]
    assert library.search("[He]", k=5, diverse=2).hits == []


def test_not_in_takes_sharded_libraries_groups_and_sibling_names(catalog):
    expected = [hit.smiles for hit in catalog.open("owned").find(not_in="whole").hits]
    assert expected == []
    with congener.Library.open(catalog.path / "whole") as library:
        assert library.find(not_in="sharded").total == 0
        assert library.search("CCO", not_in=catalog.open_libraries("head,tail")).hits == []
        assert library.find(not_in=["owned"]).total == 19
    assert len(catalog.open("sharded").cluster(threshold=0.6, not_in="owned").ids) == 19


def test_not_in_follows_edits_of_the_other_library(make_library):
    library = make_library([("A", "CCO"), ("B", "CCCO"), ("C", "CCCCO")])
    owned = make_library([("1", "OCC"), ("2", "N")], "owned")
    for edit, expected in [
        (lambda: None, "BC"),
        (lambda: owned.add([("3", "CCC[O-].[Na+]")]), "C"),
        (lambda: owned.delete("1"), "AC"),
    ]:
        edit()
        assert "".join(hit.id for hit in library.search("CCO", not_in=owned).hits) == expected


def test_results_are_equal_when_whole_columns_are_computed(make_library, catalog, monkeypatch):
    monkeypatch.setattr(similarity, "_MAX_PROPERTY_CANDIDATES", 0)
    monkeypatch.setattr(parents, "_MAX_UNCACHED_ROWS", 0)
    library, owned = make_library(VENDOR), catalog.open("owned")
    for query in QUERIES:
        expected = select_reference(library.search(query, k=100).hits, owned, "parent")[:2]
        assert library.search(query, k=2, not_in=owned, unique="parent").hits == expected


def test_unique_reports_truncation_by_max_k(catalog):
    with congener.Library.open(catalog.path / "whole", limits=congener.Limits(max_k=3)) as library:
        result = library.search(QUERIES[0], threshold=0.01, unique="parent")
        assert (len(result.hits), result.truncated) == (3, True)
        result = library.search(QUERIES[0], threshold=1, unique="parent")
        assert (len(result.hits), result.truncated) == (1, False)


def test_invalid_triage_options_name_the_cause(catalog, make_library):
    library, counts = (
        catalog.open("whole"),
        make_library([{"id": "A", "counts": {1: 1}}], fingerprint="counts"),
    )
    for call, message in [
        (lambda: library.search("C", k=5, diverse=5), "needs a k above 5 or a threshold"),
        (lambda: library.find(diverse=5), "diverse needs a similarity query"),
        (lambda: library.find(not_in=[5]), "expected library names, not int"),
        (lambda: library.find(not_in="absent"), "no library named 'absent'"),
        (lambda: library.find(not_in=counts), "holds counts"),
        (lambda: counts.find(unique="parent"), "need structures"),
    ]:
        with pytest.raises(congener.CongenerError, match=message):
            call()


def test_not_in_reaches_the_shards_on_a_cluster(catalog):
    options = {"not_in": "owned", "unique": "parent"}
    expected = catalog.open("sharded").search(QUERIES[2], **options).hits
    addresses = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            **addresses,
        ) as cluster,
        congener.Catalog(catalog.path, scheduler=cluster.scheduler_address) as remote_catalog,
    ):
        library = remote_catalog.open("sharded")
        assert library.search(QUERIES[2], **options).hits == expected
        assert library.find(not_in="sharded").total == 0
