from collections import Counter

import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator
from scipy import sparse

from congener.chemistry.feature_counts import parse_json_weights
from congener.errors import InvalidInputError, LimitError
from congener.sketching.input_validation import read_pairs
from congener.sketching.sketcher import sketch

PROFILES = [{0: 2, 3: 200}, {}, {1: 7}]
DENSE = np.array([[2, 0, 0, 200], [0, 0, 0, 0], [0, 7, 0, 0]])
KINDS = pytest.mark.parametrize("kind", ["tanimoto", "sqrt"])


@KINDS
@pytest.mark.parametrize(
    "items",
    [
        DENSE,
        DENSE.astype(np.float32),
        DENSE.tolist(),
        list(DENSE),
        pd.DataFrame(DENSE),
        sparse.csr_matrix(DENSE),
        sparse.csc_array(DENSE),
        sparse.dok_array(DENSE),
        sparse.coo_array((np.int8([2, 100, 100, 7]), ([0, 0, 0, 2], [0, 3, 3, 1])), (3, 2**40)),
        [{"0": 2.0, 3: 150, "3": 50}, {8: 0}, Counter({np.int64(1): np.uint8(7)})],
        pd.Series(PROFILES, index=[5, 3, 1]),
        tuple(PROFILES),
    ],
)
def test_equivalent_input_types_produce_equal_sketches(items, kind):
    np.testing.assert_allclose(sketch(items, 32, kind=kind), sketch(PROFILES, 32, kind=kind))


@pytest.mark.parametrize(
    "items",
    [
        "CCO",
        Chem.MolFromSmiles("CCO"),
        np.array([["CCO"]]),
        pd.DataFrame({"smiles": ["CCO"]}),
        pd.Series(["CCO"]),
        [
            rdFingerprintGenerator.GetMorganGenerator(2).GetSparseCountFingerprint(
                Chem.MolFromSmiles("CCO")
            )
        ],
    ],
)
def test_single_structure_produces_one_row(items):
    np.testing.assert_array_equal(sketch(items, 32), sketch(["CCO"], 32))


@KINDS
def test_empty_input_produces_zero_rows(kind):
    assert sketch([], 32, kind=kind).shape == (0, 32)


@KINDS
@pytest.mark.parametrize(
    ("value", "error_pattern"),
    [(-1, "negative"), (np.nan, "NaN"), (np.inf, "above|too large"), (1e308, "above|too large")],
)
@pytest.mark.parametrize("convert_input", [list, np.array, sparse.coo_array])
def test_invalid_value_error_names_item_and_feature(convert_input, value, error_pattern, kind):
    with pytest.raises(InvalidInputError, match=f"item 1: .* feature '2' is ({error_pattern})"):
        sketch(convert_input([[1, 0, 1], [1, 0, value]]), kind=kind)


@KINDS
@pytest.mark.parametrize("profile", [{1: "2"}, {1: None}, {1.5: 2}, {1: 10**400}, {1: 2j}])
def test_invalid_feature_or_count_type_is_rejected(profile, kind):
    with pytest.raises(InvalidInputError, match="feature"):
        sketch([profile], kind=kind)


@pytest.mark.parametrize("convert_input", [list, sparse.coo_array])
def test_tanimoto_sketch_requires_integer_counts_within_limit(convert_input):
    with pytest.raises(InvalidInputError, match="fractional"):
        sketch(convert_input([[1, 0.5]]))
    with pytest.raises(LimitError, match="max_profile_tokens"):
        sketch(convert_input([[6_000_000, 6_000_000]]))


def test_uint32_overflow_does_not_bypass_token_limit():
    with pytest.raises(LimitError, match="max_profile_tokens"):
        sketch([{1: np.uint32(2**31), 2: np.uint32(2**31)}])


def test_table_with_multiple_text_columns_is_rejected():
    with pytest.raises(InvalidInputError, match="one column"):
        sketch(pd.DataFrame({"C": ["CCO"], "N": ["ethanol"]}))


def test_duplicate_features_are_summed():
    assert parse_json_weights('{"7": 0.5, "8": 1, "7": 2}') == {7: 2.5, 8: 1}
    _, features, weights = read_pairs([7, 8, 7], [0.5, 1, 2])
    assert (features.tolist(), weights.tolist()) == ([7, 8], [2.5, 1])


@pytest.mark.parametrize(
    ("features", "weights"),
    [([], []), ([1], [1, 2]), ([-1], [1]), ([0.5], [1]), ([1, 2], [1, np.nan]), ([1, 1], [2, -1])],
)
def test_read_pairs_rejects_invalid_arrays(features, weights):
    with pytest.raises(InvalidInputError):
        read_pairs(features, weights)
