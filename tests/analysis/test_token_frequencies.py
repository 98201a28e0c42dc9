from collections import Counter

import numpy as np
import pytest

import congener
from congener.errors import InvalidInputError


def list_frequencies(library, limit):
    result = library.count_tokens(limit)
    tokens = zip(result.features, result.occurrences, strict=True)
    return list(zip(tokens, result.frequencies, strict=True))


@pytest.mark.parametrize("max_count", [1, 3])
def test_frequencies_equal_reference_after_deletions(make_library, max_count):
    generator = np.random.default_rng(0)
    profiles = {
        str(index): {
            int(feature): int(generator.integers(max_count) + 1)
            for feature in generator.zipf(1.3, 12)
        }
        for index in range(700)
    }
    library = make_library([], fingerprint="counts")
    rows = [{"id": id, "counts": counts} for id, counts in profiles.items()]
    library.load(rows[:690])
    library.add(rows[690:])
    library.delete(*list(profiles)[::9])
    expected = Counter(
        (feature, occurrence)
        for index, counts in enumerate(profiles.values())
        if index % 9
        for feature, count in counts.items()
        for occurrence in range(count)
    )
    ranked = sorted(expected.items(), key=lambda item: (-item[1], item[0]))
    assert list_frequencies(library, 100_000) == ranked
    assert list_frequencies(library, 5) == ranked[:5]
    assert library.count_tokens(5).token_count == expected.total()


def test_fit_on_library_equals_fit_on_its_structures(nci, molecules):
    smiles = [smiles for _, smiles, _ in molecules]
    sketcher = congener.FittedSketcher.fit(nci, 512)
    expected = congener.FittedSketcher.fit(smiles, 512, standardize="none")
    assert sketcher.settings == expected.settings
    np.testing.assert_array_equal(sketcher.exact_features, expected.exact_features)
    sqrt_features = congener.FittedSketcher.fit(nci, 512, kind="sqrt").exact_features
    assert len(set(sqrt_features)) == len(sqrt_features) > 100
    with pytest.raises(InvalidInputError, match="the library's is 'none'"):
        congener.FittedSketcher.fit(nci, standardize="parent")
