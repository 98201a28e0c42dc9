from typing import NamedTuple

import pytest

import congener
from tests.support.jobs import run_jobs_inline
from tests.support.servers import ASPIRIN, run_server_thread

COMPOUNDS = [
    {"id": "aspirin", "smiles": ASPIRIN, "fields": {"Vendor": "Acme", "Price": "7"}},
    {"id": "salt", "smiles": "CC(=O)Oc1ccccc1C(=O)[O-].[Na+]", "fields": {"Vendor": "<b>=1"}},
    {"id": "salicylic", "smiles": "Oc1ccccc1C(=O)O", "fields": {"Vendor": "µ\u2028", "Price": "3"}},
    {"id": "paracetamol", "smiles": "CC(=O)Nc1ccc(O)cc1"},
    {"id": "pyridone", "inchi": "InChI=1S/C5H5NO/c7-5-3-1-2-4-6-5/h1-4H,(H,6,7)"},
    {"id": "..", "smiles": "CCCCCCO"},
    {"id": "a/b #1?%", "smiles": "CCCCCCCO"},
    {"id": "twice", "smiles": "CCCCCCCCO"},
    {"id": "twice", "smiles": "CCCCCCCCCCCCO"},
    {"id": "amine", "smiles": "CCCCCCCCN"},
]


class Service(NamedTuple):
    url: str
    key: str
    local: congener.Catalog
    remote: congener.RemoteCatalog


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """A service with small limits, and the libraries `main`, `owned` and `sharded`."""
    directory = tmp_path_factory.mktemp("remote")
    with congener.Catalog(directory) as local:
        local.create("main").add(COMPOUNDS)
        local.create("owned").add(COMPOUNDS[:1])
        local.load("sharded", COMPOUNDS, shards=2)
        with run_jobs_inline(), run_server_thread(directory, max_batch_queries=4) as client:
            url, key = str(client.base_url), client.headers["authorization"].split()[1]
            with congener.connect(url, key) as remote:
                yield Service(url, key, local, remote)
