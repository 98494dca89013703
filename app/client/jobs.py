"""Submits and polls jobs. An interrupt cancels the job that the interrupted call submitted."""

import os
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import IO, Any

from topicd.app.client.codebooks import to_codebook_json
from topicd.app.client.connection import Connection, build_path, is_transient, to_json
from topicd.app.client.errors import ServiceError
from topicd.app.client.inputs import Dataset, open_upload
from topicd.app.client.progress import ProgressCallback, track_progress
from topicd.app.client.schemas import CorpusInfo, Job

CHUNK_BYTES = 2**20
MAX_OUTAGE_SECONDS = 120
"""Jobs survive a service restart, so polling tolerates an outage of this length."""


class _UploadAbortedError(Exception):
    """Raised from the request body to abort an upload."""


class _UploadBody:
    """A file's bytes, iterated from the start on each retry."""

    def __init__(
        self,
        file: IO[bytes],
        fields: Mapping[str, Any] | None,
        on_progress: ProgressCallback,
        abort_event: threading.Event,
    ) -> None:
        """With `fields`, it is a form that has each as JSON text. httpx2's encoder reports no progress."""
        self._file, self._on_progress, self._abort_event = file, on_progress, abort_event
        self.size, self._prefix, self._suffix = file.seek(0, os.SEEK_END), b"", b""
        self.headers: dict[str, str] = {}
        if fields:
            boundary = uuid.uuid4().hex
            part = f"--{boundary}\r\nContent-Disposition: form-data; name="
            text = "".join(f'{part}"{name}"\r\n\r\n{to_json(value).decode()}\r\n' for name, value in fields.items())
            self._prefix = f'{text}{part}"file"; filename="upload"\r\n\r\n'.encode()
            self._suffix = f"\r\n--{boundary}--\r\n".encode()
            self.headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
        self.headers["Content-Length"] = str(len(self._prefix) + self.size + len(self._suffix))

    def __iter__(self) -> Iterator[bytes]:
        self._file.seek(0)
        yield self._prefix
        while chunk := self._file.read(min(CHUNK_BYTES, self.size - self._file.tell())):
            if self._abort_event.is_set():
                raise _UploadAbortedError
            self._on_progress("uploading", 1 - (self.size - self._file.tell() + len(chunk)) / self.size)
            yield chunk
        yield self._suffix
        self._on_progress("reading the file", 0)


class JobClient:
    def __init__(self, connection: Connection, show_progress: bool) -> None:
        self._connection, self.show_progress = connection, show_progress

    def get(self, job_id: str) -> Job:
        return Job(**self._connection.get(build_path("jobs", job_id)))

    def cancel(self, job_id: str) -> Job:
        return Job(**self._connection.send("POST", build_path("jobs", job_id, "cancel")))

    def run(
        self, path: str, options: Mapping[str, Any], *, data: Dataset | None = None, body: Any = None, wait: bool = True
    ) -> Job:
        job_id_future: Future[str] = Future()
        abort_event = threading.Event()
        with ExitStack() as stack:
            upload = None if data is None else stack.enter_context(open_upload(data))
            on_progress = stack.enter_context(track_progress(self.show_progress))
            request: dict[str, Any] = {"headers": {"Idempotency-Key": uuid.uuid4().hex}, "body": body}
            if upload:
                file, filename = upload
                request["content"] = _UploadBody(file, request.pop("body"), on_progress, abort_event)
                request["headers"] |= request["content"].headers
                options = {"filename": filename, **options}

            def submit_job() -> None:
                if not job_id_future.set_running_or_notify_cancel():
                    return
                try:
                    response = self._connection.send("POST", path, options, abort_event=abort_event, **request)
                    job_id_future.set_result(response["job_id"])
                except Exception as error:
                    job_id_future.set_exception(error)

            try:
                # In a thread, so that an interrupt cannot lose the job id: a fully received upload is always queued.
                threading.Thread(target=submit_job, daemon=True).start()
                return self._poll_job(job_id_future.result(), on_progress) if wait else self.get(job_id_future.result())
            except KeyboardInterrupt:
                abort_event.set()
                on_progress("cancelling", 0)
                if not job_id_future.cancel():
                    with suppress(ServiceError, _UploadAbortedError):
                        self.cancel(job_id_future.result())
                raise

    def run_training(self, data: Dataset | CorpusInfo, options: Mapping[str, Any], *, wait: bool = True) -> Job:
        options = dict(options)
        codebook = options.pop("codebook", None)  # In the body, since a URL is short and proxies log it.
        body = None if codebook is None else {"codebook": to_codebook_json(self._connection, codebook)}
        if isinstance(data, CorpusInfo):
            return self.run(build_path("corpora", data.id, "models"), options, body=body, wait=wait)
        return self.run("/corpora", options, data=data, body=body, wait=wait)

    def wait(self, job_id: str) -> Job:
        with track_progress(self.show_progress) as on_progress:
            return self._poll_job(job_id, on_progress)

    def _poll_job(self, job_id: str, on_progress: ProgressCallback) -> Job:
        started_at = responded_at = time.monotonic()
        while True:
            try:
                job = self.get(job_id)
            except ServiceError as error:
                if not is_transient(error) or time.monotonic() - responded_at > MAX_OUTAGE_SECONDS:
                    raise ServiceError(error.code, error.detail, error.status, job_id) from None
            else:
                responded_at = time.monotonic()
                if job.ended:
                    break
                on_progress(job.stage, job.progress)
            time.sleep(min(0.02 + (time.monotonic() - started_at) / 50, 1))  # Adds at most 2% to a long job's duration.
        if job.error:
            raise ServiceError(job.error.code, job.error.detail, job_id=job.id)
        if job.status == "cancelled":
            raise ServiceError("cancelled", f"Job {job.id} was cancelled.", job_id=job.id)
        on_progress(job.stage, 1)
        return job
