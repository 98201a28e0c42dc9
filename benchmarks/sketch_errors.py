"""Measure the Tanimoto error of fitted sketches against that of the fpsketch package.

Usage: python -m benchmarks.sketch_errors FIT_FILE EVALUATION_FILE...
"""

from itertools import islice
from pathlib import Path

import fpsketch
import numpy as np
import typer

import congener
from benchmarks.datasets import read_smiles
from benchmarks.markdown_tables import print_header, print_row
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.fingerprints import Counts, Fingerprints
from congener.sketching.kernels.exact_similarity import compute_exact_tanimoto

WIDTHS = 32, 64, 128, 256, 512, 1024, 2048, 4096
SEED_COUNT = 10


def read_counts(path: Path, fingerprint: str, compound_count: int) -> list[Counts]:
    """Fingerprint the first `compound_count` structures of `path`."""
    config = FingerprintConfig(fingerprint)
    structures = islice(read_smiles(path), compound_count)
    return [dict(config.compute_fingerprint(structure).counts) for structure in structures]


def compute_median_error(vectors: np.ndarray, true_scores: np.ndarray) -> float:
    """Return the median absolute error over all pairs of distinct compounds."""
    errors = np.abs(congener.tanimoto_matrix(vectors) - true_scores)
    return float(np.median(errors[np.triu_indices(len(errors), 1)]))


def main(
    fit_file: Path,
    evaluation_files: list[Path],
    fingerprint: str = "morgan2",
    fit_size: int = 2000,
    sample: int = 300,
) -> None:
    """Print a Markdown table of median errors, averaged over seeds, for each evaluation file."""
    fit_counts = read_counts(fit_file, fingerprint, fit_size)
    sketchers = {
        dim: [congener.FittedSketcher.fit(fit_counts, dim, seed=seed) for seed in range(SEED_COUNT)]
        for dim in WIDTHS
    }
    for path in evaluation_files:
        counts = read_counts(path, fingerprint, sample)
        true_scores = compute_exact_tanimoto(Fingerprints.from_counts(counts))
        print_header(
            f"width, {path.name}", "exact columns", "fpsketch", "fitted", "ratio", "worst seed"
        )
        for dim, by_seed in sketchers.items():
            errors = np.array(
                [
                    [
                        compute_median_error(
                            fpsketch.encode_sparse(counts, dim, seed=seed), true_scores
                        ),
                        compute_median_error(sketcher.sketch(counts), true_scores),
                    ]
                    for seed, sketcher in enumerate(by_seed)
                ]
            )
            baseline, fitted = errors.mean(axis=0)
            ratios = baseline / fitted, np.min(errors[:, 0] / errors[:, 1])
            cells = f"{baseline:.4f}", f"{fitted:.4f}", *(f"{ratio:.2f}" for ratio in ratios)
            print_row(f"{dim:,}", len(by_seed[0].exact_features), *cells)


if __name__ == "__main__":
    typer.run(main)
