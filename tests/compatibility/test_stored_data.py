"""Data that release 0.2.0 stored opens in this version, with the same contents and results."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import congener
from tests.compatibility.interfaces import build_auth_header, run_cli, run_server
from tests.compatibility.json_files import read_json
from tests.compatibility.stored_results import (
    ASPIRIN,
    SEARCHES,
    predict_with_pipeline,
    read_compounds,
    read_sketches,
    run_searches,
)

CHECKOUT = Path(__file__).parents[2]
FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
EXPECTED = read_json(FIXTURE_DIRECTORY / "expected.json")


def copy_fixture(parent_directory):
    # shutil.copy resets modification times, from which a job's expiry is computed.
    return shutil.copytree(FIXTURE_DIRECTORY, parent_directory / "copy", copy_function=shutil.copy)


@pytest.fixture
def stored_directory(tmp_path):
    return copy_fixture(tmp_path)


@pytest.fixture
def open_library(stored_directory):
    """A function that opens a library by name; `restored` is the backup of `ordinary`."""
    data_directory = stored_directory / "data"

    def open_by_name(name):
        if name == "restored":
            run_cli(CHECKOUT, data_directory, "restore", name, stored_directory / "ordinary.backup")
        return catalog.open(name)

    with congener.Catalog(data_directory) as catalog:
        yield open_by_name


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = copy_fixture(tmp_path_factory.mktemp("served"))
    with run_server(directory / "data", directory / "server.log") as client:
        client.headers.update(build_auth_header(EXPECTED["api_keys"]["reader"]))
        yield client


def assert_library_matches(library, recorded_name):
    expected = EXPECTED["libraries"][recorded_name]
    assert read_compounds(library) == expected["compounds"]
    assert len(library) == len(expected["compounds"])
    assert run_searches(library, SEARCHES[recorded_name]) == expected["searches"]


def filter_ids(library, field, condition):
    return sorted(hit.id for hit in library.search(ASPIRIN, fields={field: condition}).hits)


@pytest.mark.parametrize("name", ["ordinary", "counts", "sharded"])
def test_library_has_the_recorded_compounds_and_hits(open_library, name):
    assert_library_matches(open_library(name), name)


def test_backup_restores_the_recorded_compounds_and_hits(open_library):
    assert_library_matches(open_library("restored"), "ordinary")


@pytest.mark.parametrize("name", ["ordinary", "counts", "sharded"])
def test_library_passes_check_and_reopens(stored_directory, open_library, name):
    run_cli(CHECKOUT, stored_directory / "data", "check", name)
    assert_library_matches(open_library(name), name)


def test_library_accepts_edits_and_recognizes_unchanged_rows(open_library):
    library = open_library("ordinary")
    report = library.add(
        [
            {"id": "B-2", "smiles": "Oc1ccccc1", "fields": {"pIC50": "8.375"}},
            {"id": "NEW", "smiles": "c1ccncc1"},
        ]
    )
    assert (report.added, report.unchanged) == (1, 1)
    assert library.search("c1ccncc1", k=1).hits[0].id == "NEW"
    library.delete("A-1")
    assert library.search(ASPIRIN, k=1).hits[0].id == "A-2"


@pytest.mark.parametrize("name", ["ordinary", "restored"])
@pytest.mark.parametrize(
    ("field", "value", "expected_id"),
    [
        ("Price", 1200, "A-1"),  # 1,200 beside 7.50
        ("Price", 7.5, "A-4"),
        ("Price", 4.125, "B-1"),
        ("Price", 6.5, "C-1"),
        ("pIC50", 4.125, "B-1"),  # 6,5 is in another load
        ("pIC50", 6.5, "C-1"),
        ("Mass", 1200, "C-2"),  # 1.200 beside 2,5
    ],
)
def test_number_is_parsed_by_the_column_of_its_own_load(
    open_library, name, field, value, expected_id
):
    assert filter_ids(open_library(name), field, {"min": value, "max": value}) == [expected_id]


def test_number_is_parsed_by_its_column_across_shards(open_library):
    library = open_library("sharded")
    assert filter_ids(library, "Price", {"min": 1200, "max": 1200}) == ["A-1"]
    assert filter_ids(library, "Price", {"max": 10}) == ["A-4"]


@pytest.mark.parametrize("name", ["ordinary", "restored"])
def test_filter_on_an_ambiguous_number_raises(open_library, name):
    library = open_library(name)
    with pytest.raises(congener.CongenerError, match="1,200"):
        filter_ids(library, "Stock", {"min": 1})


def test_field_name_of_a_deleted_compound_is_removed(client):
    assert "Obsolete" not in client.get("/v1/libraries/ordinary").json()["fields"]


def test_field_names_keep_their_order(client):
    field_names = client.get("/v1/libraries/ordinary").json()["fields"]
    expected = ["Vendor", "Price", "Shelf", "Purity", "pIC50", "Mass", "Stock", "Note"]
    assert [name for name in field_names if name != "Obsolete"] == expected


@pytest.mark.parametrize("name", EXPECTED["info"])
def test_library_keeps_its_settings(client, name):
    assert client.get(f"/v1/libraries/{name}").json().items() >= EXPECTED["info"][name].items()


@pytest.mark.parametrize(
    ("label", "expected_role", "expected_status"),
    [("reader", "read", 403), ("writer", "write", 200), ("revoked", None, 401)],
)
def test_api_key_keeps_its_role(client, label, expected_role, expected_status):
    headers = build_auth_header(EXPECTED["api_keys"][label])
    assert client.get("/v1/me", headers=headers).json().get("role") == expected_role
    url = "/v1/libraries/uploaded/compounds/U-1"
    assert client.put(url, json={"smiles": "CCCO"}, headers=headers).status_code == expected_status


def test_api_keys_are_listed(stored_directory):
    words = run_cli(CHECKOUT, stored_directory / "data", "keys", "list").split()
    assert [label for label in EXPECTED["api_keys"] if label in words] == ["reader", "writer"]


def select_expected_keys(actual, expected):
    """Return `actual` without the keys, at any depth, that `expected` lacks."""
    if isinstance(expected, dict):
        return {key: select_expected_keys(actual[key], expected[key]) for key in expected}
    if isinstance(expected, list):
        return [select_expected_keys(*pair) for pair in zip(actual, expected, strict=True)]
    return actual


def test_finished_job_keeps_its_report_and_rejects(client):
    url = f"/v1/jobs/{EXPECTED['job']['id']}"
    assert select_expected_keys(client.get(url).json(), EXPECTED["job"]) == EXPECTED["job"]
    assert client.get(f"{url}/rejects").text == EXPECTED["job_rejects"]


@pytest.mark.parametrize("file_name", EXPECTED["sketches"])
def test_saved_sketches_load(stored_directory, file_name):
    expected = EXPECTED["sketches"][file_name]
    assert read_sketches(stored_directory / "sketches" / file_name) == expected


@pytest.mark.parametrize(
    ("file_name", "first_item", "compute_matrix"),
    [
        ("tanimoto.npy", "CCO", congener.tanimoto_matrix),
        ("tanimoto_file_float32.npy", "CCO", congener.tanimoto_matrix),
        ("sqrt.npy", {"GATT": 0.25, 7: 0.75}, congener.bhattacharyya_matrix),
        ("sqrt_file_float32.npy", "CCO", congener.bhattacharyya_matrix),
    ],
)
def test_saved_sketches_are_comparable_within_their_standardization_version(
    stored_directory, file_name, first_item, compute_matrix
):
    saved = congener.Sketches.load(stored_directory / "sketches" / file_name)
    new = congener.Sketches.of([first_item], **EXPECTED["sketches"][file_name]["settings"])
    np.testing.assert_allclose(new.vectors[0], saved.vectors[0], atol=1e-6)
    assert saved.standardization_version == 1
    expected_score = pytest.approx(compute_matrix(new)[0, 0], abs=1e-6)
    assert compute_matrix(saved, saved)[0, 0] == expected_score
    if saved.settings.fingerprint == "counts":
        assert compute_matrix(saved, new)[0, 0] == expected_score
    else:
        with pytest.raises(congener.InvalidInputError, match="standardization_version is 1 and"):
            compute_matrix(saved, new)


def test_pickled_pipeline_predicts_the_recorded_values(stored_directory):
    predictions = predict_with_pipeline(stored_directory / "pipeline.pickle")
    assert predictions == pytest.approx(EXPECTED["predictions"])
