import pytest

import congener
from congener.errors import CancelledError
from congener.runtime.cancellation import CancellationToken, use_cancellation_token

COMPOUNDS = {
    "L-alanine": "C[C@H](N)C(=O)O",
    "D-alanine": "C[C@@H](N)C(=O)O",
    "E-styrene": "C/C=C/c1ccccc1",
    "Z-styrene": "C/C=C\\c1ccccc1",
    "furan": "c1ccoc1",
    "thiophene": "c1ccsc1",
    "hydroxypyridine": "Oc1ccccn1",
    "benzaldehyde": "O=Cc1ccccc1",
    "acetophenone": "CC(=O)c1ccccc1",
    "methylimidazole": "Cn1ccnc1.Cl",
    "saccharin": "O=C1NS(=O)(=O)c2ccccc12",
    "tracer": "[18F]CCCO",
    "fluoride": "FCCCO",
    "racemate": "C[C@@H](N)c1ccccc1 |&1:1|",
    "benzyne": "c1ccc#cc1",
}
CORONENE = "c1cc2ccc3ccc4ccc5ccc6ccc1c1c2c3c4c5c61"
EXPONENTIAL_PATTERN = ".".join(["*~*~*~*~*"] * 13)  # three coronenes have room for only 12


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with congener.Library.create(tmp_path_factory.mktemp("patterns") / "library") as library:
        assert not library.add(COMPOUNDS.items()).rejected
        yield library


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("[H][C@@](C)(N)C(=O)O", ["L-alanine"]),
        ("[H]/C(C)=C(/[H])c1ccccc1", ["E-styrene"]),
        ("[O,S]1C=CC=C1", ["furan", "thiophene"]),
        ("Oc1ccccn1", ["hydroxypyridine"]),
        ("smarts:Oc1ccccn1", []),
        ("cC(=O)[#1,#6]", ["benzaldehyde", "acetophenone"]),
        ("c1cnc[nH]1", ["methylimidazole"]),
        ("C1=CN=CN1", ["methylimidazole"]),
        ("O=C1NSc2ccccc12", ["saccharin"]),
        ("[18F]", ["tracer"]),
        ("C(=O)[O-]", ["L-alanine", "D-alanine"]),
        ("C[C@H](N)c1ccccc1", ["racemate"]),
        ("C[C@@H](N)c1ccccc1", ["racemate"]),
        ("[#6]#[#6]", ["benzyne"]),
        ("Cl", []),
    ],
)
def test_contains_finds_the_expected_compounds_and_lacks_the_others(library, pattern, expected):
    assert [hit.id for hit in library.find(contains=pattern).hits] == expected
    others = [id for id in COMPOUNDS if id not in expected]
    assert [hit.id for hit in library.find(lacks=pattern).hits] == others
    for id in expected:
        assert id in [hit.id for hit in library.search(id=id, contains=pattern).hits]


def test_request_takes_a_thousand_patterns_up_to_the_limit(library):
    patterns = [f"[{isotope}F]" for isotope in range(1, 1_001)]
    assert library.find(lacks=patterns).total == len(COMPOUNDS) - 1
    with pytest.raises(congener.LimitError, match="max_patterns"):
        library.find(lacks=patterns * 3)


@pytest.mark.parametrize(
    ("pattern", "message"), [("CC(C", "position"), ("PAINS", "exclude.alerts")]
)
def test_invalid_pattern_is_explained(library, pattern, message):
    with pytest.raises(congener.InvalidInputError, match=message):
        library.find(lacks=pattern)


def test_exponential_pattern_stops_at_timeout_or_cancellation(make_library):
    path = make_library([("flakes", ".".join([CORONENE] * 3))], standardize="none").path
    with congener.Library.open(path, limits=congener.Limits(max_request_seconds=0.5)) as library:
        with pytest.raises(congener.LimitError, match=r"stopped.*max_request_seconds"):
            library.search("c1ccccc1", lacks=EXPONENTIAL_PATTERN)
        token = CancellationToken()
        token.cancel()
        with use_cancellation_token(token), pytest.raises(CancelledError):
            library.find(contains=EXPONENTIAL_PATTERN)
        assert library.find(contains="cc").total == 1
