import numpy as np
import pytest
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

from congener.errors import InvalidInputError
from congener.sketching.pairwise import bhattacharyya_matrix, tanimoto_matrix
from congener.sketching.persistence import Sketches
from congener.sketching.sketcher import sketch

ALCOHOLS = ["CCCCCCCCO", "CCCCCCCCCCCCO"]


def test_tanimoto_matrix_estimates_count_similarity():
    expected = [[1, 25 / 37], [25 / 37, 1]]
    np.testing.assert_allclose(tanimoto_matrix(sketch(ALCOHOLS)), expected, atol=0.02)
    scores = tanimoto_matrix(Sketches.of(ALCOHOLS[:1]), Sketches.of(ALCOHOLS))
    np.testing.assert_allclose(scores, expected[:1], atol=0.02)


def test_bhattacharyya_matrix_estimates_coefficients():
    sketches = Sketches.of([{"a": 1}, {"a": 1, "b": 3}], kind="sqrt")
    np.testing.assert_allclose(bhattacharyya_matrix(sketches), [[1, 0.5], [0.5, 1]])
    with pytest.raises(InvalidInputError, match="kind 'tanimoto', not 'sqrt'"):
        tanimoto_matrix(sketches)


@pytest.mark.parametrize(
    "setting",
    [
        {"seed": 1},
        {"dim": 64},
        {"num_blocks": 2},
        {"scale": False},
        {"kind": "sqrt"},
        {"fingerprint": "morgan3"},
        {"standardize": "none"},
    ],
)
def test_incompatible_settings_are_rejected(setting):
    with pytest.raises(InvalidInputError, match=f"different settings .{next(iter(setting))} is"):
        tanimoto_matrix(Sketches.of(ALCOHOLS), Sketches.of(ALCOHOLS, **setting))


def test_different_custom_generators_are_incompatible():
    first, compatible, incompatible = (
        Sketches.of(ALCOHOLS, generator=GetMorganGenerator(radius)) for radius in (1, 1, 3)
    )
    assert tanimoto_matrix(first, compatible)[0, 0] == 1
    with pytest.raises(InvalidInputError, match="different settings"):
        tanimoto_matrix(first, incompatible)


def test_mismatched_widths_and_non_numeric_input_are_rejected():
    with pytest.raises(InvalidInputError, match="different widths"):
        tanimoto_matrix(sketch(ALCOHOLS, 32), sketch(ALCOHOLS, 64))
    with pytest.raises(InvalidInputError, match="expected sketches"):
        tanimoto_matrix(ALCOHOLS)
