"""Lookup: the stored compounds that are a query's compound, its tautomers or its stereoisomers."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

from congener.chemistry.cost_estimation import is_inexpensive_structure
from congener.chemistry.inchi import is_inchikey_like, parse_inchikey
from congener.chemistry.molecule import Molecule
from congener.chemistry.notation import Notation
from congener.chemistry.parsing import compute_stored_smiles
from congener.errors import InvalidInputError, LimitError
from congener.limits import Limits
from congener.models.lookup import LookupHit, LookupQuery, LookupResult
from congener.models.records import Record
from congener.models.search import Query
from congener.models.validation import validate_model
from congener.runtime.cancellation import (
    CancellationToken,
    call_on_cancel,
    raise_if_cancelled,
    use_cancellation_token,
)
from congener.runtime.process_pool import (
    ProcessPool,
    WorkerCrashedError,
    WorkerTimeoutError,
    get_shared_pool,
)
from congener.runtime.thread_pool import CHUNK_ROWS, get_core_count, split_into_chunks
from congener.search import lookup_tasks
from congener.search.lookup_candidates import (
    CandidateKey,
    build_inchikey_columns,
    fetch_candidates,
    resolve_skeleton_hash,
)
from congener.search.lookup_duplicates import DistinctQuery, find_originals
from congener.search.lookup_tasks import Group, Matches, Target, expand_error, list_texts, map_items
from congener.search.query_tasks import can_hash_text, create_timeout_error
from congener.search.searcher import Searcher
from congener.storage.compounds import StoredFields

Item = TypeVar("Item")
Result = TypeVar("Result")

LookupLike: TypeAlias = str | Molecule | Mapping[str, str] | LookupQuery | Query | Record
"""SMILES, molfile, InChI or InChIKey text, an RDKit molecule, or a named query."""

_GroupClassifier = Callable[[Limits, Group], list[Matches | InvalidInputError]]

_MAX_INLINE_STRUCTURES = 32


@dataclass(slots=True)
class _Entry:
    """One query. Once it is parsed, it has `target` and `key`, or `error`."""

    name: str | None
    source: tuple[str, Notation | None] | None = None  # of a structure, until it is parsed
    target: Target = Target("")  # noqa: RUF009  immutable
    key: CandidateKey = CandidateKey(0)  # noqa: RUF009
    is_unvalidated: bool = False  # hashed as text, so that it is parsed only once, to classify it
    error: InvalidInputError | None = None
    duplicate_of: str | None = None


class _Block(NamedTuple):
    """Consecutive queries with their candidates."""

    entries: list[_Entry]
    groups: list[Group]
    group_starts: list[int]  # the index of each group's first candidate in the two lists below
    library_names: list[str]
    stored: StoredFields


class Lookup:
    """Lookups in the libraries of `searcher`. Slow chemistry runs in `pool`.

    `check_deadline` is called regularly during a batch, and may raise.
    """

    def __init__(
        self,
        searcher: Searcher,
        pool: ProcessPool | None = None,
        check_deadline: Callable[[], None] | None = None,
    ) -> None:
        for reader in searcher.readers.values():
            if not reader.fingerprint_config.has_structures:
                raise InvalidInputError(
                    f"the library {reader.name!r} holds counts, so it has no structures to look up"
                )
        self._searcher, self._check_deadline = searcher, check_deadline
        self._pool = pool or get_shared_pool()
        self._max_inline_count = _MAX_INLINE_STRUCTURES
        self._token = CancellationToken()  # kills the workers of an abandoned batch

    def execute(self, query: LookupLike) -> LookupResult:
        """Return the result of one query, or raise if it is invalid."""
        [entry] = self._parse_entries([self._create_entry(query)])
        block = self._fetch_block([entry])
        [result] = self._classify_block(lookup_tasks.classify_group, block)
        if result.error:
            raise result.error
        return result

    def find_closest(self, target: Target, skeleton_hash: int) -> LookupHit | None:
        """Return the hit of `find_known` for one structure that is already parsed."""
        block = self._fetch_block([_Entry(None, None, target, CandidateKey(skeleton_hash))])
        [result] = self._classify_block(lookup_tasks.find_known_in_group, block)
        return result.hits[0] if result.hits else None

    def execute_batch(self, queries: Iterable[LookupLike]) -> Iterator[LookupResult]:
        """Yield each query's result in order, once all are parsed. An invalid one has `error`."""
        entries = list(map(self._create_entry, queries))
        with ProcessPool() as dedicated_pool:
            if len(entries) > CHUNK_ROWS:
                self._pool = dedicated_pool
            try:
                self._parse_all_entries(entries)
                self._mark_duplicates(entries)
                if any(entry.target.is_inchikey for entry in entries):
                    started = time.monotonic()
                    build_inchikey_columns(self._searcher)
                    self._searcher.build_seconds += time.monotonic() - started
                yield from self._classify_entries(lookup_tasks.classify_group, entries)
            finally:
                self._token.cancel()

    def find_known(self, structures: Sequence[str]) -> list[LookupResult]:
        """Return for each structure its closest hit, unless that would be a `stereoisomer`."""
        entries = [_Entry(None, (structure, None)) for structure in structures]
        self._parse_all_entries(entries)
        return list(self._classify_entries(lookup_tasks.find_known_in_group, entries))

    def match_stored(self, structures: Sequence[str], skeleton_hashes: Sequence[int]) -> list[bool]:
        """Return whether `find_known` has a hit for each of another library's stored SMILES."""
        keys = list(map(CandidateKey, skeleton_hashes))
        distinct_keys = list(set(keys))
        candidates = set(fetch_candidates(self._searcher, distinct_keys)[1].smiles)
        is_known = [smiles in candidates for smiles in structures]
        indices = [index for index, is_equal in enumerate(is_known) if not is_equal]
        entries = [_Entry(None, None, Target(structures[index]), keys[index]) for index in indices]
        results = (
            self._classify_entries(lookup_tasks.find_known_in_group, entries) if entries else ()
        )
        for index, result in zip(indices, results, strict=True):
            # As for a hit's `match`, structures that are too complex to compare are unrelated.
            if result.error and not isinstance(result.error, LimitError):
                raise result.error
            is_known[index] = bool(result.hits)
        return is_known

    def _create_entry(self, query: LookupLike) -> _Entry:
        entry, kind = _Entry(None), None
        try:
            if isinstance(query, Query):
                query = query.model_dump(exclude_none=True)
            if isinstance(query, Mapping):
                entry.name = name if isinstance(name := query.get("name"), str) else None
                query = validate_model(LookupQuery, query)
            if isinstance(query, LookupQuery):
                entry.name = query.name
                kind, query = query.get_kind_and_value()
            elif isinstance(query, Record):
                entry.name = query.id
                if query.error:
                    raise InvalidInputError(query.error)
                query = query.structure
            elif not isinstance(query, str):
                kind, query = "smiles", compute_stored_smiles(query, self._searcher.limits, None)
            if kind == "inchikey" or (kind in (None, "smiles") and is_inchikey_like(query)):
                entry.target = Target(parse_inchikey(query), is_inchikey=True)
                entry.key = CandidateKey.from_inchikey(entry.target.text)
            else:
                entry.source = query, kind
        except InvalidInputError as error:
            entry.error = error.with_traceback(None)
        return entry

    def _parse_all_entries(self, entries: list[_Entry]) -> None:
        if len(entries) == 1:  # starting a thread would take longer than the lookup
            self._parse_entries(entries)
            return
        if len(entries) > _MAX_INLINE_STRUCTURES:
            self._max_inline_count = 0  # a few structures of each chunk would add up, on one core
        chunks = _split_evenly(entries, lambda entry: len(entry.source[0]) if entry.source else 0)
        for _ in self._pool.map_ordered(self._parse_entries, chunks, self._check_deadline):
            pass

    def _parse_entries(self, entries: list[_Entry]) -> list[_Entry]:
        max_length = self._searcher.limits.max_smiles_length
        for entry in entries:
            text, notation = entry.source or ("", None)
            if notation in (None, "smiles") and len(text) <= max_length and can_hash_text(text):
                entry.source, entry.target, entry.is_unvalidated = None, Target(text), True
                entry.key = CandidateKey(resolve_skeleton_hash(text, None))
        pending = [(entry, entry.source) for entry in entries if entry.source]
        sources = [source for _, source in pending]
        outcomes = self._run_task(lookup_tasks.parse_target, sources, [text for text, _ in sources])
        for (entry, _), outcome in zip(pending, outcomes, strict=True):
            entry.source = None
            if isinstance(outcome, InvalidInputError):
                entry.error = outcome
            else:
                entry.target, full_hash = outcome
                entry.key = CandidateKey(resolve_skeleton_hash(entry.target.text, full_hash))
        return entries

    def _mark_duplicates(self, entries: list[_Entry]) -> None:
        """Set `duplicate_of` to the first query with the same parent or a tautomer of it."""
        queries: dict[Target, DistinctQuery] = {}
        for index, entry in enumerate(entries):
            if not entry.error:
                queries.setdefault(entry.target, DistinctQuery(index, entry.key.hash))
        originals = find_originals(queries, self._map_task)
        for index, entry in enumerate(entries):
            original = originals.get(entry.target, index)
            if isinstance(original, InvalidInputError):
                entry.error = original
            elif original < index:
                name = entries[original].name
                entry.duplicate_of = str(original + 1) if name is None else name

    def _classify_entries(
        self, classifier: _GroupClassifier, entries: list[_Entry]
    ) -> Iterator[LookupResult]:
        if len(entries) <= self._max_inline_count:  # one block needs no threads
            yield from self._classify_block(classifier, self._fetch_block(entries))
            return
        blocks = map(
            self._fetch_block, _split_evenly(entries, lambda entry: len(entry.target.text))
        )
        classify_block = partial(self._classify_block, classifier)
        for results in self._pool.map_ordered(classify_block, blocks, self._check_deadline):
            for result in results:
                raise_if_cancelled()
                yield result

    def _fetch_block(self, entries: list[_Entry]) -> _Block:
        """Read the candidates of `entries`, in the thread that owns the database connections."""
        targets_by_key: dict[CandidateKey, dict[Target, None]] = defaultdict(dict)
        for entry in entries:
            if not entry.error:
                targets_by_key[entry.key][entry.target] = None
        top_hits, stored = fetch_candidates(self._searcher, list(targets_by_key))
        names = [
            self._searcher.readers[index].name for index in top_hits.hits["library_index"].tolist()
        ]
        block = _Block(entries, [], [], names, stored)
        ranges = pairwise(top_hits.offsets.tolist())
        unvalidated_keys = {entry.key for entry in entries if entry.is_unvalidated}
        for (key, targets), (start, stop) in zip(targets_by_key.items(), ranges, strict=True):
            if start < stop or key in unvalidated_keys:
                block.groups.append(Group(list(targets), list(map(str, stored.smiles[start:stop]))))
                block.group_starts.append(start)
        return block

    def _classify_block(
        self, classifier: _GroupClassifier, block: _Block
    ) -> Iterator[LookupResult]:
        """Classify the candidates in this thread, and return results that are created lazily."""
        entries, groups, group_starts, names, (ids, smiles, fields) = block
        texts = [
            text for group in groups for text in (*list_texts(group.targets), *group.candidates)
        ]
        outcomes: dict[Target, tuple[int, Matches | InvalidInputError]] = {
            target: (start, matches)
            for (targets, _), start, outcome in zip(
                groups, group_starts, self._run_task(classifier, groups, texts), strict=True
            )
            for target, matches in zip(targets, expand_error(outcome, targets), strict=True)
        }
        max_k, is_exact = self._searcher.limits.max_k, not self._searcher.has_unreadable_rows

        def create_result(entry: _Entry) -> LookupResult:
            start, matches = (
                (0, entry.error) if entry.error else outcomes.get(entry.target, (0, []))
            )
            if isinstance(matches, InvalidInputError):
                return LookupResult(entry.name, error=matches)
            hits = [
                LookupHit(names[index], ids[index], smiles[index], fields[index], match)
                for index, match in ((start + offset, match) for offset, match in matches[:max_k])
            ]
            is_truncated = len(matches) > max_k
            return LookupResult(entry.name, hits, entry.duplicate_of, None, is_truncated, is_exact)

        return map(create_result, entries)

    def _map_task(
        self,
        function: Callable[[Limits, Item], Result],
        items: list[Item],
        list_structures: Callable[[Item], list[str]],
    ) -> Iterator[Result | InvalidInputError]:
        """Run `_run_task` on all cores. `list_structures` gives the structures of an item."""

        def run_chunk(chunk: list[Item]) -> list[Result | InvalidInputError]:
            return self._run_task(
                function, chunk, list(chain.from_iterable(map(list_structures, chunk)))
            )

        chunks = _split_evenly(items, lambda item: sum(map(len, list_structures(item))))
        return chain.from_iterable(self._pool.map_ordered(run_chunk, chunks, self._check_deadline))

    def _run_task(
        self, function: Callable[[Limits, Item], Result], items: list[Item], texts: list[str]
    ) -> list[Result | InvalidInputError]:
        """Return `map_items`, from a worker unless the structures `texts` are few and small."""
        limits = self._searcher.limits
        if len(texts) <= self._max_inline_count and all(map(is_inexpensive_structure, texts)):
            return map_items(function, limits, items)

        def create_crash_result(_: Item, error: WorkerCrashedError) -> list[Any]:
            if isinstance(error, WorkerTimeoutError):
                return [create_timeout_error(limits, "max_structure_seconds")]
            return [error]

        task = partial(map_items, function, limits)
        with call_on_cancel(self._token.cancel), use_cancellation_token(self._token):
            parts = self._pool.run_with_crash_isolation(task, items, create_crash_result)
        return list(chain.from_iterable(parts))


def _split_evenly(items: list[Item], get_size: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Split `items` into chunks that are small enough for each core to get one."""
    chunk_size = max(_MAX_INLINE_STRUCTURES, -(-len(items) // get_core_count()))
    return split_into_chunks(items, get_size, min(chunk_size, CHUNK_ROWS))
