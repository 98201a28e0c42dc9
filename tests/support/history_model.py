"""A reference model of loads, edits and deletions, and kill trials that check against it."""

import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from rdkit import Chem, DataStructs
from rdkit.Chem import rdFingerprintGenerator

from congener.errors import ConflictError, NotFoundError
from congener.library.local import Library
from congener.loading import fingerprinting, writer
from congener.runtime import thread_pool
from congener.storage import merge, segments

MOLECULES = [
    f"{start}{'C' * length}{end}"
    for start in ("C", "c1ccccc1", "C1CCNCC1")
    for length in range(1, 5)
    for end in ("O", "N", "Cl", "C(=O)O")
]
Row = tuple[str, str, str]
"""An id, a SMILES and the field `batch`."""


class Mutation(NamedTuple):
    """A load, an edit or a deletion."""

    method: str  # the method of `Library`
    mode: str
    rows: list[Row]

    @classmethod
    def generate_random(cls, generator: random.Random) -> "Mutation":
        """Sample a mutation from few ids and molecules, so that it often overlaps stored rows."""
        method = generator.choice(["load", "add", "add", "delete"])
        modes = ["add", "append", "replace", *(["sync"] if method == "load" else [])]
        rows = []
        for _ in range(generator.randint(1, {"load": 60, "add": 6, "delete": 2}[method])):
            number = generator.randrange(100)
            molecule = MOLECULES[(number + (generator.random() < 0.2)) % len(MOLECULES)]
            rows.append((f"m{number}", molecule, generator.choice("aaab")))
        return cls(method, generator.choice(modes), rows)

    def apply_to_library(self, library: Library) -> None:
        """Apply the mutation, unless the library rejects it."""
        compounds = [
            {"id": id, "smiles": smiles, "batch": batch} for id, smiles, batch in self.rows
        ]
        with suppress(ConflictError, NotFoundError):
            if self.method == "delete":
                library.delete(*(id for id, _, _ in self.rows))
            elif self.method == "add":
                library.add(compounds, self.mode)
            else:
                library.load(compounds, mode=self.mode, force=True)

    def compute_expected_rows(self, before: set[Row]) -> set[Row]:
        """Return the rows that this mutation must leave in a library with the rows `before`."""
        rows, ids = set(self.rows), {id for id, _, _ in self.rows}
        old_ids = {id for id, _, _ in before}
        other_rows = {row for row in before if row[0] not in ids}
        if self.method == "delete":
            return other_rows if ids <= old_ids else before
        if self.mode == "add" and any(id in old_ids for id, _, _ in rows - before):
            return before
        return rows | {"replace": other_rows, "sync": set()}.get(self.mode, before)


def read_library_rows(library: Library) -> set[Row]:
    """Return the rows of `library`."""
    rows = {(compound.id, compound.smiles, compound.fields["batch"]) for compound in library}
    assert len(rows) == len(library), "a compound is stored twice, or miscounted"
    return rows


def assert_search_matches_rdkit(library: Library, query: str = "c1ccccc1CCO") -> None:
    """Compare a search for all compounds with a full scan that uses RDKit's fingerprints."""
    scored = [
        (
            compound.id,
            DataStructs.TanimotoSimilarity(
                _compute_morgan_fingerprint(query), _compute_morgan_fingerprint(compound.smiles)
            ),
            compound.fields,
        )
        for compound in library
    ]
    expected = sorted((hit for hit in scored if hit[1]), key=lambda hit: -hit[1])
    hits = library.search(query, k=len(scored) + 1).hits
    assert [(hit.id, hit.score, hit.fields) for hit in hits] == expected


@contextmanager
def patch_small_sizes(with_workers: bool = False) -> Iterator[None]:
    """Make a few dozen compounds fill several chunks, commits and segments."""
    settings = [
        (segments, "MAX_SEGMENT_ROWS", 24),
        (segments, "MAX_IN_MEMORY_ROWS", 5),
        (merge, "_SMALL_MERGE_TOKENS", 100),
        (thread_pool, "CHUNK_ROWS", 7),
        (writer, "_CHUNKS_PER_TRANSACTION", 2),
    ]
    if not with_workers:  # starting them would take most of the time
        settings.append(
            (
                writer,
                "fingerprint_in_subprocess",
                fingerprinting.fingerprint_inline_or_in_subprocess,
            )
        )
    with ExitStack() as stack:
        for setting in settings:
            stack.enter_context(patch.object(*setting))
        yield


def run_kill_trials(directory: Path, kill_count: int, seed: int) -> Counter[str]:
    """Kill `kill_count` writers of one library, and count the interrupted operations."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["congener.library.local"])
    generator, expected_rows, counts = random.Random(seed), set(), Counter()
    Library.create(directory, standardize="none").close()
    for kill in range(1, kill_count + 1):
        writer_seed, with_workers = generator.getrandbits(32), kill % 20 == 0
        receiver, sender = context.Pipe(duplex=False)
        writer = context.Process(
            target=_run_writer, args=(directory, writer_seed, with_workers, sender)
        )
        writer.start()
        sender.close()
        receiver.recv()
        time.sleep(generator.uniform(0, 3 if with_workers else 0.25))
        assert writer.is_alive(), "the writer failed by itself"
        writer.kill()
        writer.join()
        mutations = _generate_mutations(writer_seed)
        with suppress(EOFError), receiver:
            while receiver.recv():
                expected_rows = next(mutations).compute_expected_rows(expected_rows)
                counts["acknowledged changes"] += 1
        interrupted = next(mutations)
        counts[f"kills during {interrupted.method}"] += 1
        with Library(directory) as library:
            allowed, expected_rows = (
                (expected_rows, interrupted.compute_expected_rows(expected_rows)),
                read_library_rows(library),
            )
            assert expected_rows in allowed, f"kill {kill} lost a mutation or applied one partially"
            assert_search_matches_rdkit(library)
            if kill % 2:  # `check` cleans up, so only every other writer inherits leftover files
                assert library.check() == ([], [])
    return counts


@cache
def _compute_morgan_fingerprint(smiles: str) -> object:
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2)
    return generator.GetSparseCountFingerprint(Chem.MolFromSmiles(smiles))


def _generate_mutations(seed: int) -> Iterator[Mutation]:
    generator = random.Random(seed)
    return (Mutation.generate_random(generator) for _ in count())


def _run_writer(directory: Path, seed: int, with_workers: bool, sender: Connection) -> None:
    with (
        patch_small_sizes(with_workers),
        Library.create(directory / f"../{seed}") as warmup_library,
    ):
        warmup_library.add(MOLECULES[:5])  # loads the kernels, so that no kill is spent on that
        warmup_library.add(MOLECULES[5:10])
        warmup_library.close()
        warmup_library.drop()
        library = Library(directory)
        sender.send("ready")
        for mutation in _generate_mutations(seed):
            mutation.apply_to_library(library)
            sender.send("done")
