"""Runs the compose file's services and the commands in docs/operations.md."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

from tests.support.compose_stack import ComposeStack
from tests.support.deployment_files import read_dockerfile_instructions, read_documented_commands
from tests.support.service import FAST_OPTIONS, TOPICD_EXECUTABLE, Service, build_environment


@contextmanager
def submit_jobs_in_each_status(service, texts):
    """Yield the ids of a finished job, a running job whose process is suspended, and a queued job."""
    finished = service.train(texts, **FAST_OPTIONS)["id"]
    trainer = service.wait_for_job_pid(finished)
    os.kill(trainer, signal.SIGSTOP)
    running, queued = service.submit_training(texts, **FAST_OPTIONS), service.submit_training(texts, **FAST_OPTIONS)
    service.wait_for_job(running, status="running")
    yield [finished, running, queued]
    service.wait_for_job(running, status="running")
    service.wait_for_job(queued, status="queued")
    os.kill(trainer, signal.SIGCONT)


def assert_restored(service, jobs, texts, thetas):
    models = [service.wait_for_job(job, status="succeeded")["model_id"] for job in jobs]
    assert sorted(model["id"] for model in service.get("/models")["items"]) == sorted(models)
    for model in models:
        np.testing.assert_allclose(service.infer_thetas(model, texts[:5]), thetas, atol=1e-5)


@pytest.mark.production
def test_compose_starts_without_configuration_and_backup_restores_on_new_host(tmp_path, corpus):
    with ComposeStack(tmp_path / "old") as old:
        old.run_script("docker compose up --wait setup")
        assert not old.is_healthy("api") and not old.is_healthy("worker")
        old.run_script("docker compose up --wait")
        assert old.http.get("/models").status_code == 401
        key = old.authenticate()
        assert (old.get_volume_path("keys") / "api-keys").stat().st_mode & 0o777 == 0o600
        with submit_jobs_in_each_status(old, corpus.texts) as jobs:
            thetas = old.infer_thetas(old.wait_for_job(jobs[0])["model_id"], corpus.texts[:5])
            old.run_script(read_documented_commands("Back up Compose"))
        old.run_script("docker compose stop api worker")
        assert key not in old.log

    with ComposeStack(tmp_path / "new") as new:
        for name in ("topicd.dump", "artifacts.tar"):
            shutil.copy(old.directory / name, new.directory)
        new.run_script(read_documented_commands("Restore Compose"))
        assert new.authenticate() != key
        assert_restored(new, jobs, corpus.texts, thetas)


def test_embedded_backup_restores_models_and_jobs(tmp_path, corpus):
    def run_documented_commands(heading):
        subprocess.run(["bash", "-ec", read_documented_commands(heading)], cwd=tmp_path, check=True)

    settings = {"TOPICD_DATA_DIR": str(tmp_path / "topicd-data")}
    with Service(tmp_path, **settings) as service:
        with submit_jobs_in_each_status(service, corpus.texts) as jobs:
            model = service.wait_for_job(jobs[0])["model_id"]
            thetas = service.infer_thetas(model, corpus.texts[:5])
            run_documented_commands("Back up the embedded mode")
        assert service.http.delete(f"/models/{model}").status_code == 204
    run_documented_commands("Restore the embedded mode")
    with Service(tmp_path, **settings) as service:
        assert_restored(service, jobs, corpus.texts, thetas)


def test_key_command_generates_key_only_once(tmp_path):
    env = build_environment(tmp_path, TOPICD_API_KEYS_FILE=str(tmp_path / "keys" / "api-keys"))
    assert subprocess.check_output([TOPICD_EXECUTABLE, "key", "--quiet"], env=env) == b""
    [key] = [path.read_bytes() for path in (tmp_path / "keys").iterdir()]
    assert len(key) > 40 and subprocess.check_output([TOPICD_EXECUTABLE, "key"], env=env) == key


def test_dockerfile_encoder_step_fails_if_download_fails(tmp_path):
    _, *arguments = json.loads(read_dockerfile_instructions("RUN", last_stage=True)[-1])
    env = build_environment(tmp_path, HF_HUB_CACHE=str(tmp_path / "empty"), HF_HUB_OFFLINE="1")
    step = subprocess.run([TOPICD_EXECUTABLE, *arguments], env=env, capture_output=True, text=True)
    assert step.returncode == 1 and "could not be downloaded" in step.stderr
