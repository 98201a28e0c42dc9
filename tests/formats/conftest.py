import pytest

from congener.formats.sources import open_source


@pytest.fixture(scope="module")
def read_file(tmp_path_factory):
    """Return a function that writes text or bytes to a file, and reads its schema and records."""
    path = tmp_path_factory.mktemp("files") / "upload"

    def read_file(content, name="f", **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_source(path, name=name, **options) as source:
            return source.schema, list(source.records)

    return read_file


@pytest.fixture(scope="module")
def read_compounds(read_file):
    """Return a function that reads `(id, structure, fields)` and asserts no row is rejected."""

    def read_compounds(content, **options):
        records = read_file(content, **options)[1]
        assert [record.error for record in records if record.error] == []
        return [(record.id, record.structure, record.fields) for record in records]

    return read_compounds


@pytest.fixture
def read_source(tmp_path):
    """Return a function that reads bytes and returns ids, notes and possible ids by part."""

    def read_source(content, **options):
        (tmp_path / "f").write_bytes(content)
        with open_source(tmp_path / "f", **options) as source:
            ids = [record.id for record in source.records]
        return ids, source.notes, {part.name: part.possible_ids for part in source.skipped_parts}

    return read_source
