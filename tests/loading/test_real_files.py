import csv

import congener


def test_real_files_load_with_defaults_and_reload_unchanged(shared_data, tmp_path):
    with (shared_data / "files" / "EXPECTED.tsv").open(encoding="utf-8") as table:
        expected = list(csv.DictReader(table, delimiter="\t"))
    actual_counts, expected_counts = {}, {}
    for number, row in enumerate(expected):
        with congener.Library.create(tmp_path / str(number)) as library:
            first, second = (library.load(shared_data / "files" / row["file"]) for _ in range(2))
        actual_counts[row["file"]] = first.rows, first.added + first.unchanged, second.added
        expected_counts[row["file"]] = int(row["records"]), int(row["rdkit_parses"]), 0
    assert actual_counts == expected_counts
