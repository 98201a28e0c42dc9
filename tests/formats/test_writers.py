import csv
import io
import re
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from congener.chemistry.fingerprinter import FingerprintConfig
from congener.chemistry.identity import is_identical_compound
from congener.chemistry.molecule import write_smiles
from congener.chemistry.molfile_writer import write_molfile
from congener.chemistry.parsing import parse_structure
from congener.errors import InvalidInputError, LimitError
from congener.formats import molfile_export
from congener.formats.escaping import escape_formula, unescape_formula
from congener.formats.writers import write_compounds, write_hits, write_rejects
from congener.limits import STORED_LIMITS, Limits
from congener.models.records import Record
from congener.runtime.process_pool import WorkerCrashedError, get_shared_pool

SPECIAL_TEXTS = [
    *" \t\n\r\"',;|#=+-@<>%{\\\0\x85\u2028\ufeffµ🧪01aC",
    *["\n\n", "$$$$", "M  END", "> <id>", "%0A", "007", "1.5", "CCO", "field:", " |r|", '" "'],
    *["id", "smiles", "congener_id", "Catalog ID", "structure", "row", "(title)", "molblock"],
    write_molfile("C"),
]
texts = st.lists(st.sampled_from(SPECIAL_TEXTS), min_size=1, max_size=3).map("".join)
libraries = st.lists(
    st.tuples(
        texts | st.sampled_from("012"),
        st.sampled_from(["C", "CCO", "C[C@H](N)C(=O)O", "CC(=O)[O-].[Na+]"]),
        st.dictionaries(texts, texts, max_size=3),
    ),
    min_size=1,
    max_size=4,
)


def export_library(library, format, original=None):
    compounds = (
        SimpleNamespace(id=i, smiles=s, original=original, fields=f) for i, s, f in library
    )
    names = list(dict.fromkeys(name for *_, fields in library for name in fields))
    return "".join(write_compounds(compounds, names, format))


@pytest.mark.parametrize("format", ["smiles", "csv", "sdf", "jsonl"])
@settings(max_examples=150)
@given(library=libraries)
@example(library=[("1", "C", {"Catalog ID": "Z10"}), ("2", "CCO", {"Catalog ID": "Z17"})])
@example(library=[("0", "C", {}), ("1", "CCO", {}), ("1", "C", {})])
def test_export_round_trips_ids_structures_and_fields(read_compounds, format, library):
    loaded = read_compounds(export_library(library, format))
    assert [(i, write_smiles(parse_structure(s)), f) for i, s, f in loaded] == library


def test_simple_values_are_exported_without_escaping():
    assert export_library([("Z1", "CCO", {})], "smiles") == "CCO\tZ1\n"
    assert export_library([("Z1", "CCO", {"x": "-1.5"})], "csv") == "id,smiles,x\nZ1,CCO,-1.5\n"


def test_sdf_preserves_original_coordinates():
    molfile = "old title\n" + write_molfile("CCO").partition("\n")[2].replace("0.0000", "0.1234")
    assert export_library([("Z1", "CCO", {})], "sdf", molfile).startswith(
        molfile.replace("old title", "Z1")
    )


def test_profiles_are_written_as_json_lines_only(read_compounds):
    library, profile = [("a", None, {"x": "1"})], '{"7":1,"GATT":2}'
    text = export_library(library, "jsonl", profile)
    assert read_compounds(text, profiles=True) == [("a", profile, {"x": "1"})]
    with pytest.raises(InvalidInputError, match="no structures"):
        export_library(library, "sdf", profile)


@given(st.text("'=+-@ \t\r1.ea", max_size=5))
@settings(max_examples=500)
def test_formula_escape_neutralizes_formulas_and_round_trips(cell):
    escaped = escape_formula(cell)
    assert unescape_formula(escaped) == cell
    assert not re.match(r"[-+=@\t\r]", escaped) or re.fullmatch(r"[-+][1.]+(e[-+]?1+)?", escaped)


HIT = SimpleNamespace(
    id="=1+1", score=0.7, smiles="CCO", library="a", match=None, fields={"score": "9", "x": "y"}
)


def test_hit_csv_prefixes_field_that_collides_with_column():
    assert list(
        csv.reader(io.StringIO("".join(write_hits([("q", HIT)], ["score", "x"], "csv"))))
    ) == [
        ["query_id", "id", "score", "smiles", "library", "match", "field:score", "x"],
        ["q", "'=1+1", "0.7", "CCO", "a", "", "9", "y"],
    ]


@pytest.mark.parametrize("format", ["csv", "sdf"])
def test_exported_hits_can_be_loaded(read_compounds, format):
    ((name, _, fields),) = read_compounds("".join(write_hits([("q", HIT)], ["score", "x"], format)))
    assert (name, fields["query_id"], fields["score"], fields["score (2)"]) == (
        "=1+1",
        "q",
        "0.7",
        "9",
    )


def test_corrected_rejects_load_without_row_and_reason_columns(read_compounds):
    rejects = [(Record(17, "1", "C1CC", {"row": "B", "Catalog ID": "Z1"}), "a ring is left open")]
    text = "".join(write_rejects(rejects, ["row", "Catalog ID"]))
    assert text.splitlines()[1] == "1,C1CC,17,a ring is left open,B,Z1"
    assert read_compounds(text.replace("C1CC", "C1CC1")) == [("1", "C1CC1", rejects[0][0].fields)]


def build_hits(smiles_list):
    return [
        ("q", SimpleNamespace(**vars(HIT) | {"id": f"Z{index}", "smiles": smiles}, original=None))
        for index, smiles in enumerate(smiles_list)
    ]


def write_compound_sdf(hits, limits):
    return "".join(write_compounds([hit for _, hit in hits], (), "sdf", limits))


def write_hit_sdf(hits, limits, **options):
    return "".join(write_hits(hits, (), "sdf", limits, **options))


def assert_same_structures(records, expected_smiles):
    for (_, molfile, _), smiles in zip(records, expected_smiles, strict=True):
        assert is_identical_compound(
            FingerprintConfig().compute_fingerprint(molfile, STORED_LIMITS).smiles, smiles
        )


@pytest.mark.parametrize("write_sdf", [write_compound_sdf, write_hit_sdf])
def test_sdf_exports_stored_structures_above_limits(read_compounds, write_sdf):
    smiles = ["C" * 2_001, "C[C@H](N)O", "[NH3][Pt@SP1]([NH3])(Cl)Cl", "[NH3][Pt@SP2]([NH3])(Cl)Cl"]
    assert_same_structures(
        read_compounds(write_sdf(build_hits(smiles), Limits(max_atoms=3))), smiles
    )


@pytest.mark.parametrize("write_sdf", [write_compound_sdf, write_hit_sdf])
def test_layout_failure_omits_coordinates_of_one_structure(read_compounds, monkeypatch, write_sdf):
    smiles = ["CCO", "C/C=C\\[C@H](N)O", "CCN"]

    def call_worker(function, batch, input_limits, layout_limits, timeout_seconds):
        if layout_limits and smiles[1] in batch:
            raise WorkerCrashedError("RDKit crashed on this structure")
        return get_shared_pool().run_task(function, batch, input_limits, layout_limits)

    pool = SimpleNamespace(run_task=call_worker)
    monkeypatch.setattr(molfile_export, "get_shared_pool", lambda: pool)
    records = read_compounds(write_sdf(build_hits(smiles), Limits()))
    assert_same_structures(records, smiles)
    assert ["1.2990" in molfile for _, molfile, _ in records] == [True, False, True]


def test_structure_is_exported_after_layout_timeout(read_compounds):
    smiles = ["C/C=C/" + "[C@H](N)C(=O)N" * 60]
    sdf = write_compound_sdf(build_hits(smiles), Limits(max_structure_seconds=1e-4))
    assert "CFG=" in sdf
    assert_same_structures(read_compounds(sdf), smiles)


def test_unreadable_stored_smiles_is_exported_as_data_item():
    sdf = write_compound_sdf(build_hits(["C(C)(C)(C)(C)C", "CCO"]), Limits())
    assert sdf.count("$$$$") == 2
    assert ">  <smiles>\nC(C)(C)(C)(C)C\n" in sdf


@pytest.mark.parametrize(
    ("smiles", "limits", "error_type", "message"),
    [
        ("CCCC", Limits(max_atoms=3), LimitError, "max_atoms"),
        ("CCCC", Limits(max_request_seconds=0), LimitError, "max_request_seconds"),
        ("C1CC", Limits(), InvalidInputError, "not valid SMILES"),
    ],
)
def test_limits_apply_to_hits_from_a_client(smiles, limits, error_type, message):
    with pytest.raises(error_type, match=message):
        write_hit_sdf(build_hits(["C", smiles]), limits, are_stored=False)
