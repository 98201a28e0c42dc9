import numpy as np
import pytest

from congener.errors import InvalidInputError
from congener.sketching.file_sketching import sketch_file
from congener.sketching.sketcher import sketch


def test_sketch_file_preserves_order_across_batches_and_rejects(tmp_path):
    structures = ["C" * length + "O" for length in range(1, 12)]
    structures[8] = "C1CC"
    source, out = tmp_path / "in.smi", tmp_path / "out.npy"
    source.write_text("".join(f"{smiles} id{i}\n" for i, smiles in enumerate(structures)))
    dim = 2**19  # limits a batch to seven rows
    sketches = sketch_file(source, out, dim=dim, dtype="float32")
    assert sketches.ids == [f"id{i}" for i in range(11)]
    assert [(reject.index, reject.row, reject.id) for reject in sketches.rejects] == [(8, 9, "id8")]
    expected = sketch(structures, dim, errors="nan", dtype="float32")
    np.testing.assert_array_equal(np.load(out), expected, strict=True)


def test_sketch_file_accepts_fractional_weights(tmp_path):
    source = tmp_path / "in.jsonl"
    source.write_text('{"id": "p", "counts": {"the": 0.7, "a": 0.3}}\n')
    sketches = sketch_file(source, tmp_path / "out.npy", kind="sqrt", fingerprint="counts")
    assert sketches.ids == ["p"]
    np.testing.assert_allclose(sketches, sketch([{"the": 7, "a": 3}], kind="sqrt"))


def test_invalid_weight_lines_have_specific_reject_reasons(tmp_path):
    source = tmp_path / "in.jsonl"
    lines = [
        '{"a": 0.5, "\\udc80": 0.5}',
        '{"a": -0.5}',
        '{"a": 0.5,}',
        '{"id": "\\udc80", "counts": {"a": 0.5}}',
    ]
    source.write_text("\n".join(lines))
    sketches = sketch_file(source, tmp_path / "out.npy", kind="sqrt", fingerprint="counts")
    np.testing.assert_allclose(sketches.vectors[:1], sketch({"a": 1, "\udc80": 1}, kind="sqrt"))
    negative_reason, json_reason, id_reason = (reject.reason for reject in sketches.rejects)
    assert "the weight of feature 'a' is negative" in negative_reason
    assert "the line is not valid JSON" in json_reason
    assert "surrogate" in id_reason


def test_file_without_valid_records_preserves_existing_output(tmp_path):
    source, out = tmp_path / "in.smi", tmp_path / "out.npy"
    source.write_text("C1CC bad\n")
    out.write_bytes(b"earlier")
    with pytest.raises(InvalidInputError):
        sketch_file(source, out)
    assert out.read_bytes() == b"earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.smi", "out.npy"]
