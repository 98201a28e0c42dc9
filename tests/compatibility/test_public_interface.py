"""This version offers all that release 0.2.0 did. Additions pass; removals and changes fail."""

from pathlib import Path

import numpy as np
import pytest
from rdkit.Chem import rdFingerprintGenerator

import congener
from tests.compatibility import public_interface
from tests.compatibility.interfaces import run_service_with_library
from tests.compatibility.json_files import read_json

CHECKOUT = Path(__file__).parents[2]


def read_snapshot(name):
    return read_json(Path(__file__).with_name("snapshots") / f"{name}.json")


def find_breaking_changes(released, current, path=()):
    """Yield a message for each incompatibility. Lists are sets; `required` may only shrink."""
    location = " > ".join(path)
    if isinstance(released, dict):
        for key, value in released.items():
            if key in current:
                yield from find_breaking_changes(value, current[key], (*path, key))
            else:
                yield f"{location}: removed {key}"
    elif isinstance(released, list) and path[-1] == "required":
        yield from (f"{location}: added {name}" for name in current if name not in released)
    elif isinstance(released, list):
        yield from (f"{location}: removed {name}" for name in released if name not in current)
    elif released != current:
        yield f"{location}: changed {released!r} to {current!r}"


def assert_compatible(released, current):
    changes = list(find_breaking_changes(released, current))
    assert not changes, "\n".join(changes)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with run_service_with_library(CHECKOUT, tmp_path_factory.mktemp("served")) as client:
        yield client


def test_comparison_reports_only_breaking_changes():
    released = {"load": {"keys": ["a", "b"], "required": ["a"], "default": 1, "flag": True}}
    current = {"load": {"keys": ["a", "c"], "required": ["c"], "default": 2}, "find": {}}
    assert list(find_breaking_changes(released, current)) == [
        "load > keys: removed b",
        "load > required: added c",
        "load > default: changed 1 to 2",
        "load: removed flag",
    ]


def test_http_api_is_compatible(client):
    assert_compatible(read_snapshot("http"), public_interface.describe_http_api(client))


def test_metrics_are_compatible(client):
    assert_compatible(read_snapshot("metrics"), public_interface.describe_metrics(client))


def test_cli_is_compatible():
    current = public_interface.describe_cli(CHECKOUT)
    for command, flag, meaning_if_unset in [
        ("load", "--mode", "add"),
        ("search", "--format", "table"),
        ("neighbors", "--format", "table"),
    ]:
        option = current[f"congener {command}"][flag]
        option["default"] = option["default"] or meaning_if_unset
    assert_compatible(read_snapshot("cli"), current)


def test_environment_variables_are_compatible():
    assert_compatible(read_snapshot("environment"), public_interface.describe_environment(CHECKOUT))


def test_python_names_are_compatible():
    released = read_snapshot("python")
    current = public_interface.describe_python_api(released["members"], released["keywords"])
    assert_compatible(released, current)


# The tests below cover documented keywords and attributes that no signature or export shows.


def test_load_accepts_the_documented_keywords(tmp_path):
    path = tmp_path / "input.csv"
    path.write_text("Code,Structure\nA,CCO\nB,C1CC\nC,CCN\nD,CCCCCCO\nE,CCC\n")
    stages, reasons, warnings = [], [], []
    with congener.Library.create(
        tmp_path / "stock", limits=congener.Limits(max_atoms=5)
    ) as library:
        report = library.load(
            path,
            mode="add",
            force=False,
            structure_column="Structure",
            id_column="Code",
            progress=lambda stage, fraction: stages.append(stage),
            on_reject=lambda record, reason: reasons.append(reason),
        )
        assert stages
        assert [reject.reason for reject in report.rejects] == reasons
        assert [(reject.file, reject.row, reject.id, reject.text) for reject in report.rejects] == [
            ("input.csv", 3, "B", "C1CC"),
            ("input.csv", 5, "D", "CCCCCCO"),
        ]
        library.load(
            [("A", "CCO")], mode="sync", confirm=lambda warning: not warnings.append(warning)
        )
        assert (len(warnings), len(library)) == (1, 1)


def test_searches_accept_the_documented_keywords(tmp_path):
    options = {
        "k": 1,
        "threshold": 0.1,
        "measure": "tversky",
        "alpha": 0.5,
        "beta": 0.5,
        "approximate": True,
        "probes": 2,
        "properties": {"mw": {"min": 1, "max": 500}, "logp": {"above": -5, "below": 5}},
        "fields": {"Vendor": {"in": ["Acme"]}},
        "contains": ["[OH]"],
        "lacks": ["N"],
    }
    with congener.Library.create(tmp_path / "stock") as library:
        fields = {"Vendor": "Acme"}
        library.add(
            [{"id": smiles, "smiles": smiles, "fields": fields} for smiles in ("CO", "CCO")]
        )
        results = [
            library.search("OCC", **options),
            library.search(id="CCO", **options),
            *library.search_many(["OCC"], **options),
            *library.search_each(["OCC"], **options),
            congener.LibraryGroup([library]).search("OCC", **options),
        ]
        assert [(result.query.smiles, result.hits[0].id) for result in results] == [
            ("CCO", "CCO")
        ] * 5
        assert [result.hits[0].id for result in library.neighbors(**options)] == ["CCO", "CO"]
        assert library.neighbor_matrix(**options).nnz == 2


def test_sketch_functions_accept_the_documented_keywords():
    settings = {
        "dim": 64,
        "num_blocks": 2,
        "seed": 3,
        "fingerprint": "morgan3",
        "standardize": "none",
    }
    vectors = congener.sketch(["CCO"], kind="sqrt", scale=True, **settings)
    sketches = congener.Sketches.of(["CCO"], kind="sqrt", scale=True, **settings)
    np.testing.assert_array_equal(vectors, sketches.vectors)
    saved_row = congener.SqrtSketch(sketches.vectors[0], sketches.settings)
    assert congener.SqrtSketch.of("CCO", **settings).similarity(saved_row) == pytest.approx(1)
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=1)
    assert congener.sketch(["CCO"], generator=generator, dim=64).shape == (1, 64)
    exact = congener.compare("CCO", "OCC").exact
    assert (exact.tanimoto, exact.hellinger) == pytest.approx((1, 0), abs=1e-6)
