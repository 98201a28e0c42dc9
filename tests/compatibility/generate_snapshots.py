"""Write the snapshots of a release's public interface.

From the repository root, with the release checked out in RELEASE:

    PYTHONPATH=RELEASE/index:RELEASE/service \
        python -m tests.compatibility.generate_snapshots RELEASE tests/compatibility/snapshots

The committed snapshots are from release 0.2.0, commit dedc1f9. Regenerate them only from a later
release that passes them, after adding its newly documented Python names below.
"""

import dataclasses
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import congener
from tests.compatibility import public_interface
from tests.compatibility.interfaces import run_service_with_library
from tests.compatibility.json_files import write_json

LIMIT_NAMES = " ".join(field.name for field in dataclasses.fields(congener.Limits))
SKETCH_SETTINGS = "kind dim num_blocks seed scale fingerprint standardize"

# The names that README.md or docs/ show, separated by spaces.
DOCUMENTED_MEMBERS = {
    "Catalog": "load_sharded open",
    "Compound": "id smiles fields original",
    "Hit": "library id score smiles match fields",
    "Library": "create open load add get delete search search_many search_each neighbors "
    "neighbor_matrix __enter__ __exit__ __iter__ __len__",
    "LibraryGroup": "search search_many search_each",
    "Limits": LIMIT_NAMES,
    "LoadReport": "rows added unchanged rejected removed rejects files notes",
    "SearchResult": "query hits exact truncated error to_pandas",
    "SearchResults": "to_pandas __getitem__ __iter__ __len__",
    "SketchSettings": SKETCH_SETTINGS,
    "SketchTransformer": "fit transform",
    "Sketches": "of load save vectors ids settings rejects",
    "SqrtSketch": "of from_counts inner_product similarity hellinger confidence_interval "
    "kl_lower_bound merge",
}
# Keywords that a function takes through ** are tested by calls, in test_public_interface.py.
DOCUMENTED_KEYWORDS = {
    "Catalog": "scheduler",
    "Catalog.load_sharded": "shards",
    "Library.add": "mode",
    "Library.create": "fingerprint standardize",
    "Limits": LIMIT_NAMES,
    "SearchOptions": "k threshold measure alpha beta approximate probes",
    "SketchSettings": SKETCH_SETTINGS,
    "SketchTransformer": f"{SKETCH_SETTINGS} generator errors",
    "Sketches.of": "ids generator",
    "sketch": "generator errors",
    "tail_mass": "k",
}


def generate_snapshots(checkout, output_directory):
    assert Path(congener.__file__).is_relative_to(checkout), f"PYTHONPATH lacks {checkout}"
    members = {name: names.split() for name, names in DOCUMENTED_MEMBERS.items()}
    keywords = {name: names.split() for name, names in DOCUMENTED_KEYWORDS.items()}
    python_api = public_interface.describe_python_api(members, keywords)
    for section, expected in ("members", members), ("keywords", keywords):
        for name, names in expected.items():
            missing = set(names) - set(python_api[section][name])
            assert not missing, f"{name} lacks the {section} {missing}"
    snapshots = {
        "python": python_api,
        "cli": public_interface.describe_cli(checkout),
        "environment": public_interface.describe_environment(checkout),
    }
    with (
        TemporaryDirectory() as directory,
        run_service_with_library(checkout, Path(directory)) as client,
    ):
        snapshots["http"] = public_interface.describe_http_api(client)
        snapshots["metrics"] = public_interface.describe_metrics(client)
    output_directory.mkdir(exist_ok=True)
    for name, snapshot in snapshots.items():
        write_json(output_directory / f"{name}.json", snapshot)


if __name__ == "__main__":
    generate_snapshots(*(Path(argument).resolve() for argument in sys.argv[1:]))
