from dataclasses import fields
from typing import get_args, get_type_hints

from congener import SearchOptions
from congener_service.cli.search_options import SearchFlags


def test_flags_cover_every_search_option():
    flags = {field.name for field in fields(SearchFlags)} - {"where"}
    assert flags | {"properties", "fields"} == SearchOptions.model_fields.keys()
    measures = get_args(SearchOptions.model_fields["measure"].annotation)
    assert get_args(get_type_hints(SearchFlags)["measure"]) == measures


def test_omitted_flags_use_defaults():
    assert SearchFlags().build_options(SearchOptions, []) == SearchOptions()
    flags = SearchFlags(threshold=0.0, where=["mw<9"], lacks=["N"])
    expected = SearchOptions(threshold=0.0, properties={"mw": {"below": 9.0}}, lacks="N")
    assert flags.build_options(SearchOptions, []) == expected
