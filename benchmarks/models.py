"""Compare folded fingerprints, sketches and exact counts as the input of three models.

Usage: python -m benchmarks.models FILE:COLUMN...

COLUMN holds the labels. If all are 0 or 1 the score is the ROC AUC, and otherwise R².
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median_high
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import typer
from scipy.sparse import csr_array
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

import congener
from benchmarks.markdown_tables import print_header, print_row
from congener.chemistry.fingerprinter import FingerprintConfig
from congener.fingerprints import Counts, Fingerprints
from congener.formats.sources import open_source
from congener.sketching.file_sketching import draw_sample
from congener.sketching.kernels.exact_similarity import compute_exact_tanimoto, fold_fingerprints

WIDTHS = 256, 2048
REFERENCE = "exact counts"
NEIGHBOR_COUNT = 5
TREE_COUNT = 100
NOISE_RATIOS = np.logspace(-3, 1, 17)


class Dataset(NamedTuple):
    """Distinct structures with their fingerprints and labels."""

    structures: list[str]
    counts: list[Counts]
    labels: np.ndarray


class Split(NamedTuple):
    """Indices into a data set."""

    train: np.ndarray
    test: np.ndarray


class Representation(NamedTuple):
    """The forest's input, and the Tanimoto matrix that the other two models use."""

    vectors: np.ndarray | csr_array
    scores: np.ndarray


def read_dataset(path: Path, column: str, max_compounds: int) -> Dataset:
    """Sample the valid, labeled structures of `path`, each with its upper median label."""
    labels_by_structure = defaultdict(list)
    with open_source(path) as source:
        for record in source.records:
            with suppress(KeyError, ValueError):
                label = float(record.fields[column])
                labels_by_structure[record.structure].append(label)
    rows = []
    for structure, labels in draw_sample(labels_by_structure.items(), max_compounds):
        with suppress(congener.InvalidInputError):
            counts = dict(FingerprintConfig().compute_fingerprint(structure).counts)
            rows.append((structure, counts, median_high(labels)))
    structures, counts, labels = map(list, zip(*rows, strict=True))
    return Dataset(structures, counts, np.array(labels))


def create_splits(dataset: Dataset, threshold: float, split_count: int) -> list[Split]:
    """Return splits in which no train and test compound have a score of `threshold` or more."""
    with TemporaryDirectory() as directory, congener.Catalog(directory) as catalog:
        library = catalog.create("dataset")
        library.load([(str(index), text) for index, text in enumerate(dataset.structures)])
        results = [library.split(threshold=threshold, seed=seed) for seed in range(split_count)]
    return [
        Split(*(np.array(ids).astype(int) for ids in (result.train_ids, result.test_ids)))
        for result in results
    ]


def represent_counts(fingerprints: Fingerprints) -> Representation:
    """Return a column for each feature that occurs, and the min-max Tanimoto scores."""
    offsets, features, counts = fingerprints
    _, columns = np.unique(features, return_inverse=True)
    vectors = csr_array((counts, columns.astype(np.int32), offsets.astype(np.int32)))
    return Representation(vectors, compute_exact_tanimoto(fingerprints))


def generate_representations(
    dataset: Dataset, split: Split, seed: int
) -> Iterator[tuple[str, Representation]]:
    """Yield each representation with its name. The fitted sketch sees only the training set."""
    fingerprints = Fingerprints.from_counts(dataset.counts)
    yield REFERENCE, represent_counts(fingerprints)
    for dim in WIDTHS:
        for name, binary in ("folded bits", True), ("folded counts", False):
            folded = fold_fingerprints(fingerprints, dim, binary=binary)
            yield f"{name}, {dim:,}", represent_counts(folded)
        training_counts = [dataset.counts[index] for index in split.train]
        sketcher = congener.FittedSketcher.fit(training_counts, dim, seed=seed)
        for name, vectors in (
            ("plain sketch", congener.sketch(dataset.counts, dim, seed=seed)),
            ("fitted sketch", sketcher.sketch(dataset.counts)),
        ):
            yield f"{name}, {dim:,}", Representation(vectors, congener.TanimotoKernel()(vectors))


def predict_with_neighbors(inputs: Representation, labels: np.ndarray, split: Split) -> np.ndarray:
    """Average the labels of the nearest training compounds."""
    scores = inputs.scores[np.ix_(split.test, split.train)]
    return labels[np.argsort(-scores, kind="stable")[:, :NEIGHBOR_COUNT]].mean(axis=1)


def predict_with_gaussian_process(
    inputs: Representation, labels: np.ndarray, split: Split
) -> np.ndarray:
    """Return the posterior mean, with the amplitude and noise of highest marginal likelihood.

    One eigendecomposition serves every noise level, which is faster than scikit-learn's optimizer.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(inputs.scores[np.ix_(split.train, split.train)])
    rotated_labels = (labels - labels.mean()) @ eigenvectors
    variances = eigenvalues + NOISE_RATIOS[:, None]
    losses = np.log(np.mean(rotated_labels**2 / variances, axis=1)) + np.log(variances).mean(axis=1)
    coefficients = eigenvectors @ (rotated_labels / variances[np.argmin(losses)])
    return labels.mean() + inputs.scores[np.ix_(split.test, split.train)] @ coefficients


def predict_with_forest(inputs: Representation, labels: np.ndarray, split: Split) -> np.ndarray:
    """Average regression trees. On labels of 0 and 1, their criterion is the Gini impurity."""
    forest = RandomForestRegressor(TREE_COUNT, max_features="sqrt", random_state=0)
    return forest.fit(inputs.vectors[split.train], labels).predict(inputs.vectors[split.test])


MODELS = {
    "kNN": predict_with_neighbors,
    "Gaussian process": predict_with_gaussian_process,
    "random forest": predict_with_forest,
}


def score_models(dataset: Dataset, splits: list[Split]) -> dict[str, dict[str, list[float]]]:
    """Return each split's score, by model and then by representation."""
    compute_score = roc_auc_score if set(dataset.labels) == {0, 1} else r2_score
    scores: dict[str, dict[str, list[float]]] = {model: defaultdict(list) for model in MODELS}
    for seed, split in enumerate(splits):
        for name, inputs in generate_representations(dataset, split, seed):
            for model, predict_labels in MODELS.items():
                predictions = predict_labels(inputs, dataset.labels[split.train], split)
                scores[model][name].append(compute_score(dataset.labels[split.test], predictions))
    return scores


def format_score(scores: dict[str, list[float]], name: str) -> str:
    """Return the reference's mean; or the mean difference from it, and its standard error."""
    if name == REFERENCE:
        return f"{np.mean(scores[name]):.3f}"
    differences = np.subtract(scores[name], scores[REFERENCE])
    return f"{differences.mean():+.3f} ± {differences.std(ddof=1) / len(differences) ** 0.5:.3f}"


def main(
    datasets: list[str], threshold: float = 0.5, split_count: int = 10, max_compounds: int = 2000
) -> None:
    """Print a Markdown table for each model, with a column for each data set."""
    results = []
    for argument in datasets:
        path, column = argument.split(":", 1)
        dataset = read_dataset(Path(path), column, max_compounds)
        splits = create_splits(dataset, threshold, split_count)
        train_size, test_size = np.mean([list(map(len, split)) for split in splits], axis=0)
        print(f"{column}: {len(dataset.labels)}, {train_size:.0f} train, {test_size:.0f} test")
        with threadpool_limits(1):
            results.append((column, score_models(dataset, splits)))
    for model in MODELS:
        print_header(model, *(column for column, _ in results))
        for name in results[0][1][model]:
            print_row(name, *(format_score(scores[model], name) for _, scores in results))


if __name__ == "__main__":
    typer.run(main)
