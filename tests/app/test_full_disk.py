"""The API on a file system that is really full: a small tmpfs, in a mount namespace that needs no root."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.job_rows import publish_model
from tests.support.service import Service, assert_problem
from topicd.core.ingest.upload import Upload
from topicd.core.jobs import state
from topicd.core.jobs.submission import TrainingRequest, submit_job
from topicd.core.resources import Resources
from topicd.core.services.disk_space import RESERVE_BYTES, RESERVE_FILE
from topicd.core.settings import Settings
from topicd.models.options import TrainingOptions

UNSHARE = ["unshare", "--map-root-user", "--mount"]
DISK_BYTES = 24 * 2**20
FILE_BYTES = 2**21


def test_deletions_free_space_on_full_disk(tmp_path):
    (tmp_path / "data").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", str(tmp_path / "data")]
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, *mount], check=False).returncode:
        pytest.skip("cannot mount a tmpfs")
    script = f"import subprocess, {__name__} as test\nsubprocess.check_call({mount})\n"
    script += f"test.check_deletions({str(tmp_path)!r})"
    subprocess.run([*UNSHARE, sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)


def store_model(resources):
    """Return the job of a new model. The model and its corpus each occupy FILE_BYTES."""
    request = TrainingRequest(Upload(io.BytesIO(b"some text\n" * 10), "text"), TrainingOptions())
    job_id = submit_job(resources, request).id
    with resources.transaction() as session:
        job = state.claim_job(session, job_id, lease_seconds=60)
        publish_model(session, job)
    for prefix in (state.Attempt(job_id, 1).prefix, f"corpora/{job.corpus_id}"):
        resources.artifacts.write(f"{prefix}/padding", os.urandom(FILE_BYTES))
    with resources.transaction() as session:
        return state.get_job(session, job_id)


def fill_disk(service, resources):
    with resources.engine.connect() as connection:  # So that the next commit must allocate.
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    filler = resources.settings.data_dir / "filler"
    with pytest.raises(OSError, match="No space"), filler.open("ab") as file:
        file.write(bytes(DISK_BYTES))
    assert_problem(service.http.get("/ready"), 503, "storage_full", "Delete a model")


def check_deletions(directory):
    data_directory = Path(directory, "data")
    with Service(Path(directory), worker=False) as service:
        resources = Resources(Settings(data_dir=data_directory))
        first, second = store_model(resources), store_model(resources)
        for path in (
            f"/models/{first.model_id}",
            f"/corpora/{first.corpus_id}",
            f"/corpora/{second.corpus_id}?cascade=true",
        ):
            fill_disk(service, resources)
            rejected = service.http.put("/names/live", json={"model": second.model_id})
            assert_problem(rejected, 503, "database_unavailable", "full")
            assert service.http.delete(path).status_code == 204
            assert shutil.disk_usage(data_directory).free > FILE_BYTES / 2
            assert (data_directory / RESERVE_FILE).stat().st_size == RESERVE_BYTES
            assert service.get("/ready")["status"] == "ok"
        assert not service.list_stored_prefixes()
