"""Jobs and model rows for tests that call `core` directly, without a worker."""

import io
import json

from topicd.core.db.json_types import ModelSummary
from topicd.core.ingest.upload import Upload
from topicd.core.jobs import state
from topicd.core.jobs.publishers import ModelOutput
from topicd.core.jobs.submission import TrainingRequest, submit_job
from topicd.models.options import TrainingOptions

MODEL_SUMMARY = ModelSummary(
    format_version=1,
    options={"topics": 3},
    corpus_hash="0",
    encoder=None,
    libraries={},
    device="cpu",
    metrics={},
    topic_count=3,
    document_count=6,
)
publish_model = ModelOutput(summary=MODEL_SUMMARY).publish


def run_in_transaction(resources, function, *arguments, **keywords):
    with resources.transaction() as session:
        return function(session, *arguments, **keywords)


def create_upload():
    records = [{"text": f"some text {number}", "shop": f"s{number}"} for number in range(1, 7)]
    return Upload(io.BytesIO(json.dumps(records).encode()), "json")


def queue_job(resources, request=None):
    """Submit `request`, by default a training, and return the job's id."""
    return submit_job(resources, request or TrainingRequest(create_upload(), TrainingOptions())).id


def start_job(resources, request=None, lease_seconds=60):
    """Submit and claim a job, and return its row."""
    return run_in_transaction(resources, state.claim_job, queue_job(resources, request), lease_seconds=lease_seconds)
