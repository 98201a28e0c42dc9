"""Lookup: its recall by notation and by tautomer, its false matches, and its speed.

python -m benchmarks.lookup library.smi.gz queries.smi drugs.smi WORK_DIRECTORY
"""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from rdkit import Chem, rdBase
from rdkit.Chem import rdMolDescriptors, rdMolHash
from rdkit.Chem.MolStandardize import rdMolStandardize

import congener
from benchmarks.datasets import LIBRARY_NAME, load_if_missing, read_smiles
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.timing import measure_seconds, time_interleaved

MAX_LISTED_FAILURES = 10
KETO_ENOL_PAIRS = [
    ("CC(C)=O", "C=C(C)O"),
    ("O=C1CCCCC1", "OC1=CCCCC1"),
    ("CC(=O)CC(C)=O", "CC(=O)C=C(C)O"),
    ("CCOC(=O)CC(C)=O", "CCOC(=O)C=C(C)O"),
    ("CC1(C)CC(=O)CC(=O)C1", "CC1(C)CC(=O)C=C(O)C1"),
    ("OC(=O)C(=O)Cc1ccccc1", "OC(=O)C(O)=Cc1ccccc1"),
    ("O=C1CC(=O)c2ccccc2O1", "O=c1cc(O)c2ccccc2o1"),
]
DISTINCT_PAIRS = [
    ("C=CCC", "CC=CC"),
    ("C=CCO", "CCC=O"),
    ("CC(=O)C=CC1C(C)=CCCC1(C)C", "CC(=O)C=CC1=C(C)CCCC1(C)C"),  # the ionones
    ("O=CC(O)C(O)C(O)C(O)CO", "OCC(=O)C(O)C(O)C(O)CO"),  # open-chain glucose and fructose
]
NOTATION_WRITERS = {
    "InChI": Chem.MolToInchi,
    "InChIKey": Chem.MolToInchiKey,
    "molfile": Chem.MolToMolBlock,
    "randomized SMILES": lambda molecule: Chem.MolToRandomSmilesVect(molecule, 1, randomSeed=1)[0],
}


@contextmanager
def create_temporary_library(structures: Iterable[str]) -> Iterator[congener.Library]:
    """Load `structures`, each with its index as its id."""
    with (
        TemporaryDirectory() as directory,
        congener.Library.create(Path(directory, "a")) as library,
    ):
        library.load([(str(index), structure) for index, structure in enumerate(structures)])
        yield library


def print_matches(
    name: str, library: congener.Library, cases: list[tuple[str, str]], expects_match: bool = True
) -> None:
    """Print how many (query, id) `cases` find that id, and list the first unexpected outcomes."""
    results = library.lookup_many([query for query, _ in cases])
    failures = [
        (query, id)
        for (query, id), result in zip(cases, results, strict=True)
        if any(hit.id == id for hit in result.hits) != expects_match
    ]
    print_row(name, len(cases), len(failures))
    for query, id in failures[:MAX_LISTED_FAILURES]:
        print(f"query {query[:300]!r}, compound {library.get(id)[0].smiles}", file=sys.stderr)


def check_notations(drugs: list[str]) -> None:
    """Look up each drug by each notation of its own structure."""
    with create_temporary_library(drugs) as library:
        molecules = {compound.id: Chem.MolFromSmiles(compound.smiles) for compound in library}
        for notation, write_notation in NOTATION_WRITERS.items():
            cases = [(write_notation(molecule), id) for id, molecule in molecules.items()]
            print_matches(f"a drug, by its {notation}", library, cases)


def check_pairs() -> None:
    """Look up each member of a pair in a library that holds the other member."""
    for name, pairs, expects_match in [
        ("keto-enol pairs, both ways", KETO_ENOL_PAIRS, True),
        ("isomers that must not match, both ways", DISTINCT_PAIRS, False),
    ]:
        ordered_pairs = [*pairs, *(pair[::-1] for pair in pairs)]
        with create_temporary_library(stored for stored, _ in ordered_pairs) as library:
            cases = [(query, str(index)) for index, (_, query) in enumerate(ordered_pairs)]
            print_matches(name, library, cases, expects_match)


def enumerate_tautomers(smiles: str) -> list[str]:
    """Return the other tautomers of `smiles` that have the same standard InChI."""
    enumerator = rdMolStandardize.TautomerEnumerator()
    enumerator.SetMaxTautomers(100)
    enumerator.SetRemoveSp3Stereo(False)
    enumerator.SetRemoveBondStereo(False)
    molecule = Chem.MolFromSmiles(smiles)
    inchi = Chem.MolToInchi(molecule)
    candidates = set(enumerator.Enumerate(molecule).smiles) - {Chem.MolToSmiles(molecule)}
    return [
        candidate
        for candidate in sorted(candidates)
        if (tautomer := Chem.MolFromSmiles(candidate)) and Chem.MolToInchi(tautomer) == inchi
    ]


def compute_skeleton(library: congener.Library, smiles: str) -> tuple[str, str]:
    """Return the formula and the element graph of the parent of `smiles`."""
    parent = Chem.Mol(library.fingerprint_config.parse_standardized_molecule(smiles))
    Chem.RemoveStereochemistry(parent)
    graph = rdMolHash.MolHash(Chem.RemoveAllHs(parent), rdMolHash.HashFunction.ElementGraph)
    return rdMolDescriptors.CalcMolFormula(parent), graph


def check_tautomers(library: congener.Library, compounds: list[congener.Compound]) -> None:
    """Look up the tautomers of `compounds`, and check the formula and skeleton of every hit."""
    cases = [
        (tautomer, compound.id)
        for compound in compounds
        for tautomer in enumerate_tautomers(compound.smiles)
    ]
    print_matches(f"tautomers of {len(compounds):,} compounds", library, cases)
    queries = [query for query, _ in cases] + [compound.smiles for compound in compounds]
    is_different = [
        compute_skeleton(library, query) != compute_skeleton(library, hit.smiles)
        for query, result in zip(queries, library.lookup_many(queries), strict=True)
        for hit in result.hits
    ]
    print_row("hits have the query's formula and skeleton", len(is_different), sum(is_different))


def time_single_lookups(
    library: congener.Library, structures_by_kind: dict[str, list[str]], by_key: bool
) -> None:
    """Print a lookup beside a top-10 search for the same structure."""
    for kind, structures in structures_by_kind.items():
        texts = {
            smiles: Chem.MolToInchiKey(Chem.MolFromSmiles(smiles)) if by_key else smiles
            for smiles in structures
        }
        lookup, search = time_interleaved(
            {
                "lookup": lambda smiles, texts=texts: library.lookup(texts[smiles]).match,
                "search": lambda smiles: [hit.id for hit in library.search(smiles).hits],
            },
            structures,
        ).values()
        name = f"{kind}, by {'InChIKey' if by_key else 'SMILES'}"
        print_row(name, lookup.median, lookup.p99, search.median, lookup.median / search.median)


def time_batch(library: congener.Library, structures: list[str]) -> None:
    """Print a batch of stored structures, the worst case, beside a load of the same structures."""
    print_header(f"{len(structures):,} structures, all cores", "lookup, s", "load, s", "ratio")
    lookup_seconds = measure_seconds(
        lambda: [result.match for result in library.lookup_many(structures)]
    )
    with create_temporary_library(["C"]) as target:
        rows = [(f"B{index}", smiles) for index, smiles in enumerate(structures)]
        load_seconds = measure_seconds(lambda: target.load(rows))
    print_row("all are in the library", lookup_seconds, load_seconds, lookup_seconds / load_seconds)


def main(
    library_file: Path,
    query_file: Path,
    drug_file: Path,
    work_directory: Path,
    parts: str = "drugs,pairs,tautomers,smiles,batch,inchikey",
    drug_count: int | None = None,
    tautomer_count: int = 2000,
    query_count: int = 1000,
    batch_size: int = 100_000,
    seed: int = 0,
) -> None:
    """Print Markdown tables. The part `inchikey` builds its column, which the library keeps."""
    selected_parts = set(parts.split(","))
    rdBase.DisableLog("rdApp.*")
    load_if_missing(library_file, work_directory)
    with (
        congener.Library.open(work_directory / LIBRARY_NAME) as library,
        congener.Library.open(library.path, threads=1) as single_threaded,
    ):
        sample_size = min(len(library), max(tautomer_count, query_count, batch_size))
        sample = random.Random(seed).sample(list(library), sample_size)
        stored = [compound.smiles for compound in sample]
        new = list(islice(read_smiles(query_file), query_count))
        structures_by_kind = {"a stored compound": stored[:query_count], "a new compound": new}
        if selected_parts & {"drugs", "pairs", "tautomers"}:
            print_header("check", "cases", "failures")
        if "drugs" in selected_parts:
            check_notations(list(islice(read_smiles(drug_file), drug_count)))
        if "pairs" in selected_parts:
            check_pairs()
        if "tautomers" in selected_parts:
            check_tautomers(library, sample[:tautomer_count])
        single_threaded.warm_up()
        column_names = "one lookup", "ms", "p99", "top 10, ms", "ratio"
        if "smiles" in selected_parts:
            print_header(*column_names)
            time_single_lookups(single_threaded, structures_by_kind, by_key=False)
        if "batch" in selected_parts:
            time_batch(library, stored[:batch_size])
        if "inchikey" in selected_parts:
            key = Chem.MolToInchiKey(Chem.MolFromSmiles(stored[0]))
            seconds = measure_seconds(lambda: library.lookup(key))
            print(f"\nThe first InChIKey lookup, with any column build, took {seconds:.1f} s.")
            print_header(*column_names)
            time_single_lookups(single_threaded, structures_by_kind, by_key=True)


if __name__ == "__main__":
    typer.run(main)
