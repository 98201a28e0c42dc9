import random
from types import SimpleNamespace

import numpy as np
import pytest

from congener.diversity.token_sets import extract_token_sets, merge_selections
from congener.fingerprints import Fingerprints
from congener.inverted_index.builder import build_index
from tests.support.diversity import compute_score_matrix
from tests.support.full_scan import generate_random_counts


@pytest.fixture(scope="session")
def sample():
    """Random fingerprints, their token sets merged from three indexes, and all their scores."""
    rng = random.Random(0)
    counts = generate_random_counts(rng, 150) + generate_random_counts(rng, 150, 200, 40)
    counts += [{7: 300, 8: 100}, {7: 290, 8: 120}, {7: 70_000, 9: 1}, {7: 69_000}]
    rng.shuffle(counts)
    selections = []
    for part in counts[:200], counts[200:290], counts[290:]:
        index, order = build_index(Fingerprints.from_counts(part), np.arange(len(part)))
        selections.append(extract_token_sets(index, np.argsort(order)))
    scores = compute_score_matrix(counts, counts)
    return SimpleNamespace(counts=counts, sets=merge_selections(selections), scores=scores)
