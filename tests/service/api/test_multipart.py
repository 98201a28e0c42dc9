import httpx
import pytest

from congener_service.api.multipart import MultipartUpload
from congener_service.jobs.store import JobDirectory


@pytest.mark.parametrize("chunk_size", [1, 7, 100_000])
def test_files_and_fields_are_parsed_for_any_chunk_size(tmp_path, chunk_size):
    content = bytes(range(256)) + b"\r\n--\r\n"
    names = {
        "µ 1.sdf": "µ 1.sdf",
        "../../up": "up",
        "..": "upload",
        "x" * 999 + ".smi": "x" * 196 + ".smi",
    }
    request = httpx.Request(
        "POST",
        "http://localhost",
        files=[("file", (name, content)) for name in names],
        data={"id-column": "Größe", "force": "on"},
    )
    body, directory = request.read(), JobDirectory(tmp_path)
    with MultipartUpload(request.headers["content-type"], directory.upload_directory) as upload:
        for start in range(0, len(body), chunk_size):
            upload.write_chunk(body[start : start + chunk_size])
        form = upload.finish_upload()
    assert (form.id_column, form.force) == ("Größe", True)
    actual_files = [(file.name, file.read_bytes()) for file in directory.list_uploaded_files()]
    assert actual_files == [(name, content) for name in names.values()]
