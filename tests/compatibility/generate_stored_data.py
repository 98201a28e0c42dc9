"""Write a release's stored data, and the results that the release reads from it.

From the repository root, with the release checked out in RELEASE:

    PYTHONPATH=RELEASE/index:RELEASE/service \
        python -m tests.compatibility.generate_stored_data RELEASE tests/compatibility/format_N

The output directory must not exist. `format_1` is from release 0.2.0, commit dedc1f9. Add a
directory for each new storage format, and never regenerate or open a committed one in place.
"""

import pickle
import sys
import zlib
from contextlib import chdir
from itertools import count, product
from pathlib import Path
from tempfile import TemporaryDirectory

from rdkit import Chem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import congener
from tests.compatibility.interfaces import build_auth_header, run_cli, run_server, wait_until
from tests.compatibility.json_files import write_json
from tests.compatibility.stored_results import (
    ASPIRIN,
    SEARCHES,
    predict_with_pipeline,
    read_compounds,
    read_sketches,
    run_searches,
)


def build_halide_file():
    """Return 132 rows for shard 0 of 2: a segment file is written only for over 128 rows."""
    candidate_ids = (f"H-{number}" for number in count())
    ids = (id for id in candidate_ids if zlib.crc32(id.encode()) % 2 == 0)
    groups = product(["F", "Cl", "Br", "I"], range(1, 12), ["F", "S", "C#N"])
    return "".join(f"{start}{'C' * length}{end} {next(ids)}\n" for start, length, end in groups)


# CRC-32 assigns A-1 (Price 1,200) and A-4 (Price 7.50) to different shards.
INPUT_FILES = {
    "first.csv": """\
ID,SMILES,Vendor,Price,Shelf,Purity
A-1,CC(=O)Oc1ccccc1C(=O)O,Acme,"1,200",007,99
A-2,CC(=O)Oc1ccccc1C(=O)[O-].[Na+],"Müller, Söhne",,7,90
A-3,OC(=O)c1ccccc1O,Acme,,1E5,95
A-4,CC(=O)Nc1ccc(O)cc1,Borealis,7.50,,98
A-5,CCN(CC)CC,Borealis,,,
A-6,Cn1cnc2c1c(=O)n(C)c(=O)n2C,Borealis,,,
A-7,C[C@H](N)C(=O)O,,,,
REPEATED,CCCCCCCCO,,,,
REPEATED,CCCCCCCCCCCCO,,,,
""",
    "second.csv": """\
ID,SMILES,Price,pIC50
B-1,COC(=O)c1ccccc1O,4.125,4.125
B-2,Oc1ccccc1,,8.375
""",
    "third.csv": """\
ID;SMILES;Price;pIC50;Mass
C-1;OC(=O)c1ccccc1;6,5;6,5;2,5
C-2;CC(=O)c1ccccc1;;;1.200
""",
    "ambiguous.csv": 'ID,SMILES,Stock\nD-1,Cc1ccccc1,"1,200"\n',
    "deleted.csv": "ID,SMILES,Obsolete\nE-1,Clc1ccc(Cl)cc1,yes\n",
    "field_edit.csv": "ID,SMILES,Vendor\nA-7,C[C@H](N)C(=O)O,Citadel\n",
    "halides.smi": build_halide_file(),
    "profiles.jsonl": """\
{"id": "P-1", "counts": {"GATT": 2, "7": 1}, "fields": {"Source": "alpha"}}
{"id": "P-2", "counts": {"GATT": 1, "TACA": 3}}
{"id": "P-3", "counts": {"7": 5, "18446744073709551615": 1}}
""",
    "upload.csv": "ID,SMILES,Batch\nU-1,CCO,1\nU-2,C1CC,2\nU-3,CCN,3\n",
}


def write_ordinary_library(data_directory):
    with congener.Library.create(data_directory / "ordinary") as library:
        library.load("first.csv", "halides.smi")
        for file_name in "second.csv", "third.csv", "ambiguous.csv", "deleted.csv":
            library.load(file_name)
        molfile = Chem.MolToMolBlock(Chem.MolFromSmiles("C[C@@H](O)c1ccccc1"))
        library.add([{"id": "MOLFILE", "molfile": molfile, "fields": {"Note": 'a "b"\nc'}}])
        library.add([{"id": "INCHI/1", "inchi": "InChI=1S/C3H6O/c1-3(2)4/h1-2H3"}])
        library.add([{"id": "A-5", "smiles": "CCNCC"}], mode="replace")
        caffeine = library.get("A-6")[0].smiles
        library.add([{"id": "A-6", "smiles": caffeine, "fields": {"Vendor": "Acme"}}], "replace")
        library.add([{"id": "REPEATED", "smiles": "CCCCO"}], mode="append")
        library.load("field_edit.csv", mode="replace")
        library.delete("E-1")


def write_libraries(data_directory):
    write_ordinary_library(data_directory)
    with congener.Library.create(data_directory / "counts", "counts") as library:
        library.load("profiles.jsonl")
        library.add([{"id": "P-4", "counts": {"TACA": 1}}])
    with congener.Catalog(data_directory) as catalog:
        catalog.load_sharded("sharded", "first.csv", "halides.smi", shards=2)


def read_libraries(data_directory):
    """Also leaves the cached filter columns that a library in use has."""
    with congener.Catalog(data_directory) as catalog:
        return {
            name: {
                "compounds": read_compounds(catalog.open(name)),
                "searches": run_searches(catalog.open(name), searches),
            }
            for name, searches in SEARCHES.items()
        }


def write_api_keys(checkout, data_directory):
    roles = {"reader": "read", "writer": "write", "revoked": "write"}
    api_keys = {
        label: run_cli(checkout, data_directory, "keys", "add", label, "--role", role).strip()
        for label, role in roles.items()
    }
    run_cli(checkout, data_directory, "keys", "revoke", "revoked")
    return api_keys


def run_load_job(data_directory, api_key):
    with run_server(data_directory, Path("server.log")) as client:
        client.headers.update(build_auth_header(api_key))
        response = client.post(
            "/v1/libraries/uploaded/loads",
            files={"file": ("upload.csv", INPUT_FILES["upload.csv"])},
            data={"fingerprint": "morgan3+torsion", "standardize": "none"},
        )
        job_url = f"/v1/jobs/{response.json()['id']}"
        wait_until(lambda: client.get(job_url).json()["state"] == "done")
        libraries = client.get("/v1/libraries").json()["libraries"]
        info_keys = ["compounds", "fingerprint", "standardize", "shards"]
        return {
            "job": client.get(job_url).json(),
            "job_rejects": client.get(f"{job_url}/rejects").text,
            "info": {info["name"]: {key: info[key] for key in info_keys} for info in libraries},
        }


def write_sketches(directory):
    directory.mkdir()
    structures, ids = ["CCO", "C1CC", ASPIRIN], ["ethanol", "invalid", "aspirin"]
    congener.Sketches.of(structures, ids=ids, dim=16).save(directory / "tanimoto.npy")
    congener.Sketches.of(
        [{"GATT": 0.25, 7: 0.75}, {"TACA": 3}], kind="sqrt", fingerprint="counts", dim=16, seed=5
    ).save(directory / "sqrt.npy")
    for kind in "tanimoto", "sqrt":
        path = directory / f"{kind}_file_float32.npy"
        congener.sketch_file("upload.csv", path, kind=kind, dim=16, num_blocks=2, dtype="float32")
    return {path.name: read_sketches(path) for path in sorted(directory.glob("*.npy"))}


def write_pipeline(path):
    transformer = congener.SketchTransformer(dim=64, seed=3, fingerprint="morgan3")
    carbon_counts = [1, 2, 3, 4, 6, 7, 8]
    alcohols = ["C" * carbon_count + "O" for carbon_count in carbon_counts]
    pipeline = make_pipeline(transformer, Ridge()).fit(alcohols, carbon_counts)
    path.write_bytes(pickle.dumps(pipeline))
    return predict_with_pipeline(path)


def generate_stored_data(checkout, output_directory):
    assert Path(congener.__file__).is_relative_to(checkout), f"PYTHONPATH lacks {checkout}"
    data_directory = output_directory / "data"
    data_directory.mkdir(parents=True)
    # Relative input paths keep the temporary directory's name out of the stored data.
    with TemporaryDirectory() as input_directory, chdir(input_directory):
        for file_name, text in INPUT_FILES.items():
            Path(file_name).write_text(text, encoding="utf-8")
        write_libraries(data_directory)
        backup_path = output_directory / "ordinary.backup"
        run_cli(checkout, data_directory, "backup", "ordinary", backup_path)
        api_keys = write_api_keys(checkout, data_directory)
        expected = {
            "api_keys": api_keys,
            **run_load_job(data_directory, api_keys["writer"]),
            "libraries": read_libraries(data_directory),
            "sketches": write_sketches(output_directory / "sketches"),
            "predictions": write_pipeline(output_directory / "pipeline.pickle"),
        }
    write_json(output_directory / "expected.json", expected)


if __name__ == "__main__":
    generate_stored_data(*(Path(argument).resolve() for argument in sys.argv[1:]))
