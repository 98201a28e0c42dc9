import pytest

from congener.errors import InvalidInputError

VALUES = {
    "smiles": ["CC(=O)O", "c1ccccc1O", "CCN(C)C", "OCCO"],
    "inchi": ["InChI=1S/CH4/h1H4", "InChI=1S/H2O/h1H2", "InChI=1S/H3N/h1H3", "InChI=1S/FH/h1H"],
    "code": ["AB-1043", "AB-0077", "AB-2210", "AB-0912"],
    "int": ["2244", "702", "31703", "5090"],
    "row": ["1", "2", "3", "4"],
    "name": ["acid", "phenol", "amine", "glycol"],
    "cas": ["64-19-7", "108-95-2", "598-56-1", "107-21-1"],
    "well": ["B03", "C11", "F04", "C22"],
    "flag": ["N", "N", "Y", "N"],
    "bit": ["0", "1", "1", "0"],
    "real": ["1.5", "-0.2", "3.25", "7.0"],
    "same": ["ACME", "ACME", "ACME", "ACME"],
    "none": ["", "", "", ""],
}


def build_table(description):
    """Build a TSV from `header=value type` pairs. `*` marks the structure and `!` the id."""
    columns = [column.lstrip("*!").split("=") for column in description.split("|")]
    rows = zip(*([name, *VALUES[kind]] for name, kind in columns), strict=True)
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("convert_case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    "description",
    [
        "!cid=int|cmpdname=name|inchi=inchi|canonicalsmiles=smiles|*isosmiles=smiles|aids=int",
        "!Compound CID=row|Name=name|ConnectivitySMILES=smiles|*SMILES=smiles",
        "PUBCHEM_RESULT_TAG=row|PUBCHEM_SID=int|!PUBCHEM_CID=int|*PUBCHEM_EXT_DATASOURCE_SMILES=smiles",
        "activity_id=int|assay_chembl_id=code|*canonical_smiles=smiles|!molecule_chembl_id=code",
        "parent_molecule_chembl_id=code|!molecule_chembl_id=code|*smiles=smiles",
        "*smiles=smiles|!idnumber=code|Type=same",
        "*SMILES=smiles|!Mcule ID=code",
        "*SMILES=smiles|SMILES_CANONICAL=smiles|!MOLPORTID=code|STANDARD_INCHI=inchi",
        "*isosmiles=smiles|!version_id=int|parent_id=int",
        "!DrugBank ID=code|Name=name|CAS Number=cas|InChI=inchi|*SMILES=smiles|ChEMBL ID=code",
        "Rack Number=code|Plate Location=well|!Cat=code|Name=name|CAS Number=cas|*SMILES=smiles",
        "RackCode=code|VialCode=int|!Catalog Number=code|Product Name=name|*Smiles=smiles",
        "No.=row|Plate ID=code|!Cat. No.=code|Batch No.=int|*Smiles=smiles",
        "#=row|Well=well|!Item #=int|*Structure=smiles",
        "num=row|!name=name|p_np=bit|*smiles=smiles",
        "*mol=smiles|!CID=code|Class=bit",
        "!CMPD_CHEMBLID=code|exp=real|*smiles=smiles",
        "!iupac=name|*smiles=smiles|expt=real",
        "*smiles=smiles|activity=flag|HIV_active=bit",
        "*smiles=smiles|Number of H-Donors=int|Ring Count=int|acid=int|valid=bit",
        "=row|*smiles=smiles|logP=real",
        "index=row|*smiles=smiles|Assay ID=code|Plate=code|Vendor=same",
        "id=row|*smiles=smiles|!Catalog ID=code",
        "!ID=row|*SMILES=smiles|Name=name",
        "Scaffold SMILES=smiles|R1=smiles|*Structure=smiles|!Compound=code",
        "Chiral=flag|*drawing=smiles|!ACME=code",
        "!ID=code|SMILES=none|*InChI=inchi",
        "!id=code|smiles=none|*inchi=inchi",
        "Structure=none|*Canonical SMILES=smiles|!Name=name",
    ],
)
def test_detects_structure_and_id_columns(read_file, description, convert_case):
    header, _, rows = build_table(description).partition("\n")
    schema = read_file(f"{convert_case(header)}\n{rows}")[0]
    marked = {
        column[0]: convert_case(column[1:].split("=")[0]) for column in description.split("|")
    }
    assert (schema.structure_column, schema.id_column) == (marked["*"], marked.get("!"))


@pytest.mark.parametrize(("structure", "name"), [("CORE", "note"), ("3", "4"), (" Core", "NOTE ")])
def test_options_override_detected_columns(read_compounds, structure, name):
    text = "ID,smiles,Core,Note\nA1,CCO,CC,x\n"
    assert read_compounds(text, structure_column=structure, id_column=name) == [
        ("x", "CC", {"ID": "A1", "smiles": "CCO"})
    ]


@pytest.mark.parametrize("option", ["structure_column", "id_column"])
@pytest.mark.parametrize("requested", ["Smile", "0", "3"])
def test_unknown_column_error_lists_available_columns(read_file, option, requested):
    with pytest.raises(InvalidInputError, match=f'no column "{requested}" among: ID, smiles'):
        read_file("ID,smiles\nA1,CCO\n", **{option: requested})


def test_flag_and_well_columns_are_not_structure_columns(read_file):
    text = build_table("Catalog No=code|Chiral=flag|Well=well|Price=real")
    with pytest.raises(InvalidInputError, match=r"among: Catalog No, Chiral, Well, Price. Set"):
        read_file(text)


@pytest.mark.parametrize(
    "text",
    [
        "Code,Organism,Buffer\nST-01,B. subtilis,PBS\nST-02,E. coli,PBS\nST-03,Candida,HEPES\n",
        "Strain,Medium\nwild,PBS\nmutant,FBS\nother,CSF\n",
        "Gas\tSite\nNO\tlung\nCO\tblood\nNO\tliver\n",
        "Patient,Tumor\nP-01,SCC\nP-02,BCC\nP-03,SCC\n",
        "Code,Additive\nST-01,P/S\nST-02,PBS-FBS\n",
        "Code,Method\nST-01,CCS\nST-02,NMR\nST-03,HPLC\n",
        "Code,Molecule\nST-01,NO\nST-02,CO\nST-03,H2O\n",
        "Code,Structure\nST-01,FCC\nST-02,BCC\nST-03,HCP\n",
        "ST-01,Bacillus subtilis,PBS\nST-02,Escherichia coli,PBS\n",
        "Buffer\nPBS\nPBS\n",
    ],
)
def test_abbreviation_column_is_not_structure_column(read_file, text):
    with pytest.raises(InvalidInputError, match=r"no structure column.* `structure_column`"):
        read_file(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Code,Buffer,drawing\nA1,PBS,CCO\nA2,PBS,CCN\n", ["CCO", "CCN"]),
        ("Molecule,drawing\nNO,[N]=O\nCO,[C-]#[O+]\n", ["[N]=O", "[C-]#[O+]"]),
        ("Code,SMILES\nA1,NO\nA2,CO\n", ["NO", "CO"]),
        ("Code,Structure\nA1,NO\nA2,CO\n", ["NO", "CO"]),
        ("# solvents\nO water\nCO methanol\n", ["O", "CO"]),
        ("water,O\nmethanol,CO\n", ["O", "CO"]),
    ],
)
def test_small_molecules_are_detected_as_structures(read_compounds, text, expected):
    assert [structure for _, structure, _ in read_compounds(text)] == expected
