import random

import numpy as np
import pytest

from congener.fingerprints import Fingerprints
from congener.inverted_index.builder import build_index
from congener.inverted_index.query_weights import begin_query, end_query, get_scratch_buffers
from congener.inverted_index.rare_token_candidates import CandidateBudget, select_candidates
from congener.inverted_index.similarity import TANIMOTO
from tests.support.full_scan import generate_random_counts


def compute_reference_scores(index, query, max_postings):
    """Return 255 * estimated score for each row in the shortest lists, up to `max_postings`."""
    posting_lists = []
    for token in query.scan_tokens[:255]:
        postings = index.postings_16bit[
            index.posting_starts[token] : index.posting_starts[token + 1]
        ]
        if not len(postings) or sum(map(len, posting_lists)) + len(postings) > max_postings:
            break
        posting_lists.append(postings.tolist())
    scores = {}
    for position in {position for postings in posting_lists for position in postings}:
        size, frequent_count = (
            index.stripe_sizes[position // 512, 1],
            index.stripe_max_frequent_tokens[position // 512],
        )
        match_fraction = sum(position in postings for postings in posting_lists) / len(
            posting_lists
        )
        overlap = min(frequent_count, query.frequent_token_count) * (0.8 + 0.2 * match_fraction)
        overlap += min(size - frequent_count, query.size - query.frequent_token_count) * (
            0.15 + 0.85 * match_fraction
        )
        scores[position] = 255 * overlap / (query.size + size - overlap)
    return scores


@pytest.mark.parametrize(
    "budget", [CandidateBudget(0, 5), CandidateBudget(30, 3), CandidateBudget(5000, 20)]
)
def test_select_candidates_returns_highest_estimated_scores(budget):
    fingerprints = generate_random_counts(
        random.Random(0), 8000, feature_count=3000, max_feature_count=30
    )
    index, _ = build_index(Fingerprints.from_counts(fingerprints), np.arange(len(fingerprints)))
    buffers = get_scratch_buffers(len(fingerprints))
    for fingerprint in fingerprints[:50]:
        _, features, counts = Fingerprints.from_counts([fingerprint])
        query = begin_query(index, features, counts, TANIMOTO, buffers)
        candidates = select_candidates(
            index, query, TANIMOTO, budget, buffers.match_counts
        ).tolist()
        end_query(query)
        scores = compute_reference_scores(index, query, budget.max_postings)
        assert len(set(candidates)) == len(candidates) == min(budget.max_candidates, len(scores))
        min_selected_score = min(map(scores.pop, candidates), default=0)
        assert all(score < min_selected_score + 1 for score in scores.values())
        assert not buffers.match_counts.any()
