import pickle

import numpy as np
import pytest
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

from congener.errors import InvalidInputError
from congener.fingerprints import Fingerprints
from congener.sketching.fitted import FittedSketcher
from congener.sketching.kernels.exact_similarity import compute_exact_tanimoto
from congener.sketching.pairwise import bhattacharyya_matrix, score_rows, tanimoto_matrix
from congener.sketching.persistence import Sketches
from congener.sketching.sketcher import sketch

# Features 0 and 7 are in every profile, twice and once.
PROFILES = [{0: 2, 7: 1, 100 + index: 1} for index in range(40)]
SMILES = ["CCCCO", "CCCCCO", "CCCCCCO", "c1ccccc1C", "c1ccccc1N"]


@pytest.fixture(scope="module")
def counts(molecules):
    generator = GetMorganGenerator(radius=2)
    rows = [generator.GetSparseCountFingerprint(molecule) for _, _, molecule in molecules]
    return [row.GetNonzeroElements() for row in rows]


def test_frequent_tokens_have_exact_columns_and_the_rest_a_plain_sketch():
    sketcher = FittedSketcher.fit(PROFILES, dim=32, seed=3)
    assert sketcher.exact_features.tolist() == [0, 0, 7]
    vectors = sketcher.sketch([{0: 1, 5: 600}, {0: 4, 7: 1}])
    assert vectors[:, :3].tolist() == [[1, 0, 0], [1, 1, 1]]
    hashed = sketch([{5: 600}, {0: 4}, {0: 2}], 29, seed=3)
    np.testing.assert_array_equal(vectors[:, 3:], [hashed[0], hashed[1] - hashed[2]])


@pytest.mark.parametrize(("dim", "min_ratio"), [(32, 1), (512, 1.5), (2048, 2.5)])
def test_error_on_other_molecules_is_below_plain_sketch(counts, dim, min_ratio):
    held_out = counts[::10]
    sketcher = FittedSketcher.fit([row for i, row in enumerate(counts) if i % 10], dim)
    expected = compute_exact_tanimoto(Fingerprints.from_counts(held_out))
    plain_error, fitted_error = (
        np.median(np.abs(tanimoto_matrix(vectors) - expected))
        for vectors in (sketch(held_out, dim), sketcher.sketch(held_out))
    )
    assert plain_error >= min_ratio * fitted_error


@pytest.mark.parametrize(("kind", "expected"), [("tanimoto", 5), ("sqrt", (6**0.5 + 3) / 60**0.5)])
def test_inner_product_is_unbiased(kind, expected):
    pair = [{0: 3, 1: 3, 2: 4}, {0: 2, 1: 3, 3: 1}]
    products = [
        np.dot(*FittedSketcher.fit(PROFILES, 64, seed=seed, kind=kind).sketch(pair))
        for seed in range(200)
    ]
    assert np.mean(products) == pytest.approx(expected, abs=4 * np.std(products) / 200**0.5)


def test_unscaled_sketch_is_proportional_to_scaled_sketch():
    scaled, unscaled = (FittedSketcher.fit(PROFILES, 32, scale=scale) for scale in (True, False))
    np.testing.assert_array_equal(unscaled.sketch(PROFILES), 2 * scaled.sketch(PROFILES))


def test_heavily_weighted_features_get_exact_columns():
    sketcher = FittedSketcher.fit(PROFILES, 32, feature_weights={0: 0, 100: -30})
    assert sketcher.exact_features.tolist() == [7, 100]
    assert sketcher.sketch(PROFILES[0])[0, :2].tolist() == [1, -30]


def test_saved_fit_has_no_pickle_and_preserves_all_settings(tmp_path):
    options = {"seed": -2, "errors": "nan", "dtype": "float32", "feature_weights": {"a": 3}}
    sketcher = FittedSketcher.fit([*SMILES, "C1C"], 128, fingerprint="morgan1", **options)
    sketcher.save(tmp_path / "fit")
    with np.load(tmp_path / "fit", allow_pickle=False) as arrays:
        assert all(array.dtype != object for array in arrays.values())
    items = [*SMILES, {"a": 2}, "C1C"]
    expected = sketcher.sketch(items)
    assert expected.dtype == np.float32
    assert np.isnan(expected).any(axis=1).tolist() == [False] * 6 + [True]
    for copy in FittedSketcher.load(tmp_path / "fit"), pickle.loads(pickle.dumps(sketcher)):
        np.testing.assert_array_equal(copy.sketch(items), expected, strict=True)
        assert tanimoto_matrix(copy.sketch("CCO"), sketcher.sketch("OCC"))[0, 0] == 1


def test_fit_with_generator_loads_only_with_an_equal_generator(tmp_path):
    path = tmp_path / "fit.npz"
    FittedSketcher.fit(SMILES, 64, generator=GetMorganGenerator(1)).save(path)
    np.testing.assert_array_equal(
        FittedSketcher.load(path, generator=GetMorganGenerator(1)).sketch(SMILES),
        FittedSketcher.fit(SMILES, 64, fingerprint="morgan1").sketch(SMILES),
    )
    for generator, error_pattern in (None, "pass it"), (GetMorganGenerator(2), "fingerprint is"):
        with pytest.raises(InvalidInputError, match=error_pattern):
            FittedSketcher.load(path, generator=generator)


def test_corrupt_file_is_rejected_or_loads_unchanged(tmp_path):
    path, sketcher = tmp_path / "fit.npz", FittedSketcher.fit(PROFILES, 32)
    sketcher.save(path)
    content, outcomes = path.read_bytes(), set()
    flipped = (
        content[:i] + bytes([content[i] ^ 0x55]) + content[i + 1 :]
        for i in range(0, len(content), 13)
    )
    for corrupt_content in b"", content[:-30], *flipped:
        path.write_bytes(corrupt_content)
        try:
            vectors = FittedSketcher.load(path).sketch(PROFILES)
            outcomes.add(np.array_equal(vectors, sketcher.sketch(PROFILES)))
        except InvalidInputError:
            outcomes.add("rejected")
    assert outcomes == {True, "rejected"}


@pytest.mark.parametrize(
    ("name", "edit_member"),
    [
        ("exact_features", lambda features: features[:-1]),
        ("exact_features", lambda features: features.view(np.float64)),
        ("metadata", lambda text: str(text).replace('"seed":0', '"seed":1')),
    ],
)
def test_edited_archive_is_rejected(tmp_path, name, edit_member):
    path = tmp_path / "fit.npz"
    FittedSketcher.fit(PROFILES, 32).save(path)
    with np.load(path) as archive:
        members = dict(archive)
    np.savez(path, **members | {name: edit_member(members[name])})
    with pytest.raises(InvalidInputError, match="corrupt"):
        FittedSketcher.load(path)


def test_sketches_of_different_fits_are_not_comparable(tmp_path):
    first, second = FittedSketcher.fit(PROFILES, 32), FittedSketcher.fit([{1: 1}] * 9, 32)
    vectors, other_vectors = first.sketch(PROFILES), second.sketch(PROFILES)
    second.create_sketches(PROFILES).save(tmp_path / "other.npy")
    others = [
        other_vectors[3],
        list(other_vectors),
        other_vectors[[1, 2]].astype(np.float32),
        np.vstack([other_vectors, other_vectors]),
        pickle.loads(pickle.dumps(other_vectors)),
        Sketches.load(tmp_path / "other.npy"),
    ]
    for other in others:
        assert tanimoto_matrix(other_vectors, other).max() == pytest.approx(1)
        with pytest.raises(InvalidInputError, match="fit_digest"):
            tanimoto_matrix(vectors, other)
    with pytest.raises(InvalidInputError, match="fit_digest"):
        np.concatenate([vectors, other_vectors])
    with pytest.raises(InvalidInputError, match="records no fit"):
        tanimoto_matrix(sketch(PROFILES, 32), vectors)
    with pytest.raises(InvalidInputError, match="records no fit"):
        tanimoto_matrix(np.vstack([vectors, sketch(PROFILES, 32)]), vectors)
    with pytest.raises(InvalidInputError, match="kind 'sqrt'"):
        bhattacharyya_matrix(vectors)
    np.testing.assert_allclose(np.diag([*score_rows(others[-1], others[-1])]), 1)


def test_arithmetic_on_fitted_sketches_gives_plain_values():
    vectors = FittedSketcher.fit(PROFILES, 32).sketch(PROFILES)
    assert type(vectors @ vectors.T) is np.ndarray
    assert type(vectors.sum()) is np.float64
    assert type(np.hstack([vectors, vectors])) is np.ndarray


@pytest.mark.parametrize(
    ("source", "options", "error_pattern"),
    [
        ([], {}, "nothing to fit"),
        (["C1C"], {"errors": "nan"}, "nothing to fit"),
        (["CCO", "C1C"], {}, "item 1"),
        (SMILES, {"dim": 0}, "dim"),
        (SMILES, {"radius": 2}, "unknown option"),
        ("absent.smi", {}, "cannot open"),
    ],
)
def test_fit_rejects_invalid_input(source, options, error_pattern):
    with pytest.raises(InvalidInputError, match=error_pattern):
        FittedSketcher.fit(source, **options)
