import pytest


def test_rejected_compound_adds_no_field_name(library):
    assert library.add([{"id": "x", "smiles": "C(", "fields": {"unused": "1"}}]).rejected == 1
    assert library.get_field_names() == ["batch"]


def test_field_name_is_removed_with_its_last_compound(library):
    library.add([{"id": id, "smiles": "CO", "note": "1"} for id in "xy"])
    library.delete("x")
    assert library.get_field_names() == ["batch", "note"]
    library.delete("y")
    assert library.get_field_names() == ["batch"]


@pytest.mark.parametrize("method", ["load", "add"])
def test_replacement_removes_old_field_names_and_keeps_the_order(library, method):
    library.add([{"id": "x", "smiles": "CO", "first": "1", "second": "2", "third": "3"}])
    getattr(library, method)(
        [{"id": "x", "smiles": "CO", "third": "4", "first": "5"}], mode="replace"
    )
    assert library.get_field_names() == ["batch", "first", "third"]
