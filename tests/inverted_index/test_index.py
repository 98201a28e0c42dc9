import random
from itertools import pairwise

import numpy as np
import pytest

from congener.fingerprints import Fingerprints
from congener.inverted_index.ann_candidates import AnnIndex
from congener.inverted_index.arrays import TOKEN_16BIT_LIMIT
from congener.inverted_index.bitset import Bitset
from congener.inverted_index.builder import build_index
from congener.inverted_index.index import InvertedIndex
from congener.inverted_index.planner import SearchParameters
from congener.inverted_index.scan_state import BLOCK_STRIPES
from congener.inverted_index.simd import STRIPE_ROWS
from congener.inverted_index.similarity import BHATTACHARYYA, DICE, TANIMOTO, Measure
from congener.inverted_index.top_k import BatchCollector, pop_sorted_hits
from tests.support.full_scan import assert_same_hits, generate_random_counts, run_full_scan

MEASURES = [
    (TANIMOTO, {"measure": "tanimoto"}),
    (DICE, {"measure": "dice"}),
    (BHATTACHARYYA, {"measure": "bhattacharyya"}),
    *(
        (Measure(alpha, beta), {"measure": "tversky", "alpha": alpha, "beta": beta})
        for alpha, beta in [(0.9, 0.1), (1.0, 0.0), (0.0, 1.0), (1e-9, 1e-15), (3.0, 1e300)]
    ),
]


def create_index(fingerprints):
    tokens, _ = build_index(Fingerprints.from_counts(fingerprints), np.arange(len(fingerprints)))
    ann_indexes = {}

    def get_ann_index(use_sqrt):
        if use_sqrt not in ann_indexes:
            ann_index = AnnIndex.build(
                index.reconstruct_fingerprints, index.size, tokens.sizes.mean(), use_sqrt
            )
            ann_indexes[use_sqrt] = AnnIndex.from_bytes(ann_index.to_bytes(), use_sqrt)
        return ann_indexes[use_sqrt]

    index = InvertedIndex(tokens, get_ann_index)
    return index


def run_search(index, queries, parameters, k, threshold=0.0, row_mask=None):
    row_mask = np.ones(index.size, bool) if row_mask is None else row_mask
    batch_collector = BatchCollector.create_empty(len(queries), k, threshold)
    allowed = Bitset.from_mask(row_mask[index.tokens.rows])
    index.search(Fingerprints.from_counts(queries), parameters, allowed, batch_collector, 0)
    top_hits = pop_sorted_hits(batch_collector)
    hits_by_query = np.split(top_hits.hits, top_hits.offsets[1:-1])
    return [
        list(zip(hits["row"].tolist(), hits["score"].tolist(), strict=True))
        for hits in hits_by_query
    ]


def check_random_search(rng, index, fingerprints, queries):
    measure, measure_options = rng.choice(MEASURES)
    k = rng.choice([1, 2, 10, 100, len(fingerprints) + 5])
    threshold = rng.choice([0, 0, 0.1, 1 / 3, 0.5, 0.7, 1.0])
    allowed_fraction = rng.choice([1, 1, 0.9, 0.3, 0.001])
    row_mask = (
        np.random.default_rng(rng.getrandbits(32)).random(len(fingerprints)) < allowed_fraction
    )
    rows = [(row, fingerprint) for row, fingerprint in enumerate(fingerprints) if row_mask[row]]
    results = run_search(index, queries, SearchParameters(measure), k, threshold, row_mask)
    for query, hits in zip(queries, results, strict=True):
        assert_same_hits(hits, query, rows, k, threshold, **measure_options)


@pytest.mark.parametrize("seed", range(60))
def test_small_index_matches_full_scan(seed):
    rng = random.Random(seed)
    generator_options = {
        "feature_count": rng.choice([5, 60, 5000]),
        "max_feature_count": rng.choice([3, 12, 60]),
    }
    fingerprints = generate_random_counts(
        rng, rng.choice([0, 1, 2, 63, 64, 65, 511, 512, 513, 1500]), **generator_options
    )
    index = create_index(fingerprints)
    for _ in range(6):
        queries = [
            *generate_random_counts(rng, 2, **generator_options),
            {10**6: 3},
            *fingerprints[-1:],
        ]
        check_random_search(rng, index, fingerprints, queries)


@pytest.fixture(scope="module")
def large_index():
    """Several blocks, enough rows for ANN search, and more than 2**16 token ids."""
    fingerprints = generate_random_counts(
        random.Random(0), 70_000, feature_count=10**6, max_feature_count=14
    )
    index = create_index(fingerprints)
    assert index.size > 2 * BLOCK_STRIPES * STRIPE_ROWS
    assert len(index.tokens.occurrence_tokens) > TOKEN_16BIT_LIMIT
    return fingerprints, index


def test_ann_rerank_and_pruned_scan_match_full_scan(large_index):
    fingerprints, index = large_index
    rng = random.Random(1)
    for _ in range(40):
        query = rng.choice(fingerprints) | rng.choice([{}, {rng.randrange(50): 2}, {10**7: 1}])
        check_random_search(rng, index, fingerprints, [query])


def test_approximate_search_returns_exact_scores_and_finds_duplicate(large_index):
    fingerprints, index = large_index
    queries = [fingerprint for fingerprint in fingerprints[:200] if len(fingerprint) > 8][:10]
    for query, hits in zip(
        queries, run_search(index, queries, SearchParameters(TANIMOTO, True, 2), 5), strict=True
    ):
        assert hits[0][1] == 1.0
        assert hits == run_full_scan(query, [(row, fingerprints[row]) for row, _ in sorted(hits)])


def test_reconstruct_fingerprints_round_trips_all_rows(large_index):
    fingerprints, index = large_index
    offsets, features, counts = index.reconstruct_fingerprints(
        index.find_positions(np.arange(len(fingerprints)))
    )
    pairs = list(zip(features.tolist(), counts.tolist(), strict=True))
    assert [dict(pairs[a:b]) for a, b in pairwise(offsets)] == fingerprints


@pytest.mark.parametrize(("measure", "measure_options"), MEASURES[:4])
def test_search_supports_counts_above_16_bits(measure, measure_options):
    fingerprints = [{1: 70_000, 2: 1}, {1: 65_535}, {1: 65_536, 3: 200_000}, {2: 1}]
    [hits] = run_search(
        create_index(fingerprints), [{1: 66_000, 2: 2}], SearchParameters(measure), 10
    )
    assert_same_hits(hits, {1: 66_000, 2: 2}, list(enumerate(fingerprints)), 10, **measure_options)


def test_binary_fingerprints_match_full_scan():
    rng = random.Random(2)
    fingerprints = [
        dict.fromkeys(fingerprint, 1)
        for fingerprint in generate_random_counts(rng, 700, feature_count=5000)
    ]
    index = create_index(fingerprints)
    assert len(index.reconstruct_fingerprints(np.arange(700)).counts) == sum(map(len, fingerprints))
    for _ in range(20):
        check_random_search(
            rng, index, fingerprints, [*generate_random_counts(rng, 1), rng.choice(fingerprints)]
        )


def test_threshold_is_inclusive():
    assert run_search(create_index([{1: 7}]), [{1: 10}], SearchParameters(TANIMOTO), 5, 0.7) == [
        [(0, 0.7)]
    ]


def test_ties_at_min_score_follow_load_order_across_sizes():
    fingerprints = [{1: 8}, {1: 2}] * 600  # all score 0.5, but are in different stripes
    [hits] = run_search(create_index(fingerprints), [{1: 4}], SearchParameters(TANIMOTO), 3)
    assert hits == [(0, 0.5), (1, 0.5), (2, 0.5)]


@pytest.mark.parametrize("overlap", [254, 255, 256, 257, 511, 512, 700])
def test_match_count_overflow_preserves_exact_results(overlap):
    rng = random.Random(overlap)
    query = dict.fromkeys(range(1000, 1000 + overlap), 1)
    similar_fingerprints = [
        dict.fromkeys(range(1000, 1000 + length), 1) for length in (overlap, 255, 256, 600)
    ]
    fingerprints = [*similar_fingerprints, *generate_random_counts(rng, 1200)]
    index = create_index(fingerprints)
    assert len(index.tokens.postings_16bit) > 1000
    for _ in range(10):
        check_random_search(rng, index, fingerprints, [query, query | {1: 2}])


def test_frequent_token_bound_does_not_prune_hits():
    rng = random.Random(3)
    fingerprints = [
        dict.fromkeys(
            [
                *rng.sample(range(14), frequent_count),
                *rng.sample(range(20, 900), 12 - frequent_count),
            ],
            1,
        )
        for frequent_count in rng.choices(range(13), k=4000)
    ]
    index = create_index(fingerprints)
    assert len(set(index.tokens.stripe_max_frequent_tokens)) > 5
    for _ in range(40):
        check_random_search(
            rng, index, fingerprints, [rng.choice(fingerprints) | rng.choice(fingerprints)]
        )


def test_renumber_rows_preserves_ann_results(large_index):
    _, index = large_index
    ann_index = AnnIndex.build(index.reconstruct_fingerprints, 4000, mean_size=10)
    queries = index.reconstruct_fingerprints(np.arange(3980, 4000))
    order = np.random.default_rng(0).permutation(4000)
    before = ann_index.find_nearest(queries, 4000, probes=1)
    ann_index.renumber_rows(order)
    after = ann_index.find_nearest(queries, 4000, probes=1)
    assert 0 < np.count_nonzero(before >= 0) < before.size / 4
    assert (np.sort(np.where(after < 0, -1, order[after])) == np.sort(before)).all()


@pytest.mark.parametrize(("measure", "measure_options"), MEASURES[:3])
def test_rerank_distinguishes_32bit_tokens_with_equal_low_halves(measure, measure_options):
    all_features = dict.fromkeys(range(4 * TOKEN_16BIT_LIMIT), 1)
    rng = random.Random(4)
    fingerprints = [
        all_features,
        *(dict.fromkeys(rng.sample(range(len(all_features)), 30_000), 1) for _ in range(3)),
    ]
    fingerprints += [{}] * 3000  # makes the filter selective enough for a rerank-only plan
    query = dict.fromkeys(rng.sample(range(len(all_features)), 90_000), 1)
    [hits] = run_search(
        create_index(fingerprints),
        [query],
        SearchParameters(measure),
        4,
        row_mask=np.arange(3004) < 4,
    )
    assert_same_hits(hits, query, list(enumerate(fingerprints[:4])), 4, **measure_options)
