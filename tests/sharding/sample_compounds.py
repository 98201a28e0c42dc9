"""A CSV file with tied scores, duplicate ids, duplicate rows and invalid rows, and its queries."""

from pathlib import Path

from rdkit import RDConfig

SMILES = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().split()[:1200:2]
QUERIES = [*SMILES[::60], "CCCCCCO", "C(", "[Xe]"]
OPTIONS = [
    {},
    {"k": 300},
    {"threshold": 0.3, "measure": "tversky"},
    {"k": 5, "fields": {"Plate": {"in": ["2"]}}, "properties": {"mw": {"max": 250}}},
    {"k": 5, "contains": ["Cl"], "measure": "bhattacharyya"},
]


def write_sample_csv(path):
    rows = [
        (f"N{index}", smiles, index % 4) for index, smiles in enumerate(SMILES + ["CCCCCCO"] * 30)
    ]
    rows += [rows[3], ("N5", "CCN", 1), ("N900", "C(", 1), ("N901", "", 2)]
    path.write_text(
        "id,smiles,Plate\n" + "".join(f"{id},{smiles},{plate}\n" for id, smiles, plate in rows)
    )
    return path


def collect_search_results(library, options, queries=QUERIES):
    results = [result.to_dict() for result in library.search_many(queries, **options)]
    results.append(library.search(queries[0], **options).to_dict())
    for hit in (hit for result in results for hit in result.get("hits", [])):
        assert hit.pop("library") == library.name
    return results
