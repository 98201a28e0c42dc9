import sys

from congener_service.cli.table_output import write_table


def test_table_aligns_columns_and_escapes_control_characters(capsys):
    rows = [["[bold]007[/]", "C[C@H](N)O"], ["試薬", "\x1b[2Ja\nb\u202e"]]
    write_table(["id", "smiles"], rows)
    assert capsys.readouterr().out.splitlines() == [
        "id            smiles",
        "[bold]007[/]  C[C@H](N)O",
        r"試薬          \x1b[2Ja\nb\u202e",
    ]


def test_narrow_terminal_omits_only_optional_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table(["smiles"], [["C" * 300, "x"]], optional=["note"])
    assert capsys.readouterr() == (
        f"smiles\n{'C' * 300}\n",
        "1 more field would not fit; CSV and JSON include all fields\n",
    )
    write_table(["smiles"], [["C", "x", "y" * 7]], optional=["note", "other"])
    assert capsys.readouterr().out.split() == ["smiles", "note", "C", "x"]


def test_table_writes_rows_beyond_width_sample(capsys):
    write_table(["n"], ([str(n)] for n in range(2_500)))
    assert capsys.readouterr().out.split() == ["n", *map(str, range(2_500))]
