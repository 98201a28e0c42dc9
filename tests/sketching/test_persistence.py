from dataclasses import replace

import numpy as np
import pytest

from congener.chemistry.version import STANDARDIZATION_VERSION
from congener.errors import InvalidInputError, StorageError
from congener.sketching.file_sketching import sketch_file
from congener.sketching.pairwise import score_rows, tanimoto_matrix
from congener.sketching.persistence import Sketches
from congener.sketching.sketcher import sketch


def test_save_and_load_preserve_ids_settings_and_rejects(tmp_path):
    path = tmp_path / "x.npy"
    Sketches.of(["CCO", "C1C", "CCN"], ["007", "bad", "µ"], dim=32, seed=5).save(path)
    loaded = Sketches.load(path)
    assert loaded.ids == ["007", "bad", "µ"]
    assert (loaded.settings.dim, loaded.settings.seed) == (32, 5)
    assert [(reject.index, reject.id) for reject in loaded.rejects] == [(1, "bad")]
    expected = sketch(["CCO", None, "CCN"], 32, seed=5, errors="nan")
    np.testing.assert_array_equal(np.load(path), expected)
    np.testing.assert_array_equal(loaded, expected)


def test_saved_sketches_record_their_standardization_version(tmp_path):
    (tmp_path / "input.smi").write_text("CCO ethanol\n")
    current = sketch_file(tmp_path / "input.smi", tmp_path / "current.npy")
    assert current.standardization_version == STANDARDIZATION_VERSION
    replace(current, standardization_version=1).save(tmp_path / "previous.npy")
    previous = Sketches.load(tmp_path / "previous.npy")
    assert tanimoto_matrix(current, Sketches.of(["CCO"]))[0, 0] == pytest.approx(1)
    for compare in (tanimoto_matrix, score_rows):
        with pytest.raises(InvalidInputError, match="standardization_version is 1 and"):
            compare(previous, current)


def test_unstandardized_sketches_are_comparable_across_versions():
    current = Sketches.of(["CCO"], standardize="none")
    previous = replace(current, standardization_version=1)
    assert tanimoto_matrix(previous, current)[0, 0] == pytest.approx(1)


def test_memory_mapped_sketches_can_overwrite_their_source(tmp_path):
    path = tmp_path / "x.npy"
    Sketches.of(["CCO"]).save(path)
    Sketches.load(path).save(path)
    np.testing.assert_array_equal(np.load(path), sketch(["CCO"]))
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["x.npy", "x.npy.json"]


@pytest.mark.parametrize(
    ("corrupt_files", "error_pattern"),
    [
        (lambda directory: (directory / "x.npy.json").unlink(), "keep them together"),
        (lambda directory: (directory / "x.npy.json").write_text("{"), "corrupt"),
        (lambda directory: (directory / "x.npy").write_bytes(b""), "corrupt"),
        (lambda directory: np.save(directory / "x.npy", np.zeros((2, 2048))), "do not fit"),
    ],
)
def test_load_reports_missing_or_corrupt_files(tmp_path, corrupt_files, error_pattern):
    Sketches.of(["CCO"]).save(tmp_path / "x.npy")
    corrupt_files(tmp_path)
    with pytest.raises(InvalidInputError, match=error_pattern):
        Sketches.load(tmp_path / "x.npy")


def test_invalid_ids_and_paths_are_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="do not fit"):
        Sketches.of(["CCO", "C1C"], ["only one"])
    with pytest.raises(InvalidInputError, match=r"\.npy"):
        Sketches.of(["CCO"]).save(tmp_path / "x.smi")
    with pytest.raises(StorageError, match="cannot write"):
        Sketches.of(["CCO"]).save(tmp_path / "absent" / "x.npy")
