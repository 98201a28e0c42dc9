"""Local, sharded and remote libraries have the same methods, results and exceptions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem

import congener
from congener import Query
from tests.support.servers import ASPIRIN

ASPIRIN_KEY = "BSYNRYMUTXBXSQ-UHFFFAOYSA-N"


@pytest.fixture(params=["local main", "local sharded", "remote main", "remote sharded"])
def library(request, service):
    location, name = request.param.split()
    return getattr(service, location).open(name)


@pytest.fixture(params=["local", "remote"])
def catalog(request, service):
    existing_names = service.local.list_names()
    yield getattr(service, request.param)
    for name in set(service.local.list_names()) - set(existing_names):
        service.local.drop(name)


def list_ids(result):
    return [hit.id for hit in result.hits]


def test_search_accepts_every_query_form(library, service):
    molecule = Chem.MolFromSmiles(ASPIRIN)
    expected = service.local.open(library.name).search(ASPIRIN, k=3)
    assert [(hit.id, hit.match) for hit in expected.hits] == [
        ("aspirin", "identical"),
        ("salt", "same parent"),
        ("salicylic", None),
    ]
    for query in ASPIRIN, molecule, Chem.MolToMolBlock(molecule), Chem.MolToInchi(molecule):
        assert library.search(query, k=np.int64(3)).to_dict() == expected.to_dict()
    by_id = library.search(id="aspirin", k=3)
    assert (by_id.name, by_id.hits) == ("aspirin", expected.hits)
    assert library.search(Query(smiles=ASPIRIN, name="q")).name == "q"
    assert pickle.loads(pickle.dumps(by_id)) == by_id


def test_search_applies_filters(library):
    options = congener.SearchOptions(fields={"Vendor": {"in": ["Acme"]}}, contains="[OH]")
    result = library.search("CCO", options, properties={"mw": {"min": 150}})
    assert (list_ids(result), result.patterns[0].text) == (["aspirin"], "[OH]")
    assert list_ids(library.search(ASPIRIN, k=1, not_in="owned")) == ["salicylic"]


@pytest.mark.parametrize(
    ("call", "error_type"),
    [
        (lambda library: library.search("C1CC"), congener.InvalidInputError),
        (lambda library: library.search(7), congener.InvalidInputError),
        (lambda library: library.search("C", colour=1), congener.InvalidInputError),
        (lambda library: library.search("C", k=10_001), congener.LimitError),
        (lambda library: library.search_many(["C", "N"], k=10_001), congener.LimitError),
        (lambda library: library.search_many("CCO"), congener.InvalidInputError),
        (lambda library: library.search(id="absent"), congener.NotFoundError),
        (lambda library: library.search(id="twice"), congener.ConflictError),
        (lambda library: library.find(not_in="absent"), congener.NotFoundError),
        (lambda library: library.lookup("C1CC"), congener.InvalidInputError),
        (lambda library: library.cluster(2), congener.InvalidInputError),
    ],
)
def test_invalid_call_raises_same_class(library, call, error_type):
    with pytest.raises(congener.CongenerError) as raised:
        call(library)
    assert raised.type is error_type


def test_search_batch_keeps_order_names_and_error_classes(library, service):
    queries = [ASPIRIN, "C1CC", None, Query(id="absent"), "C" * 10_001, Query(id="amine", name="n")]
    results = library.search_many(iter(queries * 2), k=2)
    assert [type(result.error).__name__ for result in results[:6]] == [
        "NoneType",
        "InvalidInputError",
        "InvalidInputError",
        "NotFoundError",
        "LimitError",
        "NoneType",
    ]
    expected = service.local.open(library.name).search_many(queries * 2, k=2)
    assert results.to_dict() == expected.to_dict()
    assert results.to_pandas().equals(expected.to_pandas())


@pytest.mark.parametrize("options", [{"k": 1}, {"k": 2}, {"threshold": 0.3}])
def test_unique_across_queries_spans_requests(library, service, options):
    queries = ["CCCCO", ASPIRIN, "C1CC", "CCCCCCCCO", "CCCCCCCCO", "Oc1ccccc1C(=O)O", ASPIRIN]
    options = options | {"unique": "parent-across-queries"}
    results = library.search_many(queries, **options)
    smiles = [hit.smiles for result in results for hit in result.hits]
    assert len(smiles) == len(set(smiles)) >= 6
    expected = service.local.open(library.name).search_many(queries, **options)
    assert results.to_dict() == expected.to_dict()


def test_lookup_batch_finds_duplicates_across_requests(library):
    stereoisomers = ["C[C@H](O)[C@H](C)N", "C[C@@H](O)[C@H](C)N", "C[C@H](O)[C@@H](C)N"]
    queries = [
        {"smiles": ASPIRIN, "name": "first"},
        "Oc1ccccn1",
        {"smiles": "C", "inchi": "C"},
        *stereoisomers,
        "CC(O)C(C)N",
        "C1CC",
        "O=c1cccc[nH]1",
        ASPIRIN_KEY,
        "Cl.C[C@@H](O)[C@H](C)N",
        "O=c1cccc[nH]1",
        "C1CC",
    ]
    results = library.lookup_many(queries)
    duplicates = {index: result.duplicate_of for index, result in enumerate(results, 1)}
    assert {index: name for index, name in duplicates.items() if name} == {
        9: "2",
        10: "first",
        11: "5",
        12: "2",
    }
    assert [index for index, result in enumerate(results, 1) if result.error] == [3, 8, 13]
    assert (results[0].name, results[0].match) == ("first", "identical")
    assert list_ids(library.lookup(inchikey=ASPIRIN_KEY)) == ["aspirin", "salt"]


def test_find_pages_and_streams(library):
    first = library.find(contains="c1ccccc1", limit=3)
    assert (first.total, list_ids(first)) == (4, ["aspirin", "salt", "salicylic"])
    assert list_ids(library.find(contains="c1ccccc1", after=first.next)) == ["paracetamol"]
    assert len(list(library.find_each())) == len(library.to_pandas()) == 10


def test_reads_return_stored_compounds(library, service):
    reference = service.local.open("main")
    assert (len(library), library.info().fields) == (10, ["Vendor", "Price"])
    assert list(library) == list(reference)
    for id in "..", "a/b #1?%", "twice", "pyridone", "absent", "":
        assert library.get(id) == reference.get(id)
    assert "".join(library.export("csv")) == "".join(reference.export("csv"))
    assert b"".join(library.export("parquet")).startswith(b"PAR1")
    assert library.check() == ([], [])


def test_analyses_match_local_results(library, service):
    reference = service.local.open(library.name)
    assert library.cluster(0.5) == reference.cluster(0.5)
    assert library.split(threshold=0.5, seed=1) == reference.split(threshold=0.5, seed=1)
    assert library.pick(3, avoid="owned") == reference.pick(3, avoid="owned")
    assert list(library.neighbors(k=2)) == list(reference.neighbors(k=2))
    matrix = library.neighbor_matrix(threshold=0.5)
    assert matrix[0, 1] == 1
    assert np.array_equal(matrix.toarray(), reference.neighbor_matrix(threshold=0.5).toarray())


def test_results_show_escaped_tables_with_pictures(library):
    html = library.search(ASPIRIN, k=2)._repr_html_()
    assert (html.count("<svg"), "&lt;b&gt;=1" in html, "<b>" in html) == (2, True, False)
    assert library.find(limit=1)._repr_html_().count("<img") == 1
    assert "<td>new</td>" in library.lookup_many(["N", "C1CC"])._repr_html_()


def test_groups_and_library_references(catalog):
    group = catalog.open_libraries("owned, main")
    assert [hit.library for hit in group.search(ASPIRIN, k=2).hits] == ["owned", "main"]
    assert catalog.open("main").find(not_in=catalog.open("owned")).total == 8
    with pytest.raises(congener.NotFoundError, match="no library named 'absent'"):
        catalog.open_libraries("main,absent")


def test_remote_library_rejects_local_reference(service):
    with pytest.raises(congener.InvalidInputError, match="is not a library of http"):
        service.remote.open("main").find(not_in=service.local.open("owned"))


def test_edits_and_administration(catalog):
    library = catalog.create("edited", fingerprint="morgan3")
    report = library.add([("a", "CCO"), {"id": "b", "smiles": "CCN", "fields": {"n": np.int8(1)}}])
    assert report.added == 2
    assert library.update("b", {"m": 2.5}).changed == 1
    for missing_value in None, np.float64("nan"), np.float32("nan"), pd.NA, pd.NaT:
        assert library.update("b", {"m": missing_value}).unchanged == 1
    assert library.get("b")[0].fields == {"n": "1", "m": "2.5"}
    with pytest.raises(congener.ConflictError):
        library.add([("a", "CCC")])
    for edit in lambda: library.update("absent", {"m": 1}), lambda: library.delete("a", "absent"):
        with pytest.raises(congener.NotFoundError):
            edit()
    assert (library.delete("a"), len(library)) == (1, 1)
    renamed = catalog.rename("edited", "renamed")
    assert (renamed.info().fingerprint, "edited" in catalog.list_names()) == ("morgan3", False)
    assert catalog.copy("renamed", "copied").get("b") == renamed.get("b")
    renamed.drop()
    for call in lambda: renamed.get("b"), lambda: renamed.load([("c", "C")]):
        with pytest.raises(congener.NotFoundError):
            call()
    with pytest.raises(congener.ConflictError):
        catalog.open("sharded").add([("a", "CCO")])


def test_load_of_files_and_collections_matches_local_load(service, tmp_path):
    path = tmp_path / "offer µ.csv"
    path.write_text(f"Code,SMILES,Note\nF-1,CCS,x\nF-2,C1CC,=2+2\nF-3,{ASPIRIN},\n")
    molecule = Chem.MolFromSmiles("CCBr")
    molecule.SetProp("_Name", "M-1")
    frame = pd.DataFrame({"ID": ["D-1", "D-2"], "mol": [molecule, "CCI"], "count": [1, None]})
    outcomes = []
    for catalog in service.local, service.remote:
        stages, rejects, skips = [], [], []
        report = catalog.load(
            "loaded",
            *(path, frame, [molecule], ["CCF", None], {"K-1": "CCCl"}),
            skip_known="owned",
            progress=lambda stage, _, stages=stages: stages.append(stage),
            on_reject=lambda record, reason, rejects=rejects: rejects.append(
                (record.row, record.id, record.structure, record.fields, reason)
            ),
            on_skip=skips.append,
        )
        assert stages
        outcomes.append((report, rejects, skips, list(catalog.open("loaded"))))
        catalog.drop("loaded")
    assert outcomes[0] == outcomes[1]
    assert (report.added, report.rejected, report.skipped) == (6, 2, 1)


def test_overwrite_guard_calls_confirm(service):
    library, warnings = service.remote.create("guarded"), []
    library.add([("a", "CCO")])
    with pytest.raises(congener.ConflictError, match="Nothing was changed"):
        library.load([("b", "CCN")], mode="sync", confirm=warnings.append)
    assert warnings[0].startswith("this sync would remove 1 of")
    library.load([("b", "CCN")], mode="sync", confirm=lambda _: True)
    assert [compound.id for compound in library] == ["b"]
    library.drop()


def test_counts_library(catalog):
    library = catalog.create("profiles", fingerprint="counts")
    library.add([("p", {"a": 2, 7: np.int64(1)})])
    for query in {"a": 2, 7: 1}, '{"a": 2, "7": 1}':
        assert [(hit.id, hit.score) for hit in library.search(query).hits] == [("p", 1)]


@pytest.mark.parametrize("open_path", [congener.Library.open, congener.Catalog])
def test_url_as_path_suggests_connect(open_path):
    with pytest.raises(congener.InvalidInputError, match=r"congener\.connect"):
        open_path("https://chem.example.org")
