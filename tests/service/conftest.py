import pytest

from tests.support.servers import add_drugs, run_server_thread


@pytest.fixture(scope="module")
def server_data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    add_drugs(directory)
    return directory


@pytest.fixture(scope="module")
def client(server_data_directory):
    """A client with a write key. No test may modify the server's library `drugs`."""
    with run_server_thread(server_data_directory) as client:
        yield client
