import zipfile

import pytest

from congener import InvalidInputError
from congener.formats.sources import open_source

ASPIRIN_KEY, ETHANOL_KEY = "BSYNRYMUTXBXSQ-UHFFFAOYSA-N", "LFQSCWFLJHTTHZ-UHFFFAOYSA-N"
NAMED_KEYS = [("q1", ASPIRIN_KEY), ("q2", ETHANOL_KEY)]


def read_queries(path):
    with open_source(path, accepts_inchikeys=True) as source:
        return [(record.id, record.structure) for record in source.records]


@pytest.mark.parametrize(
    "template",
    [
        "{0} q1\n{1} q2\n",
        "q1\t{0}\nq2\t{1}\n",
        "Name,InChIKey\nq1,{0}\nq2,{1}\n",
        "\ufeffOrder list\r\nID;standard_inchi_key;Price\r\nq1;{0};1,5\r\nq2;{1};2\r\n",
        "Price,Code,Hash\n1,q1,{0}\n2,q2,{1}\n",
        "id,SMILES,InChI Key\nq1,,{0}\nq2,,{1}\n",
        '{{"id": "q1", "inchikey": "{0}"}}\n{{"id": "q2", "inchikey": "{1}"}}\n',
    ],
)
def test_inchikey_column_is_detected(tmp_path, template):
    (tmp_path / "keys").write_text(template.format(ASPIRIN_KEY, ETHANOL_KEY))
    assert read_queries(tmp_path / "keys") == NAMED_KEYS


@pytest.mark.parametrize("header", ["", "InChIKey\n", "InChIKeys\n"])
@pytest.mark.parametrize(
    "lines",
    [
        [ASPIRIN_KEY],
        [ASPIRIN_KEY[:14], ETHANOL_KEY[:14]],
        [ASPIRIN_KEY[:-2], f"InChIKey={ASPIRIN_KEY}", "c1ccccc1O", ETHANOL_KEY.lower()],
    ],
)
def test_list_preserves_every_line(tmp_path, header, lines):
    (tmp_path / "keys.txt").write_text(header + "\n".join(lines))
    assert [structure for _, structure in read_queries(tmp_path / "keys.txt")] == lines


@pytest.mark.parametrize("header", ["id,InChIKey,SMILES\n", "id,InChIKey,InChI\n", ""])
def test_structure_column_is_preferred_to_inchikeys(tmp_path, header):
    structure = "InChI=1S/CH4/h1H4" if header.endswith("InChI\n") else "c1ccccc1O"
    rows = "".join(f"{name},{key},{structure}\n" for name, key in NAMED_KEYS)
    (tmp_path / "table.csv").write_text(header + rows)
    assert read_queries(tmp_path / "table.csv") == [("q1", structure), ("q2", structure)]


def test_every_archive_member_accepts_inchikeys(tmp_path):
    with zipfile.ZipFile(tmp_path / "keys.zip", "w") as archive:
        for name, key in NAMED_KEYS:
            archive.writestr(f"{name}.csv", f"id,InChIKey\n{name},{key}\n")
    assert read_queries(tmp_path / "keys.zip") == NAMED_KEYS


def test_inchikeys_are_not_structures_by_default(tmp_path):
    (tmp_path / "keys.csv").write_text(f"id,InChIKey\nq1,{ASPIRIN_KEY}\n")
    with pytest.raises(InvalidInputError, match="no structure column"):
        open_source(tmp_path / "keys.csv").__enter__()
