import csv

from congener.formats.sources import open_source


def test_vendor_files_are_read_with_default_options(shared_data):
    with (shared_data / "files/EXPECTED.tsv").open() as table:
        expected_rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(expected_rows) == 21
    for expected in expected_rows:
        name = expected["file"]
        with open_source(shared_data / "files" / name) as source:
            records, schema = list(source.records), source.schema
        assert (name, schema.format, schema.structure_column, schema.id_column or "") == (
            name,
            expected["format"],
            expected["structure_column"],
            expected["id_column"],
        )
        assert (name, len(records), records[0].id, records[-1].id) == (
            name,
            int(expected["records"]),
            expected["first_id"] or f"{name}:{records[0].row}",
            expected["last_id"] or f"{name}:{records[-1].row}",
        )
