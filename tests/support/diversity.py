"""The brute-force references for clustering and picking, from a matrix of all scores."""

import numpy as np

from tests.support.full_scan import compute_reference_score


def compute_score_matrix(queries, rows):
    return np.array([[compute_reference_score(query, row) for row in rows] for query in queries])


def pick_by_brute_force(scores, pick_count, first_pick=None, avoided_scores=None):
    """Return (index, score) pairs. `avoided_scores` has each row's highest to an avoided one."""
    highest = np.zeros(len(scores)) if avoided_scores is None else np.array(avoided_scores)
    picks = []
    for _ in range(min(pick_count, len(scores))):
        pick = int(highest.argmin()) if picks or first_pick is None else first_pick
        picks.append((pick, highest[pick]))
        highest = np.maximum(highest, scores[pick])
        highest[pick] = np.inf
    return picks


def cluster_by_brute_force(scores, threshold, method):
    """Return each row's (label, is_centroid, score)."""
    is_neighbor = (scores >= threshold) | np.eye(len(scores), dtype=bool)
    order = range(len(scores))
    if method == "butina":
        order = sorted(order, key=lambda index: -is_neighbor[index].sum())
    assignments, label = {}, 0
    for centroid in order:
        if centroid not in assignments:
            assignments[centroid] = (label, True, 1.0)
            for member in np.flatnonzero(is_neighbor[centroid]):
                assignments.setdefault(member, (label, False, scores[centroid, member]))
            label += 1
    return [assignments[index] for index in range(len(scores))]
