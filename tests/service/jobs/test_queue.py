import os

import pytest

from congener import NotFoundError
from congener.models.jobs import Job
from congener.runtime.filesystem import acquire_lock
from congener_service.jobs.queue import JobQueue
from congener_service.jobs.store import JobDirectory
from congener_service.settings import Settings
from tests.support.servers import (
    add_drugs,
    get_problem_detail,
    run_server_thread,
    upload_files,
    wait_for_job,
    wait_until,
)


def test_jobs_run_in_fifo_order_across_workers_and_any_worker_can_cancel(tmp_path):
    add_drugs(tmp_path)
    with (
        run_server_thread(tmp_path, max_queued_jobs=3) as first_client,
        run_server_thread(tmp_path) as second_client,
    ):

        def get_state(job):
            return second_client.get(f"/v1/jobs/{job['id']}").json()["state"]

        with acquire_lock(tmp_path / "drugs" / "load.lock"):  # as another load would hold it
            first = upload_files(first_client, "drugs", ("a.smi", "CCN first")).json()
            second = upload_files(second_client, "new", ("a.smi", "CCN second")).json()
            third = upload_files(first_client, "new", ("a.smi", "CCN third")).json()
            assert "max_queued_jobs" in get_problem_detail(
                upload_files(first_client, "new", ("a.smi", "C")), 429
            )
            wait_until(lambda: "another load" in second_client.get(f"/v1/jobs/{first['id']}").text)
            assert get_state(first) == "running"
            assert get_state(second) == get_state(third) == "queued"
            assert "not finished" in get_problem_detail(
                first_client.get(f"/v1/jobs/{first['id']}/rejects"), 409
            )
            for job in third, first:
                second_client.delete(f"/v1/jobs/{job['id']}")
                assert wait_for_job(first_client, job)["state"] == "cancelled"
        assert wait_for_job(first_client, second)["state"] == "done"
        counts = {
            library["name"]: library["compounds"]
            for library in first_client.get("/v1/libraries").json()["libraries"]
        }
        assert counts == {"drugs": 6, "new": 1}


def test_jobs_of_killed_worker_fail_and_are_cleaned_up(tmp_path):
    jobs = JobQueue(Settings(data=tmp_path))
    reading, publishing, expired, uploading = directories = [
        JobDirectory(tmp_path / ".service" / "jobs" / (digit * 24)) for digit in "1234"
    ]
    for directory, stage in zip(
        directories, ["reading", "publishing", "reading", None], strict=True
    ):
        directory.upload_directory.mkdir(parents=True)
        if stage:
            directory.write_job(
                Job(id=directory.path.name, library="a", state="running", stage=stage)
            )
    os.utime(expired.record_path, (0, 0))
    reservation = jobs.reserve_job()
    with reservation.exit_stack:
        jobs.history.delete_expired_jobs()
        assert reservation.directory.path.exists()
    assert jobs.history.get_job(reading.path.name).state == "failed"
    assert "Nothing was loaded" in jobs.history.get_job(reading.path.name).error
    assert "either all of it or none" in jobs.history.get_job(publishing.path.name).error
    with pytest.raises(NotFoundError):
        jobs.history.get_job(expired.path.name)
    assert not uploading.path.exists()
    assert not reading.upload_directory.exists()
