import bz2
import gzip
import lzma
import random
import textwrap
from collections import Counter

import numpy as np
import pytest

from congener.errors import InvalidInputError
from congener.sketching import kmer_counting
from congener.sketching.kmer_counting import count_kmers, sketch_kmers
from congener.sketching.pairwise import tanimoto_matrix
from congener.sketching.sketcher import sketch

GENOME = "".join(random.Random(0).choices("ACGTacgtNR", [30] * 8 + [1, 1], k=600))
READS = ["", "AC", *(GENOME[start : start + 100] for start in range(0, 500, 30)), "T" * 40]
FASTA = "".join(f">r{i} x\n{textwrap.fill(read, 60)}\n" for i, read in enumerate(READS))
FASTQ = "".join(f"@r{i}\n{read}\n+\n{'@' * len(read)}\n" for i, read in enumerate(READS))


def count_reference_kmers(k, min_count=1):
    counts = Counter()
    for read in map(str.upper, READS):
        for kmer in (read[start : start + k] for start in range(len(read) - k + 1)):
            if set(kmer) <= set("ACGT"):
                canonical = min(kmer, kmer[::-1].translate(str.maketrans("ACGT", "TGCA")))
                counts[int(canonical.translate(str.maketrans("ACGT", "0123")), 4)] += 1
    return sorted(item for item in counts.items() if item[1] >= min_count)


def list_pairs(kmer_counts):
    return list(zip(*(array.tolist() for array in kmer_counts), strict=True))


@pytest.fixture
def write_file(tmp_path):
    def write_file(content):
        path = tmp_path / "reads"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.mark.parametrize(("k", "min_count"), [(1, 1), (4, 3), (21, 2), (31, 1)])
@pytest.mark.parametrize("batch_bases", [1, 300, 10_000])
def test_counts_equal_reference(write_file, monkeypatch, k, min_count, batch_bases):
    monkeypatch.setattr(kmer_counting, "_BATCH_BASES", batch_bases)
    actual = count_kmers(write_file(FASTQ), k, min_count)
    assert list_pairs(actual) == count_reference_kmers(k, min_count)


@pytest.mark.parametrize("text", [FASTA, FASTQ], ids=["fasta", "fastq"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
        lambda text: bz2.compress(text.encode()),
        lambda text: lzma.compress(text.encode(), preset=0),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: text.replace("r1", "µ").encode("cp1252"),
        lambda text: f"\n\n{text}\n \n",
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", " \n"),
        lambda text: text.replace("T", "U").replace("t", "u"),
    ],
)
def test_file_variants_give_equal_counts(write_file, text, convert):
    assert list_pairs(count_kmers(write_file(convert(text)), 5)) == count_reference_kmers(5)


def test_files_are_counted_together_and_spaces_are_ignored(write_file):
    path = write_file(">a\nAA A\nA\n")
    assert list_pairs(count_kmers([path, path], 4, min_count=2)) == [(0, 2)]
    assert list_pairs(count_kmers(path, 5)) == []
    assert list_pairs(count_kmers(write_file("@a\nT\n+\nI\n@empty\n\n+\n\n"), 1)) == [(0, 1)]


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        (gzip.compress(FASTA.encode(), mtime=0)[:-20], "truncated"),
        (bz2.compress(FASTQ.encode())[:-5], "truncated"),
        (FASTQ[:-2], "truncated"),
        (FASTQ[:-41], "truncated"),
        (FASTQ[:-43], "truncated"),
        (FASTQ + "@r", "truncated"),
        (FASTA + ">r", "truncated"),
        ("", "empty"),
        ("CCO ethanol\n", "not FASTA or FASTQ"),
        (">insulin\nMALWMRLL\n", "'insulin' contains 'L'"),
    ],
    ids=range(10),
)
def test_invalid_file_is_rejected(write_file, content, error_pattern):
    with pytest.raises(InvalidInputError, match=f"^reads: .*{error_pattern}"):
        count_kmers(write_file(content), 5)


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"k": 32}, {"k": 2.5}, {"min_count": 0}, {"path": None}]
)
def test_invalid_options_are_rejected(write_file, options):
    with pytest.raises(InvalidInputError, match="must be"):
        count_kmers(**{"path": write_file(FASTA), **options})


@pytest.mark.parametrize("kind", ["tanimoto", "sqrt"])
def test_sketch_equals_sketch_of_counts(write_file, kind):
    expected = sketch([dict(count_reference_kmers(7, 2))], 64, kind=kind)
    np.testing.assert_array_equal(
        sketch_kmers(write_file(FASTA), 7, 2, dim=64, kind=kind), expected
    )
    kmer_counts = count_kmers(write_file(FASTA), 7, 2)
    for items in kmer_counts, [kmer_counts]:
        np.testing.assert_array_equal(sketch(items, 64, kind=kind), expected, strict=True)


def test_sketches_of_different_lengths_are_not_comparable(write_file):
    path = write_file(FASTA)
    with pytest.raises(InvalidInputError, match="kmer is 5 and 7"):
        tanimoto_matrix(sketch_kmers(path, 5), sketch_kmers(path, 7))
    with pytest.raises(InvalidInputError, match="no 21-mer with a count of 99"):
        sketch_kmers(path, min_count=99)
