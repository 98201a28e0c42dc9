import pytest

from congener.loading.sources import find_export_settings
from congener.models.export_settings import format_export_stem


@pytest.mark.parametrize("suffix", [".csv", " (1).csv", ".sdf.gz"])
def test_file_name_round_trips_settings(suffix):
    assert format_export_stem("acme", "morgan2", "parent") == "acme"
    name = format_export_stem("acme", "morgan2-chiral+torsion", "none") + suffix
    expected = {"fingerprint": "morgan2-chiral+torsion", "standardize": "none"}
    assert find_export_settings([["CCO"], "a.fingerprint-maccs/b.csv", name]) == expected


def test_report_points_out_other_settings(library, tmp_path):
    path = tmp_path / "acme.fingerprint-atompair.csv"
    path.write_text("id,smiles\nA-1,CCO\n")
    [note] = library.load(path).notes
    assert note.endswith("`fingerprint=atompair`, but this library has `fingerprint=morgan2`")
