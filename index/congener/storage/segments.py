"""Segments, each the immutable index of one row range, and their files."""

import re
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from congener.compound_batch import INDEXED_PROPERTIES, CompoundBatch, IndexedRows
from congener.fingerprints import Fingerprints
from congener.graph_index.index import GraphIndex, build_index_arrays
from congener.inverted_index.ann_candidates import MIN_ANN_ROWS, AnnIndex
from congener.inverted_index.arrays import TokenIndex
from congener.inverted_index.builder import build_index
from congener.inverted_index.index import InvertedIndex
from congener.runtime.thread_locks import create_thread_lock
from congener.storage.array_file import ArrayFile, Arrays, InvalidArrayFileError, write_array_file
from congener.storage.column_cache import ColumnCache, ComputedValueCache
from congener.storage.property_encoding import decode_property, encode_property
from congener.storage.segment_metadata import SegmentMetadata, generate_file_name

SEGMENT_FORMAT_VERSION = 8  # increment on any change to the arrays; old segments are then rebuilt
MAX_SEGMENT_ROWS = 2_000_000
MAX_SEGMENT_TOKENS = 100_000_000  # bounds the memory of a load or a merge
MAX_IN_MEMORY_ROWS = 128
MAX_IN_MEMORY_TOKENS = 20_000  # each process fingerprints in-memory segments on startup

_FILE_STEM = re.compile(r"(?P<first_row>[0-9a-f]+)-[0-9a-f]{8}")


def can_stay_in_memory(metadata: SegmentMetadata) -> bool:
    """Return whether a segment is small enough to be indexed by each reader, without a file."""
    return (
        metadata.compound_count < MAX_IN_MEMORY_ROWS and metadata.token_count < MAX_IN_MEMORY_TOKENS
    )


class Segment:
    """The indexes of a row range, memory-mapped or built in memory, and their derived caches.

    A row's position is its index in `index`. Its ordinal is its index in `sorted_rows` and in
    `graph_index`. A segment of a counts library has no graphs, properties or skeleton hashes.
    """

    def __init__(
        self,
        metadata: SegmentMetadata,
        arrays: Arrays,
        array_file: ArrayFile | None,
        compounds: CompoundBatch | None = None,
    ) -> None:
        """Open `arrays`. Without `array_file`, graphs and properties come from `compounds`."""
        self.metadata = metadata
        self.array_file = array_file
        self.unreadable_rows = arrays["unreadable_rows"]
        self.positions: NDArray[np.int32] = arrays["positions"]  # by ordinal
        self.skeleton_hashes: NDArray[np.uint32] = arrays["skeleton_hashes"]  # by position
        self._sorted_skeleton_keys: NDArray[np.uint64] | None = None
        self._arrays, self._compounds = arrays, compounds
        self._graph_index: GraphIndex | None = None
        self._properties = ComputedValueCache(max_size=len(INDEXED_PROPERTIES))
        columns = ColumnCache(array_file)
        self.get_column, self.has_column = columns.get_column, columns.has_column
        self.find_column, self.prefetch_files = columns.find_column, columns.prefetch_files
        self.field_columns = ComputedValueCache(max_size=64)
        self.filter_bitsets = ComputedValueCache(max_size=64)
        tokens = TokenIndex(*(arrays[name] for name in TokenIndex._fields))
        ann_loader = _AnnIndexLoader(array_file, columns)
        self.index = InvertedIndex(
            tokens, ann_loader.get_index, self.positions, self.skeleton_hashes
        )
        ann_loader.index = weakref.proxy(self.index)  # a cycle would keep a merged file mapped

    @classmethod
    def build_in_memory(cls, metadata: SegmentMetadata, contents: IndexedRows) -> Self:
        """Index `contents` without writing a file."""
        compounds, rows, _ = contents
        arrays = _get_token_arrays(*build_index(compounds.fingerprints, rows))
        return cls(
            metadata, {**arrays, **_get_row_arrays(contents, arrays["positions"])}, None, compounds
        )

    @property
    def sorted_rows(self) -> NDArray[np.int64]:
        """The library row numbers, by ordinal."""
        return self.index.sorted_rows

    @property
    def graph_index(self) -> GraphIndex:
        """The substructure index, whose rows are ordinals."""
        if self._graph_index is None:
            self._graph_index = GraphIndex(
                build_index_arrays(self._compounds.graphs) if self._compounds else self._arrays
            )
        return self._graph_index

    def get_property(self, name: str) -> NDArray[np.float64]:
        """Return one of `INDEXED_PROPERTIES` by position. It is NaN for unreadable rows."""

        def read_values() -> NDArray[np.float64]:
            if self._compounds:
                return _select_property(self._compounds, name, self.positions)
            return decode_property(name, self._arrays)

        return self._properties.get(name, read_values)

    def find_ordinals(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the ordinal of each of `rows`, all of which the segment has."""
        first_row, last_row = self.metadata.first_row, self.metadata.last_row
        has_gaps = last_row - first_row >= self.index.size
        return self.sorted_rows.searchsorted(rows) if has_gaps else rows - first_row

    def find_skeleton(self, skeleton_hash: int) -> NDArray[np.int64]:
        """Return the ascending ordinals, deleted or not, whose hash has these low 32 bits."""
        if self._sorted_skeleton_keys is None:
            hashes = self.skeleton_hashes[self.positions].astype(np.uint64) << np.uint64(32)
            self._sorted_skeleton_keys = np.sort(hashes | np.arange(len(hashes), dtype=np.uint64))
        keys, first_key = self._sorted_skeleton_keys, (int(skeleton_hash) & 0xFFFFFFFF) << 32
        start, stop = keys.searchsorted(np.array([first_key, first_key | 0xFFFFFFFF], np.uint64))
        return (keys[start:stop] & 0xFFFFFFFF).view(np.int64)

    def read_compounds(self, ordinals: NDArray[np.int64]) -> CompoundBatch:
        """Return the data that was indexed at `ordinals`."""
        if self._compounds:
            return self._compounds.select_rows(ordinals)
        positions, graphs = self.positions[ordinals], self.graph_index.graphs
        fingerprints = self.index.reconstruct_fingerprints(positions)
        if not graphs.compound_count:
            return CompoundBatch(fingerprints)
        columns = [decode_property(name, self._arrays, positions) for name in INDEXED_PROPERTIES]
        properties, hashes = np.column_stack(columns), self.skeleton_hashes[positions]
        return CompoundBatch(fingerprints, graphs.select_rows(ordinals), properties, hashes)

    def is_unmodified(self) -> bool:
        """Return whether the mapped file, if any, is unchanged since it was opened."""
        return self.array_file is None or self.array_file.is_unmodified()


class _AnnIndexLoader:
    """Reads or builds a segment's FAISS indexes when a search first needs them."""

    index: InvertedIndex

    def __init__(self, array_file: ArrayFile | None, columns: ColumnCache) -> None:
        self._array_file, self._columns = array_file, columns
        self._ann_indexes: dict[bool, AnnIndex] = {}
        self._locks = {False: create_thread_lock(), True: create_thread_lock()}

    def get_index(self, is_sqrt: bool) -> AnnIndex:
        """Return the index of square-root sketches if `is_sqrt`, or else of count sketches."""
        with self._locks[is_sqrt]:
            if is_sqrt not in self._ann_indexes:
                serialized = self._load_arrays(is_sqrt)["faiss"]
                self._ann_indexes[is_sqrt] = AnnIndex.from_bytes(serialized, is_sqrt)
            return self._ann_indexes[is_sqrt]

    def _load_arrays(self, is_sqrt: bool) -> Arrays:
        if self._array_file and not is_sqrt:
            return self._array_file.arrays

        def build_arrays() -> Arrays:
            index = self.index
            mean_size = index.tokens.sizes.mean()
            ann = AnnIndex.build(index.reconstruct_fingerprints, index.size, mean_size, is_sqrt)
            return {"faiss": ann.to_bytes()}

        return self._columns.get_column("roots" if is_sqrt else "sketches", build_arrays)


class SegmentFiles:
    """A library's segment directory. `get_signature` identifies its fingerprint implementation."""

    def __init__(self, directory: Path, get_signature: Callable[[], str]) -> None:
        self.directory = directory
        self._get_signature = get_signature

    def write_segment(
        self, metadata: SegmentMetadata, contents: IndexedRows, version: int = 0
    ) -> SegmentMetadata:
        """Index `contents`, read at database `version`, in `metadata.file_name` or a new file."""
        arrays = _build_segment_arrays(contents)
        file_name = metadata.file_name or generate_file_name(metadata)
        self.directory.mkdir(exist_ok=True)
        file_metadata = self._get_file_metadata(file_name) | {"version": version}
        write_array_file(self.directory / file_name, arrays, file_metadata)
        token_count = int(arrays["sizes"].sum(dtype=np.int64))
        return metadata._replace(
            file_name=file_name, compound_count=len(contents.rows), token_count=token_count
        )

    def open_segment(self, metadata: SegmentMetadata, version: int) -> Segment:
        """Map a segment for a reader of database `version`, or raise `InvalidArrayFileError`."""
        assert metadata.file_name
        file = self._open_file(metadata.file_name, verify=True)
        if file.metadata["version"] > version:
            raise InvalidArrayFileError("built from a later version of the database")
        return Segment(metadata, file.arrays, file)

    def read_unreadable_rows(self, file_name: str) -> NDArray[np.int64]:
        """Return a segment's unreadable rows without reading the rest of its file."""
        return self._open_file(file_name, verify=False).arrays["unreadable_rows"]

    def find_orphaned_files(
        self, segments: list[SegmentMetadata], pending_rows: range
    ) -> list[Path]:
        """Return the files that belong neither to `segments` nor to the load of `pending_rows`."""
        stems = {segment.file_name.partition(".")[0] for segment in segments if segment.file_name}
        return [
            path
            for path in self.directory.glob("*-*.*")
            if (match := _FILE_STEM.match(path.name))
            and match[0] not in stems
            and int(match["first_row"], 16) not in pending_rows
        ]

    def _open_file(self, file_name: str, *, verify: bool) -> ArrayFile:
        path = self.directory / file_name
        return ArrayFile(path, self._get_file_metadata(file_name), verify=verify)

    def _get_file_metadata(self, file_name: str) -> dict[str, object]:
        signature = self._get_signature()
        return {"layout": SEGMENT_FORMAT_VERSION, "signature": signature, "file": file_name}


def _build_segment_arrays(contents: IndexedRows) -> Arrays:
    compounds, rows, _ = contents
    with ThreadPoolExecutor(1) as executor:  # all builds release the GIL
        graph_arrays_future = executor.submit(build_index_arrays, compounds.graphs)
        arrays = {**_build_similarity_arrays(compounds.fingerprints, rows)}
        for name in INDEXED_PROPERTIES:
            arrays |= encode_property(name, _select_property(compounds, name, arrays["positions"]))
        arrays |= _get_row_arrays(contents, arrays["positions"])
        return arrays | graph_arrays_future.result()


def _get_row_arrays(contents: IndexedRows, positions: NDArray[np.int32]) -> Arrays:
    return {
        "unreadable_rows": contents.unreadable_rows,
        "skeleton_hashes": _order_by_position(contents.compounds.skeleton_hashes, positions),
    }


def _build_similarity_arrays(fingerprints: Fingerprints, rows: NDArray[np.int64]) -> Arrays:
    if len(rows) < MIN_ANN_ROWS:
        return _get_token_arrays(*build_index(fingerprints, rows))
    with ThreadPoolExecutor(1) as executor:
        inverted_index_future = executor.submit(build_index, fingerprints, rows)
        mean_size = fingerprints.counts.sum() / len(rows)
        ann_index = AnnIndex.build(fingerprints.select_rows, len(rows), mean_size)
        tokens, ordinals = inverted_index_future.result()
    ann_index.renumber_rows(ordinals)
    return {**_get_token_arrays(tokens, ordinals), "faiss": ann_index.to_bytes()}


def _get_token_arrays(tokens: TokenIndex, ordinals: NDArray[np.intp]) -> Arrays:
    """Return the arrays of `tokens`, and the inverse of `ordinals`, which is by position."""
    positions = np.empty(len(ordinals), np.int32)
    positions[ordinals] = np.arange(len(ordinals))
    return tokens._asdict() | {"positions": positions}


def _select_property(
    compounds: CompoundBatch, name: str, positions: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Return the property `name` by position, or an empty array for feature counts."""
    return _order_by_position(compounds.properties[:, INDEXED_PROPERTIES.index(name)], positions)


def _order_by_position(values: NDArray[Any], positions: NDArray[np.int32]) -> NDArray[Any]:
    """Return `values`, which are by ordinal or empty, by position."""
    ordered = np.empty_like(values)
    ordered[positions[: len(values)]] = values
    return ordered
