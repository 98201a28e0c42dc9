import gc
import pickle

import numpy as np
import pytest
from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator

import congener
from congener import Query
from congener.chemistry.parsed_molecule import ParsedMolecule
from congener.errors import CancelledError
from congener.runtime.cancellation import CancellationToken, use_cancellation_token
from tests.support.full_scan import assert_same_hits
from tests.support.hits import get_ids

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"
MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2)


def test_ids_order_and_scores_equal_rdkit(nci, molecules):
    fingerprints = [MORGAN.GetSparseCountFingerprint(molecule) for _, _, molecule in molecules]
    for (_, smiles, _), fingerprint in list(zip(molecules, fingerprints, strict=True))[::50]:
        scores = np.array(DataStructs.BulkTanimotoSimilarity(fingerprint, fingerprints))
        ranked = [
            (molecules[index][0], scores[index])
            for index in np.argsort(-scores, kind="stable")
            if scores[index]
        ]
        for options, expected in [
            ({}, ranked[:10]),
            ({"k": 1000}, ranked[:1000]),
            ({"threshold": 0.4}, [hit for hit in ranked if hit[1] >= 0.4]),
        ]:
            assert [(hit.id, hit.score) for hit in nci.search(smiles, **options).hits] == expected


@pytest.mark.parametrize(
    ("options", "similarity"),
    [
        ({"measure": "dice"}, DataStructs.DiceSimilarity),
        ({"measure": "tversky"}, lambda a, b: DataStructs.TverskySimilarity(a, b, 0.9, 0.1)),
        (
            {"measure": "tversky", "alpha": 0.2, "beta": 2},
            lambda a, b: DataStructs.TverskySimilarity(a, b, 0.2, 2),
        ),
    ],
)
def test_dice_and_tversky_scores_equal_rdkit(nci, molecules, options, similarity):
    query = MORGAN.GetSparseCountFingerprint(Chem.MolFromSmiles(ASPIRIN))
    scores = [
        similarity(query, MORGAN.GetSparseCountFingerprint(molecule))
        for _, _, molecule in molecules
    ]
    actual = [hit.score for hit in nci.search(ASPIRIN, k=200, **options).hits]
    assert actual == pytest.approx(sorted(scores, reverse=True)[:200], abs=1e-9)


def test_empty_library_returns_no_hits(make_library):
    result = make_library([]).search("CCO")
    assert (result.hits, result.exact, result.truncated) == ([], True, False)


def test_threshold_search_is_truncated_at_max_k(make_library):
    path = make_library([(f"C{n}", "C" * n) for n in range(4, 20)]).path
    for max_k, truncated in (15, True), (16, False):
        with congener.Library.open(path, limits=congener.Limits(max_k=max_k)) as library:
            result = library.search("CCCCCC", threshold=0.1)
            assert (len(result.hits), result.truncated) == (max_k, truncated)
            assert not library.search("CCCCCC", threshold=0.1, k=3).truncated


def test_hits_report_match_classification(make_library):
    library = make_library(
        [
            ("salt", "C[C@H](N)C(=O)[O-].[Na+]"),
            ("mirror", "C[C@@H](N)C(=O)O"),
            ("itself", "OC(=O)[C@@H](N)C"),
            ("other", "NCC(=O)O"),
        ]
    )
    result = library.search("C[C@H](N)C(=O)O")
    assert [(hit.id, hit.match) for hit in result.hits] == [
        ("itself", "identical"),
        ("salt", "same parent"),
        ("mirror", "stereoisomer"),
        ("other", None),
    ]
    assert pickle.loads(pickle.dumps(result)) == result


def test_invalid_query_keeps_its_index_in_batch(make_library):
    library = make_library([{"id": "E", "smiles": "CCO", "fields": {"score": "high"}}])
    queries = [Query(smiles="CCO", name="first"), "C(", Query(id="none"), Query(), None, "CCCO"]
    results = library.search_many(queries)
    assert [result.error is None for result in results] == [True, False, False, False, False, True]
    assert "bracket" in results[1].to_dict()["error"]
    frame = results.to_pandas()
    assert frame["query_id"].tolist() == ["first", "6"]
    assert (frame["score"][0], frame["field:score"][0]) == (1.0, "high")
    assert library.search_many(["C("]).to_pandas().empty


@pytest.mark.parametrize("fingerprint", ["atompair", "torsion", "path", "morgan3+torsion", "giant"])
def test_search_is_exact_for_each_fingerprint_type(make_library, molecules, fingerprint):
    compounds = [("empty", "CCO"), *((id, smiles) for id, smiles, _ in molecules[:150])]
    library = make_library(compounds, fingerprint=fingerprint)
    rows = [
        (id, library.fingerprint_config.compute_fingerprint(smiles).counts)
        for id, smiles in compounds
    ]
    for (_, smiles), (_, counts) in list(zip(compounds, rows, strict=True))[::30]:
        actual = [(hit.id, hit.score) for hit in library.search(smiles).hits]
        assert_same_hits(actual, counts, rows, 10)


def test_batch_results_release_molecules_and_keep_match(tmp_path):
    def count_molecules():
        return sum(isinstance(value, ParsedMolecule) for value in gc.get_objects())

    queries = ["SCC.Cl", "C[C@H](N)CO", Chem.MolToMolBlock(Chem.MolFromSmiles("SCC"))] * 50
    with congener.Library.create(tmp_path / "one") as library:
        library.add(["CCS", "C[C@@H](N)CO"])
        initial_count, results = count_molecules(), library.search_many(queries)
        assert count_molecules() <= initial_count
        assert results == [library.search(query) for query in queries]
    assert [result.hits[0].match for result in results[:3]] == [
        "same parent",
        "stereoisomer",
        "identical",
    ]


def test_cancelled_search_leaves_filter_column_valid(make_library):
    library = make_library([(str(length), "C" * length) for length in range(1, 200)])
    options = {"k": 100, "properties": {"heavy_atoms": {"max": 3}}}
    token = CancellationToken()
    token.cancel()
    with use_cancellation_token(token), pytest.raises(CancelledError):
        library.search("CCC", **options)
    assert set(get_ids(library.search("CCC", **options))) >= {"2", "3"}
    assert set(get_ids(library.search("CCC", **options))) <= {"1", "2", "3"}
