"""Substructure search beside RDKit's `SubstructLibrary`, on one thread each.

python -m benchmarks.substructure library.smi.gz queries.smi WORK_DIRECTORY

Each table row runs in new processes and uses each pattern once, so no engine has it cached, and
the times include parsing it. The processes split the patterns, and each times both engines.
"""

import multiprocessing
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from rdkit import Chem

import congener
from benchmarks import pattern_sets
from benchmarks.datasets import LIBRARY_NAME, load_if_missing, read_smiles
from benchmarks.first_search import print_disk_usage, print_first_searches
from benchmarks.markdown_tables import print_header, print_row
from benchmarks.pattern_sets import Pattern
from benchmarks.rdkit_substructure import build_cache, load_reference_library
from benchmarks.timing import time_call

PAGE_SIZE = 100
WARM_UP_PATTERNS = "smarts:[Se;$([Se]c)]", "C[Se]c1ccccc1"

get_reference_library = cache(load_reference_library)  # forked workers inherit the cache


class Case(NamedTuple):
    """A pattern, and the similarity query that it filters."""

    pattern: Pattern
    query_smiles: str


class Sample(NamedTuple):
    """The times of one case, and how its hit lists compare."""

    milliseconds: float
    baseline_milliseconds: float
    outcome: str = ""


Measurement = Callable[[congener.Library, Case], Sample]


def search_with_rdkit(library: congener.Library, pattern: Pattern, limit: int) -> list[int]:
    """Return the indices of the first `limit` matches, or of all matches if `limit` is -1."""
    reference = get_reference_library(library.path.parent)
    query = pattern.parse_with_rdkit()
    return reference.library.GetMatches(query, useChirality=True, numThreads=1, maxResults=limit)


def compare_hits(
    library: congener.Library, pattern: Pattern, ids: list[str], indices: list[int]
) -> str:
    """Classify the difference between `ids` and RDKit's `indices`, with `HasSubstructMatch`."""
    reference = get_reference_library(library.path.parent)
    expected_ids = [reference.ids[index] for index in indices]
    if ids == expected_ids:
        return "equal"
    actual_ids, query, outcomes = set(ids), pattern.parse_with_rdkit(), set()
    differing_ids = actual_ids.symmetric_difference(expected_ids)
    for id, parent in zip(reference.ids, reference.parents, strict=True):
        if id not in differing_ids:
            continue
        is_match = Chem.MolFromSmiles(parent).HasSubstructMatch(query, useChirality=True)
        if is_match == (id in actual_ids):
            outcomes.add(f"a false {'negative' if is_match else 'positive'} of SubstructLibrary")
        elif id in actual_ids and "&" in library.get(id)[0].smiles:
            outcomes.add("a racemic stereo group")
        else:
            kind = "missing" if is_match else "extra"
            print(f"{kind} hit {id} {parent} for {pattern.argument}", file=sys.stderr)
            return "DIFFERENT"
    return " and ".join(sorted(outcomes)) or "DIFFERENT ORDER"


def measure_count(library: congener.Library, case: Case) -> Sample:
    """Time the count of all matches, and compare the complete hit lists of a SMARTS pattern."""
    contains = [case.pattern.argument]
    milliseconds, result = time_call(library.find, contains=contains, limit=1, count=True)
    baseline_milliseconds, indices = time_call(search_with_rdkit, library, case.pattern, -1)
    if not case.pattern.is_smarts:  # SMILES also finds tautomers and neutral forms
        difference = np.sign(result.total - len(indices))
        outcome = {0: "equal counts", 1: "more than RDKit", -1: "fewer than RDKit"}[difference]
        return Sample(milliseconds, baseline_milliseconds, outcome)
    ids = [hit.id for hit in library.find_each(contains=contains)]
    is_total_correct = result.total == len(ids)
    outcome = compare_hits(library, case.pattern, ids, indices) if is_total_correct else "BAD TOTAL"
    return Sample(milliseconds, baseline_milliseconds, outcome)


def measure_first_page(library: congener.Library, case: Case) -> Sample:
    """Time the first `PAGE_SIZE` hits, without a count."""
    contains = [case.pattern.argument]
    return Sample(
        time_call(library.find, contains=contains, limit=PAGE_SIZE, count=False)[0],
        time_call(search_with_rdkit, library, case.pattern, PAGE_SIZE)[0],
    )


def measure_filtered_search(library: congener.Library, case: Case) -> Sample:
    """Time a top 10 with `contains`, beside the same search without a filter."""
    library.search(case.query_smiles)  # so that neither timed search has colder CPU caches
    baseline_milliseconds, _ = time_call(library.search, case.query_smiles)
    milliseconds, _ = time_call(library.search, case.query_smiles, contains=[case.pattern.argument])
    return Sample(milliseconds, baseline_milliseconds)


def measure_cases(
    measure_case: Measurement, library_directory: Path, max_seconds: float, cases: list[Case]
) -> list[Sample]:
    """Measure `cases` in order, and start none after `max_seconds`."""
    with congener.Library.open(library_directory, threads=1) as library:
        library.warm_up()
        for pattern in WARM_UP_PATTERNS:
            library.find(contains=[pattern])
            library.search("CCN.Cl", contains=[pattern])  # a salt imports the standardizer
        deadline = time.monotonic() + max_seconds
        return [measure_case(library, case) for case in cases if time.monotonic() < deadline]


def print_samples(name: str, samples: list[Sample], is_speedup: bool) -> None:
    """Print the median and the mean of both times, each with their ratio."""
    cells = []
    for summarize in np.median, np.mean:
        actual, baseline = summarize([sample[:2] for sample in samples], axis=0)
        cells += [actual, baseline, f"{baseline / actual if is_speedup else actual / baseline:.1f}"]
    outcomes = Counter(sample.outcome for sample in samples if sample.outcome)
    summary = "; ".join(f"{count}: {outcome}" for outcome, count in outcomes.most_common())
    print_row(name, len(samples), *cells, summary)


def generate_patterns(
    queries: list[str], parents: list[str], seed: int, counts: tuple[int, int, int, int]
) -> dict[str, list[Pattern]]:
    """Return the patterns by kind. `counts` is for fragments, molecules, filters and SMILES."""
    fragment_count, molecule_count, filter_count, smiles_count = counts
    fragments = pattern_sets.generate_fragments(queries, seed)
    molecules = pattern_sets.generate_molecules(queries, parents, seed)
    texts = {
        ("fragments", True): pattern_sets.convert_to_smarts(fragments[:fragment_count]),
        ("whole molecules", True): pattern_sets.convert_to_smarts(molecules[:molecule_count]),
        ("SMARTS filters", True): pattern_sets.list_smarts_filters(seed)[:filter_count],
        ("fragments as SMILES", False): fragments[:smiles_count],
        ("whole molecules as SMILES", False): molecules[:smiles_count],
    }
    return {
        kind: [Pattern(text, is_smarts) for text in kind_texts]
        for (kind, is_smarts), kind_texts in texts.items()
        if kind_texts
    }


def main(
    library_file: Path,
    query_file: Path,
    work_directory: Path,
    parts: str = "first_search,contains,count,page,disk",
    fragment_count: int = 300,
    molecule_count: int = 300,
    filter_count: int = 300,
    smiles_count: int = 100,
    max_row_seconds: float = 3600,
    process_count: int = 2,
    seed: int = 0,
) -> None:
    """Print Markdown tables. A row stops after --max-row-seconds, and shows its pattern count."""
    selected_parts, queries = parts.split(","), list(read_smiles(query_file))
    load_if_missing(library_file, work_directory)
    if "first_search" in selected_parts:
        print_first_searches(work_directory, queries)
    tables = {
        "contains": ("top 10 with `contains`", measure_filtered_search, False),
        "count": ("count of all matches", measure_count, True),
        "page": (f"first {PAGE_SIZE} hits", measure_first_page, True),
    }
    for title, measure_case, is_speedup in filter(None, map(tables.get, selected_parts)):
        build_cache(library_file, work_directory)
        parents = get_reference_library(work_directory).parents
        counts = fragment_count, molecule_count, filter_count, smiles_count
        baseline = ("RDKit", "times faster") if is_speedup else ("unfiltered", "times slower")
        print_header(title, "patterns", "median ms", *baseline, "mean ms", *baseline, "hit lists")
        run = partial(measure_cases, measure_case, work_directory / LIBRARY_NAME, max_row_seconds)
        for kind, patterns in generate_patterns(queries, parents, seed, counts).items():
            cases = list(map(Case, patterns, queries * len(patterns)))
            partitions = [cases[index::process_count] for index in range(process_count)]
            with ProcessPoolExecutor(process_count, multiprocessing.get_context("fork")) as pool:
                samples = [sample for part in pool.map(run, partitions) for sample in part]
            print_samples(kind, samples, is_speedup)
    if "disk" in selected_parts:
        print_disk_usage(work_directory)


if __name__ == "__main__":
    typer.run(main)
