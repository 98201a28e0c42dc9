from types import SimpleNamespace

import pytest

import congener
from tests.sharding.sample_compounds import write_sample_csv


@pytest.fixture(scope="session")
def loaded_catalog(tmp_path_factory):
    """One file as the unsharded library `whole` and as the three shards of `split`."""
    file = write_sample_csv(tmp_path_factory.mktemp("files") / "plates.csv")
    with congener.Catalog(tmp_path_factory.mktemp("data")) as catalog:
        reports = catalog.create("whole").load(file), catalog.load_sharded("split", file, shards=3)
        yield SimpleNamespace(catalog=catalog, file=file, reports=reports)
