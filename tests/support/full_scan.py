"""The brute-force reference for search: score every row, sort, and truncate."""

import math

TVERSKY_WEIGHTS = {"tanimoto": (1, 1), "dice": (0.5, 0.5)}


def compute_reference_score(query, row, measure="tanimoto", alpha=0.9, beta=0.1):
    overlap = sum(min(count, row.get(feature, 0)) for feature, count in query.items())
    if not overlap:
        return 0.0
    query_size, row_size = sum(query.values()), sum(row.values())
    if measure == "bhattacharyya":
        sqrt_products = (math.sqrt(count * row.get(feature, 0)) for feature, count in query.items())
        return math.fsum(sqrt_products) / math.sqrt(query_size * row_size)
    alpha, beta = TVERSKY_WEIGHTS.get(measure, (alpha, beta))
    return overlap / (overlap + alpha * (query_size - overlap) + beta * (row_size - overlap))


def run_full_scan(query, rows, k=None, threshold=0.0, **measure):
    """Return the top (key, score) pairs. `rows` are (key, counts) pairs in tie-breaking order."""
    scored = [(key, compute_reference_score(query, counts, **measure)) for key, counts in rows]
    hits = [(key, score) for key, score in scored if score > 0 and score >= (threshold or 0)]
    return sorted(hits, key=lambda hit: -hit[1])[:k]


def assert_same_hits(actual_hits, query, rows, k=None, threshold=0.0, **measure):
    """Assert that (key, score) pairs equal a full scan's: exactly, except for Bhattacharyya."""
    expected = run_full_scan(query, rows, k, threshold, **measure)
    if measure.get("measure") != "bhattacharyya":
        assert actual_hits == expected
        return
    # Mathematically equal scores can round differently, and so swap ranks or cross the threshold.
    counts_by_key, tolerance = dict(rows), 1e-11
    required_hits = [hit for hit in expected if hit[1] >= (threshold or 0) + tolerance]
    assert len(required_hits) <= len(actual_hits) <= (k or len(rows))
    assert len(dict(actual_hits)) == len(actual_hits)
    for (key, score), (_, expected_score) in zip(
        actual_hits, run_full_scan(query, rows, **measure), strict=False
    ):
        assert (
            abs(score - compute_reference_score(query, counts_by_key[key], **measure)) < tolerance
        )
        assert abs(score - expected_score) < tolerance
        assert score >= (threshold or 0)


def generate_random_counts(rng, count, feature_count=60, max_feature_count=12):
    """Return Zipf-distributed counts, with duplicates, near duplicates, large and empty rows."""
    fingerprints = []
    for _ in range(count):
        variate = rng.random()
        if fingerprints and variate < 0.25:
            fingerprint = dict(rng.choice(fingerprints))
            if variate < 0.15:
                fingerprint[rng.randrange(feature_count)] = rng.randint(1, 3)
        else:
            features = (
                int(feature_count ** rng.random()) for _ in range(rng.randint(0, max_feature_count))
            )
            fingerprint = {feature: rng.choice([1, 1, 1, 1, 2, 2, 3, 7]) for feature in features}
            if variate > 0.99:
                fingerprint[2**64 - 1] = rng.choice([255, 256, 700])
        fingerprints.append(fingerprint)
    return fingerprints
