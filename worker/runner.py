"""The job process's main loop."""

import gc
import logging
import resource
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TextIO

import torch

from topicd.core.errors import format_detail
from topicd.core.logging_config import log_context
from topicd.core.settings import Settings
from topicd.core.storage.errors import STORAGE_UNAVAILABLE, translate_disk_full_errors
from topicd.models.errors import TopicdError
from topicd.models.training.pipeline import preload_default_encoder
from topicd.worker.handlers.base import JobContext
from topicd.worker.handlers.registry import parse_spec
from topicd.worker.messages import Outcome, PermanentFailure, Progress, Report, RetryableFailure

REPORT_INTERVAL_SECONDS = 0.1
MAX_REUSE_RSS_BYTES = 2 * 2**30

log = logging.getLogger(__name__)


def run_jobs(settings: Settings, lines: Iterable[bytes], report_stream: TextIO) -> None:
    last_stage, sent_at = "", 0.0

    def send_report(report: Report) -> None:
        print(report.model_dump_json(), file=report_stream, flush=True)

    def send_progress(stage: str, fraction: float) -> None:
        nonlocal last_stage, sent_at
        if stage != last_stage or time.monotonic() - sent_at >= REPORT_INTERVAL_SECONDS:
            last_stage, sent_at = stage, time.monotonic()
            send_report(Report(event=Progress(stage=stage, fraction=fraction)))

    context = JobContext(settings, send_progress)
    preload_default_encoder(context.encoders)
    gc.freeze()  # Otherwise each full collection traverses all of torch.
    gc.enable()
    for spec in map(parse_spec, lines):
        with log_context(job_id=spec.job_id):
            outcome = capture_outcome(partial(spec.run, context))
        peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        has_high_memory_usage = peak_bytes > MAX_REUSE_RSS_BYTES or bool(torch.cuda.is_initialized())
        needs_restart = isinstance(outcome, RetryableFailure) or has_high_memory_usage
        send_report(Report(event=outcome, needs_restart=needs_restart))


def capture_outcome(run: Callable[[], Outcome]) -> Outcome:
    try:
        with translate_disk_full_errors():
            return run()
    except TopicdError as error:
        if error.code == STORAGE_UNAVAILABLE:
            return RetryableFailure(code=error.code, cause=error.detail)
        return PermanentFailure(code=error.code, detail=format_detail(error))
    except Exception as error:
        log.exception("The job crashed")
        return RetryableFailure(cause=f"The job raised {type(error).__name__}. See the worker's log.")
