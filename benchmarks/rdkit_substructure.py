"""RDKit's `SubstructLibrary` over Congener's standardized parents, cached in a work directory.

python -m benchmarks.rdkit_substructure library.smi.gz WORK_DIRECTORY [--refresh]
"""

import pickle
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import typer
from rdkit import Chem, DataStructs
from rdkit.Chem import rdSubstructLibrary

from congener.chemistry.identity import CompoundIdentity
from congener.errors import InvalidInputError
from congener.formats.sources import open_source
from congener.limits import DEFAULT_LIMITS

CHUNK_SIZE = 10_000
CACHE_DIRECTORY_NAME = "rdkit-substructure"

CacheEntry = tuple[bool, str, bytes]
"""Whether standardization ran, the parent's canonical SMILES, and its pattern fingerprint."""


class ReferenceLibrary(NamedTuple):
    """A `SubstructLibrary`, with the id and the parent's SMILES at each of its indices."""

    library: rdSubstructLibrary.SubstructLibrary
    ids: list[str]
    parents: list[str]


def compute_entry(structure: str, cached: CacheEntry | None) -> CacheEntry:
    """Return the entry for `structure`, reusing `cached` if its parent has not changed."""
    identity = CompoundIdentity(structure, DEFAULT_LIMITS)
    parent = identity.changed_parent
    if parent is None and cached and not cached[0]:
        return cached
    molecule = identity.parent
    smiles = Chem.MolToSmiles(molecule)
    if cached and cached[1] == smiles:
        return parent is not None, smiles, cached[2]
    fingerprint = rdSubstructLibrary.PatternHolder().MakeFingerprint(molecule)
    return parent is not None, smiles, fingerprint.ToBinary()


def write_chunk(path: Path, rows: list[tuple[str, str]]) -> None:
    """Write the entry of each valid (id, structure) of `rows` to `path`."""
    cached = pickle.loads(path.read_bytes()) if path.exists() else {}
    entries = {}
    for id, structure in rows:
        try:
            entries[id, structure] = compute_entry(structure, cached.get((id, structure)))
        except InvalidInputError:
            continue  # a load rejects this row too
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_bytes(pickle.dumps(entries))
    temporary_path.replace(path)


def build_cache(
    library_file: Path, work_directory: Path, refresh: bool = False, process_count: int = 2
) -> None:
    """Compute the missing chunks. --refresh also updates the parents that have changed."""
    directory = work_directory / CACHE_DIRECTORY_NAME
    directory.mkdir(parents=True, exist_ok=True)
    with open_source(library_file) as source, ProcessPoolExecutor(process_count) as pool:
        rows, futures = ((record.id, record.structure) for record in source.records), []
        for chunk_index in count():
            if not (chunk := list(islice(rows, CHUNK_SIZE))):
                break
            path = directory / f"{chunk_index:05}.pickle"
            if refresh or not path.exists():
                futures.append(pool.submit(write_chunk, path, chunk))
        for future in futures:
            future.result()


def load_reference_library(work_directory: Path) -> ReferenceLibrary:
    """Assemble the library that `build_cache` wrote, in load order."""
    molecules = rdSubstructLibrary.CachedTrustedSmilesMolHolder()
    fingerprints = rdSubstructLibrary.PatternHolder()
    ids, parents = [], []
    for path in sorted((work_directory / CACHE_DIRECTORY_NAME).glob("*.pickle")):
        for (id, _), (_, smiles, fingerprint) in pickle.loads(path.read_bytes()).items():
            molecules.AddSmiles(smiles)
            fingerprints.AddFingerprint(DataStructs.ExplicitBitVect(fingerprint))
            ids.append(id)
            parents.append(smiles)
    library = rdSubstructLibrary.SubstructLibrary(molecules, fingerprints)
    return ReferenceLibrary(library, ids, parents)


if __name__ == "__main__":
    typer.run(build_cache)
