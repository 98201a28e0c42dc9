"""Time Congener's sketches side by side with the fpsketch and sqsketch packages.

Usage: python -m benchmarks.sketches LIBRARY.smi.gz
"""

import gzip
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import fpsketch
import numpy as np
import sqsketch
import typer
from sqsketch import genomics

from benchmarks.markdown_tables import print_header, print_row
from benchmarks.sketch_errors import read_counts
from benchmarks.timing import ROUND_SIZE, time_interleaved
from congener.sketching.distributions import SqrtSketch
from congener.sketching.fitted import FittedSketcher
from congener.sketching.kmer_counting import count_kmers, sketch_kmers
from congener.sketching.sketcher import sketch

Task = Callable[[], object]
Comparison = tuple[str, int, Task, Task]  # name, run count, Congener's task, the baseline task


def generate_tanimoto_comparisons(path: Path) -> Iterator[Comparison]:
    """Sketch Morgan fingerprints that are already computed, at the default settings."""
    all_counts = read_counts(path, "morgan2", 12_000)
    counts, sketcher = all_counts[:10_000], FittedSketcher.fit(all_counts[-2_000:])
    if not np.array_equal(sketch(counts), fpsketch.encode_sparse(counts, 2048)):
        raise SystemExit("the sketches differ from those of fpsketch")
    yield (
        f"{len(counts):,} fingerprints, against fpsketch",
        7,
        lambda: sketch(counts),
        lambda: fpsketch.encode_sparse(counts, 2048),
    )
    yield (
        f"{len(counts):,} fingerprints, fitted, against fpsketch",
        7,
        lambda: sketcher.sketch(counts),
        lambda: fpsketch.encode_sparse(counts, 2048),
    )
    inputs, baseline_inputs = cycle(counts), cycle(counts)
    yield (
        "one fingerprint, against fpsketch",
        5_000,
        lambda: sketch([next(inputs)]),
        lambda: fpsketch.encode_sparse([next(baseline_inputs)], 2048),
    )


def generate_sqrt_comparisons() -> Iterator[Comparison]:
    """Sketch one profile of 100,000 features, in each form that both packages accept."""
    generator = np.random.default_rng(0)
    features = generator.integers(4**31, size=100_000, dtype=np.uint64)
    counts = generator.geometric(0.1, size=100_000)
    probabilities = counts / counts.sum()
    counts_by_integer = dict(zip(features.tolist(), counts.tolist(), strict=True))
    counts_by_word = {f"word{feature}": count for feature, count in counts_by_integer.items()}
    forms = {
        "two arrays": (
            lambda: SqrtSketch.from_counts(features, counts, dim=1024),
            lambda: sqsketch.Sketch.from_counts(features, counts, D=1024),
        ),
        "a probability vector": (
            lambda: SqrtSketch.of(probabilities, dim=1024),
            lambda: sqsketch.Sketch.from_dense(probabilities, D=1024),
        ),
        "a dictionary of integers": (
            lambda: SqrtSketch.of(counts_by_integer, dim=1024),
            lambda: sqsketch.Sketch.from_dict(counts_by_integer, D=1024, hash_keys=False),
        ),
        "a dictionary of words": (
            lambda: SqrtSketch.of(counts_by_word, dim=1024),
            lambda: sqsketch.Sketch.from_dict(counts_by_word, D=1024),
        ),
    }
    for form, tasks in forms.items():
        yield f"100,000 features as {form}, against sqsketch", 20, *tasks


def write_sequence_files(directory: Path) -> tuple[Path, Path]:
    """Write a random genome of 5,000,000 bases, and 20,000 reads from it with 1% substitutions."""
    generator, alphabet = np.random.default_rng(0), np.frombuffer(b"ACGT", np.uint8)
    genome = generator.choice(alphabet, 5_000_000)
    reads = genome[generator.integers(300_000, size=(20_000, 1)) + np.arange(150)]
    reads = np.where(
        generator.random(reads.shape) < 0.01, generator.choice(alphabet, reads.shape), reads
    )
    qualities = generator.choice(np.frombuffer(b"FFFFFF:,", np.uint8), reads.shape)
    genome_path, reads_path = directory / "genome.fasta", directory / "reads.fastq.gz"
    genome_path.write_bytes(b"\n".join([b">genome", *map(bytes, genome.reshape(-1, 80)), b""]))
    records = zip(range(len(reads)), map(bytes, reads), map(bytes, qualities), strict=True)
    reads_path.write_bytes(gzip.compress(b"".join(b"@%d\n%b\n+\n%b\n" % row for row in records), 6))
    return genome_path, reads_path


def generate_kmer_comparisons(directory: Path) -> Iterator[Comparison]:
    """Convert a file to the square-root sketch of its canonical 21-mers."""
    genome_path, reads_path = write_sequence_files(directory)

    def sketch_with_sqsketch(path: Path, read_sequences: Callable[[Path], list[str]]) -> object:
        return sqsketch.Sketch.from_counts(*genomics.count_kmers(read_sequences(path), 21), D=1024)

    for name, path, read_sequences in (
        ("a FASTA genome of 5,000,000 bases", genome_path, genomics.read_fasta),
        ("20,000 reads in gzipped FASTQ", reads_path, genomics.read_fastq),
    ):
        if not np.array_equal(count_kmers(path), genomics.count_kmers(read_sequences(path), 21)):
            raise SystemExit("the k-mer counts differ from those of sqsketch")
        yield (
            f"{name}, against sqsketch",
            3,
            partial(sketch_kmers, path, 21, kind="sqrt", dim=1024),
            partial(sketch_with_sqsketch, path, read_sequences),
        )


def main(library_file: Path) -> None:
    """Print a Markdown table of medians, on one thread, for the first 10,000 compounds."""
    print_header("job", "Congener, ms", "baseline, ms", "times faster")
    with TemporaryDirectory() as directory:
        for name, run_count, *tasks in chain(
            generate_tanimoto_comparisons(library_file),
            generate_sqrt_comparisons(),
            generate_kmer_comparisons(Path(directory)),
        ):
            # Discarding each result keeps large sketches from accumulating in memory.
            functions = {task: lambda _, task=task: task() is None for task in tasks}
            round_size = ROUND_SIZE if run_count >= 1_000 else 1
            actual, baseline = time_interleaved(functions, range(run_count), round_size).values()
            print_row(
                name, actual.median, baseline.median, f"{baseline.median / actual.median:.1f}"
            )


if __name__ == "__main__":
    typer.run(main)
