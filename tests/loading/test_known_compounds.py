"""The load option `skip_known`, and the report's counts of repeated rows and dropped fields."""

import pytest

import congener
from congener import InvalidInputError, NotFoundError

REGISTERED = [("R1", "C[C@H](N)C(=O)O"), ("R2", "CC(=O)CC(C)=O"), ("R3", "CCN.Cl"), ("R4", "CCN")]
DELIVERY = [
    ("same", "NCC"),
    ("salt", "C[C@H](N)C(=O)[O-].[Na+]"),
    ("enantiomer", "C[C@@H](N)C(=O)O"),
    ("invalid", "C1CC"),
    ("enol", "CC(O)=CC(C)=O"),
    ("new", "CCCl"),
    ("new", "CCCl"),
]


@pytest.fixture
def catalog(tmp_path):
    with congener.Catalog(tmp_path) as catalog:
        catalog.load("registry", REGISTERED, standardize="none")
        yield catalog


@pytest.mark.parametrize(
    ("name", "options", "expected_ids"),
    [
        ("other", {}, ["enantiomer", "new"]),
        ("other", {"shards": 2}, ["enantiomer", "new"]),
        ("other", {"dry_run": True}, None),
        ("registry", {}, ["R1", "R2", "R3", "R4", "enantiomer", "new"]),
        ("registry", {"dry_run": True}, ["R1", "R2", "R3", "R4"]),
    ],
)
def test_known_rows_are_skipped_and_listed(catalog, name, options, expected_ids):
    skips = []
    report = catalog.load(
        name, DELIVERY, skip_known=[name, "registry"], on_skip=skips.append, **options
    )
    counts = report.rows, report.added, report.unchanged, report.skipped, report.rejected
    assert (counts, report.repeated, report.skips) == ((7, 2, 1, 3, 1), 1, skips)
    assert [(skip.row, skip.id, skip.library, skip.matched_id, skip.match) for skip in skips] == [
        (1, "same", "registry", "R4", "identical"),
        (2, "salt", "registry", "R1", "same parent"),
        (5, "enol", "registry", "R2", "tautomer"),
    ]
    if expected_ids:
        assert [compound.id for compound in catalog.open(name)] == expected_ids


def test_load_of_only_known_rows_succeeds(catalog):
    library = catalog.open("registry")
    report = library.load(REGISTERED, skip_known=[library])
    assert (report.rows, report.skipped, len(library)) == (4, 4, 4)


def test_closest_of_many_known_compounds_is_listed(catalog):
    salts = [(f"S{count}", "CCCN" + ".O" * count) for count in range(1, 12)]
    catalog.load("registry", [*salts, ("ketone", "CCC(C)=O")])
    misses = [(f"m{count}", "C=CCN" + ".O" * count) for count in range(6)]
    report = catalog.load(
        "other", [*misses, ("a", "O.O.NCCC"), ("b", "NCCC"), ("c", "C=CCN")], skip_known="registry"
    )
    assert [(skip.matched_id, skip.match) for skip in report.skips] == [
        ("S2", "identical"),
        ("S1", "same parent"),
    ]


def test_invalid_skip_known_is_rejected(catalog):
    library = catalog.open("registry")
    for mode in "sync", "replace":
        with pytest.raises(InvalidInputError, match=f"`skip_known` cannot be .*`mode={mode}`"):
            catalog.load("other", DELIVERY, skip_known=["registry"], mode=mode)
        with pytest.raises(InvalidInputError, match="`skip_known` cannot be combined"):
            library.load(DELIVERY, skip_known=[library], mode=mode)
    with pytest.raises(NotFoundError):
        catalog.load("other", DELIVERY, skip_known=["missing"])
    with pytest.raises(InvalidInputError, match=r"Catalog\.load"):
        library.load(DELIVERY, skip_known=["registry"])
    assert catalog.list_names() == ["registry"]


def test_repeated_rows_are_counted_apart_from_stored_rows(catalog):
    rows = [*REGISTERED, ("R4", "CCN"), ("R4", "NCC"), ("N", "CCCl"), ("N", "CCCl")]
    for report in catalog.load("registry", rows, dry_run=True), catalog.open("registry").add(rows):
        assert (report.added, report.unchanged, report.repeated) == (1, 7, 3)


def test_replace_reports_dropped_fields(catalog):
    def create_row(id, smiles, *names):
        return {"id": id, "smiles": smiles, "fields": dict.fromkeys(names, "1")}

    old = [create_row(id, "CCO", "price", "note") for id in "abc"]
    catalog.load("shop", [*old, create_row("d", "CC", "price"), create_row("d", "CCC", "lot")])
    new = [
        create_row("a", "CCO", "price"),
        create_row("b", "OCC"),
        create_row("c", "CCO", "price", "note", "lot"),
    ]
    new += [create_row("d", "CC", "price", "size"), create_row("d", "CCC", "lot")]
    assert catalog.load("shop", new, mode="append", dry_run=True).dropped_fields == {}
    assert catalog.load("shop", new, mode="replace").dropped_fields == {"note": 2, "price": 1}
