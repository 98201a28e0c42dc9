import sqlite3

import numpy as np
import pytest

import congener

ASPIRIN = "CC(=O)Oc1ccccc1C(=O)O"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kay": 3}, "unknown option 'kay'"),
        ({"k": 0}, "k: .* greater than or equal to 1"),
        ({"k": 10_001}, "max_k = 10,000"),
        ({"threshold": 70}, "threshold: .* less than or equal to 1"),
        ({"threshold": float("nan")}, "threshold"),
        ({"measure": "cosine"}, "'tanimoto', 'dice'"),
        ({"alpha": 0.5}, "for the measure tversky"),
        ({"measure": "tversky", "alpha": 0, "beta": 0}, "both be 0"),
        ({"probes": 5}, "approximate"),
        ({"properties": {"mass": {"max": 1}}}, "'mw', 'logp'"),
        ({"fields": {"Vendor": {"in": ["x"]}}}, "unknown field 'Vendor'"),
        ({"contains": ["C("]}, r"C\("),
    ],
)
def test_invalid_option_error_names_option(nci, options, message):
    with pytest.raises(congener.InvalidInputError, match=message):
        nci.search(ASPIRIN, **options)


def test_options_accept_numpy_scalars(nci):
    assert len(nci.search(ASPIRIN, k=np.int64(3), threshold=np.float32(0.25)).hits) == 3


@pytest.mark.parametrize("non_integer", [True, 1.0, "1"])
def test_k_rejects_non_integer_after_equal_integer(tmp_path, non_integer):
    with congener.Library.create(tmp_path / "one") as library:
        library.add(["CCO", "CCN"])
        assert len(library.search("CCO", k=1).hits) == 1
        with pytest.raises(congener.InvalidInputError, match="k: "):
            library.search("CCO", k=non_integer)


def test_group_rejects_different_fingerprint_configs(make_library):
    group = congener.LibraryGroup(
        [make_library(["CCO"], "a"), make_library(["CCO"], "b", fingerprint="morgan3")]
    )
    with pytest.raises(congener.InvalidInputError, match=r"'a' has .*morgan2.*'b' has .*morgan3"):
        group.search("CCO")


def test_search_request_enforces_batch_limits(nci):
    limits = congener.Limits(max_batch_queries=3, max_batch_hits=20)
    with congener.Library.open(nci.path, limits=limits) as library:
        for query_count, options, limit_name in [
            (4, {"k": 1}, "max_batch_queries"),
            (3, {}, "max_batch_hits"),
            (3, {"threshold": 0.1}, "max_batch_hits"),
        ]:
            with pytest.raises(congener.LimitError, match=limit_name):
                list(
                    library.search_request(
                        [ASPIRIN] * query_count, congener.SearchOptions(**options)
                    )
                )


@pytest.mark.parametrize("error", [FileNotFoundError(2, "absent"), sqlite3.OperationalError("x")])
def test_error_of_query_generator_propagates_unchanged(nci, error):
    def generate_queries():
        yield ASPIRIN
        raise error

    with pytest.raises(type(error)) as raised:
        nci.search_many(generate_queries())
    assert (raised.value, error.__cause__, error.__context__) == (error, None, None)
