import pytest


@pytest.mark.parametrize("index", [0, 2, 2100])
@pytest.mark.parametrize(
    "invalid",
    [
        "CC O",
        "CC\xa0O",
        "CCC l",
        "CC (=O)O",
        "CC C1 CC1",
        "CC [N H3+]",
        "CC[NH 3+]",
        "CC C(C)(C)(C)(C)C",
        "c1ccc cc1",
        "CC(=O)[O-] .[Na+]",
        "CCCl [Na+]",
        "C[C@H](N)C C |&1:1,r|",
        "C[C@H](N)O |&1:1",
        "InChI=1S/C2H6O/c1-2-3 /h3H,2H2,1H3",
    ],
)
def test_stray_space_in_unnamed_list_keeps_structure_whole(read_compounds, invalid, index):
    lines = ["CCN"] * max(index, 3)
    lines.insert(index, invalid)
    loaded = read_compounds("\n".join(lines))
    assert len(loaded) == len(lines)
    assert loaded[index] == (f"f:{index + 1}", invalid, {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CCN a1\nCCS\nCC O\nCCC a4\n", ("f:3", "CC O")),
        ("CCN a1\nCCS a2\nCC O a3\n", ("a3", "CC O")),
        ("CCN a1\nCCS a2\nCC O\n", ("f:3", "CC O")),
        pytest.param(f"CCN B1\nCCS B2\n{'C' * 500} B3\n", ("B3", "C" * 500), id="long-named"),
        pytest.param(f"CCN\nCCS\n{'C' * 500} O\n", ("f:3", "C" * 500 + " O"), id="long-split"),
        ("CCN 1\nCCS 2\nCC O 3\n", ("3", "CC O")),
        ("CCN a1\nCCS a2\nCC C(=O)O\n", ("f:3", "CC C(=O)O")),
        ("a1 CCN\na2 CCS\na3 CC O\n", ("a3", "CC O")),
        ("smiles id\nCCN a1\nCCS a2\nCC O a3\n", ("a3", "CC O")),
        ("id smiles mw\na1 CCN 45\na2 CCS 62\na3 CC O 46\n", ("a3", "CC O")),
        ("CCN\nCCS\nCCO 17\n", ("17", "CCO")),
        ("CCN\nCCS\nCCO NSC123\n", ("NSC123", "CCO")),
        ("CCN\nCCS\nCCO B1\n", ("B1", "CCO")),
        ("CCN\nCCS\nCCO |$;;$| C\n", ("C", "CCO |$;;$|")),
        ("CCN A\nCCS B\nCCO C\n", ("C", "CCO")),
        ("CCN Z101\nCCS Z102\nO=C1CCC(=O)N1Br NBS\n", ("NBS", "O=C1CCC(=O)N1Br")),
        ("CCN Z101\nCCS Z102\nCC CCB\n", ("f:3", "CC CCB")),
        ("CCN amine\nCCS thiol\nCCO PCP\n", ("PCP", "CCO")),
        ("CCN amine\nCCS thiol\nCCO BI 2536\n", ("BI 2536", "CCO")),
        ("amine CCN\nthiol CCS\nVitamin C CCO\n", ("Vitamin C", "CCO")),
        ("smiles id\nCCN a1\nCCS a2\nCCO CCO\n", ("CCO", "CCO")),
    ],
)
def test_stray_space_is_distinguished_from_name(read_compounds, text, expected):
    assert read_compounds(text)[2][:2] == expected
