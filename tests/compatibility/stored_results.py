"""Reads stored data as JSON values, both to record expected results and to compare with them."""

import json
import pickle

import numpy as np

import congener

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"

# No request filters on an ambiguous number: release 0.2.0 misreads those.
STRUCTURE_SEARCHES = {
    "top_k": (ASPIRIN, {"k": 5}),
    "threshold": ("CCCCCCO", {"threshold": 0.3}),
    "by_id": (None, {"id": "A-3", "k": 3}),
    "deleted_structure": ("Clc1ccc(Cl)cc1", {"k": 2}),
    "replaced_structure": ("CCN(CC)CC", {"k": 2}),
    "inchi": ("InChI=1S/C3H6O/c1-3(2)4/h1-2H3", {"k": 2}),
    "tversky": ("Oc1ccccc1", {"k": 3, "measure": "tversky"}),
    "property": (ASPIRIN, {"k": 3, "properties": {"mw": {"max": 150}}}),
    "substructure": (ASPIRIN, {"k": 3, "contains": ["c1ccccc1"], "lacks": ["C(=O)[OH]"]}),
    "text_field": (ASPIRIN, {"fields": {"Vendor": {"in": ["Acme", "Müller, Söhne"]}}}),
    "code_field": (ASPIRIN, {"fields": {"Shelf": {"in": ["007"]}}}),
    "integer_field": (ASPIRIN, {"fields": {"Purity": {"min": 95}}}),
}
PROFILE_SEARCHES = {
    "top_k": ({"GATT": 2, 7: 1}, {}),
    "by_id": (None, {"id": "P-2"}),
    "bhattacharyya": ({"GATT": 1, "TACA": 4}, {"measure": "bhattacharyya"}),
}
SEARCHES = {
    "ordinary": STRUCTURE_SEARCHES,
    "sharded": STRUCTURE_SEARCHES,
    "counts": PROFILE_SEARCHES,
}
SKETCH_SETTINGS = ["kind", "dim", "num_blocks", "seed", "scale", "fingerprint", "standardize"]


def get_attributes(instance, names):
    return {name: getattr(instance, name) for name in names}


def read_compounds(library):
    return [
        get_attributes(compound, ["id", "smiles", "fields", "original"]) for compound in library
    ]


def run_searches(library, searches):
    """Return each search's hits as `[id, score, match]`, with scores rounded to 9 decimals."""
    return {
        name: [
            [hit.id, round(hit.score, 9), hit.match]
            for hit in library.search(query, **options).hits
        ]
        for name, (query, options) in searches.items()
    }


def read_sketches(path):
    sketches = congener.Sketches.load(path)
    return {
        "ids": sketches.ids,
        "settings": get_attributes(sketches.settings, SKETCH_SETTINGS),
        "rejected_ids": [reject.id for reject in sketches.rejects],
        "dtype": str(sketches.vectors.dtype),
        "vectors": [
            None if np.isnan(vector).all() else json.dumps(vector.astype(float).round(5).tolist())
            for vector in sketches.vectors
        ],
    }


def predict_with_pipeline(path):
    pipeline = pickle.loads(path.read_bytes())
    return pipeline.predict(["CCCCCO", ASPIRIN]).tolist()
