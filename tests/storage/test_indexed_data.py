"""Graphs, properties and skeleton hashes in segments, after each kind of write."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from rdkit import Chem, RDConfig

from congener import Library
from congener.chemistry.descriptors import PROPERTIES
from congener.chemistry.identity import CompoundIdentity
from congener.chemistry.query_graphs import compile_query
from congener.compound_batch import INDEXED_PROPERTIES
from congener.graph_index import decoding
from congener.storage import segments
from congener.storage.compounds import read_structures
from congener.storage.property_encoding import decode_property, encode_property

SPECIAL_SMILES = [
    "C[C@H](N)C(=O)O",
    "C[C@@H](N)C(=O)O",
    "C[C@H]([NH3+])C(=O)OC.[Cl-]",
    "CC(C)[C@H](C)C",  # the stereo mark is invalid
    "C/C=C/CO",
    "C/C=C\\CO",
    "Oc1ccccn1",
    "[18F]c1ccccc1",
    "[CH3:1][OH:2]",
    "C[N+](C)(C)C",
    "N->[Pt](<-N)(Cl)Cl",
    "C~CO",  # the arrays cannot express this bond
    "OC" * 300,  # too large for the counting kernel
]
PATTERNS = ["C[C@H](N)C=O", "C/C=C/C", "[OH]c", "[18F]", "[N+]", "c1ccccc1", "[Cl-]", "[R2]", "CO"]


@pytest.fixture(scope="module")
def compounds():
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()[::12]
    smiles = filter(Chem.MolFromSmiles, (line.split()[0] for line in lines))
    return [{"id": f"c{i}", "smiles": text} for i, text in enumerate([*SPECIAL_SMILES, *smiles])]


def check_segments(library):
    """Compare each live row with RDKit. Return whether each segment has a file."""
    config, row_count = library.fingerprint_config, 0
    with closing(library.open_reader().transaction) as (connection, snapshot, _):
        for segment, live_rows in snapshot.segment_readers:
            structures = dict(read_structures(connection, *segment.metadata[:2]))
            ordinals = live_rows.permute(segment.positions).list_positions()
            positions = segment.positions[ordinals]
            assert segment.sorted_rows[ordinals].tolist() == sorted(structures)
            assert segment.index.tokens.rows[positions].tolist() == sorted(structures)
            molecules = [config.parse_searched_molecules(text) for text in structures.values()]
            for name in INDEXED_PROPERTIES:
                expected = [PROPERTIES[name](parent) for parent, _ in molecules]
                assert segment.get_property(name)[positions].tolist() == expected, name
            for ordinal, text in zip(ordinals, structures.values(), strict=True):
                skeleton_hash = CompoundIdentity(text).skeleton_hash % 2**32
                expected = np.flatnonzero(
                    segment.skeleton_hashes[segment.positions] == skeleton_hash
                ).tolist()
                assert ordinal in expected
                assert segment.find_skeleton(skeleton_hash).tolist() == expected
            for smarts in PATTERNS:
                check_matches(segment.graph_index, smarts, ordinals, molecules)
            row_count += len(ordinals)
    assert row_count == len(library)
    return [bool(reader.segment.array_file) for reader in snapshot.segment_readers]


def check_matches(graph_index, smarts, ordinals, molecules):
    query = Chem.MolFromSmarts(smarts)
    plan = graph_index.plan_query(compile_query([(query, True)]))
    matches, undecided, _ = graph_index.search_range(plan)
    assert len(undecided) <= 2 or not len(graph_index.graphs.atoms)  # the copies of C~CO
    for ordinal, forms in zip(ordinals, molecules, strict=True):
        expected = any(form and form.HasSubstructMatch(query, useChirality=True) for form in forms)
        assert ordinal in undecided or (ordinal in matches) == expected, smarts


@pytest.mark.parametrize("standardize", ["parent", "none"])
def test_graphs_and_properties_equal_rdkit_after_each_kind_of_write(
    tmp_path, compounds, standardize, monkeypatch
):
    with Library.create(tmp_path / "library", standardize=standardize) as library:
        library.load([*compounds[:5], {"id": "bad", "smiles": "C1"}, *compounds[5:200]])
        assert check_segments(library) == [True]
        for batch in SPECIAL_SMILES[:6], SPECIAL_SMILES[6:]:
            library.add([{"id": smiles, "smiles": smiles} for smiles in batch])
            library.delete(batch[1])
            assert check_segments(library) == [True, False]
        library.delete("c1", "c50")
        library.load(compounds[200:])
    with Library(tmp_path / "library") as library:
        assert check_segments(library) == [True]
        library.delete("c2")
    monkeypatch.setattr(segments, "SEGMENT_FORMAT_VERSION", -1)
    with Library(tmp_path / "library") as library:
        assert check_segments(library) == [True]


def test_unknown_pickle_format_keeps_properties_exact(tmp_path, compounds, monkeypatch):
    monkeypatch.setattr(decoding, "_is_format_supported", lambda _: False)
    with Library.create(tmp_path / "library") as library:
        library.load(compounds[:130])
        assert library.search("C/C=C/CO", k=1).hits[0].score == 1
        assert check_segments(library) == [True]


@pytest.mark.parametrize(
    ("values", "byte_count"),
    [
        ([], 0),
        ([0.1, np.nan, -3.0] * 100, 324),
        (np.arange(3000) % 300 / 7, 8400),
        (np.arange(300) / 7, 2400),
    ],
)
def test_property_encoding_is_lossless_and_compact(values, byte_count):
    arrays = encode_property("mw", np.array(values, float))
    np.testing.assert_array_equal(decode_property("mw", arrays), values)
    assert sum(array.nbytes for array in arrays.values()) == byte_count
