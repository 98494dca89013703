"""The supervisor's handle on a job process."""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading

from topicd.models.encoders.registry import OPENMP_ENVIRONMENT
from topicd.worker.handlers.base import JobSpec
from topicd.worker.handlers.registry import serialize_spec
from topicd.worker.messages import Report, RetryableFailure

# Read by the C libraries as they load, so they cannot be set from within the process.
PROCESS_ENVIRONMENT = {
    **OPENMP_ENVIRONMENT,
    # numpy's threads spin for 2 ** this many cycles after each product, while torch's threads need their cores.
    "OPENBLAS_THREAD_TIMEOUT": "14",
    # Keeps each step's large buffers on the heap, where the next step reuses them without page faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**27),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}


class ProcessHandle:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "topicd.worker.job_process"],
            env=PROCESS_ENVIRONMENT | os.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.pid = self._process.pid
        self._reports: queue.SimpleQueue[Report] = queue.SimpleQueue()
        threading.Thread(target=self._read_reports, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send_spec(self, spec: JobSpec) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # `_read_reports` reports the exit.
            self._process.stdin.write(serialize_spec(spec))
            self._process.stdin.flush()

    def receive_report(self, timeout: float) -> Report | None:
        try:
            return self._reports.get(timeout=timeout)
        except queue.Empty:
            return None

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def _read_reports(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):  # A kill may truncate the last line.
                    self._reports.put(Report.model_validate_json(line))
        status = self._process.wait()
        if status == -signal.SIGKILL:
            cause = "The job process was killed, most likely for lack of memory. Add memory, or lower max_vocabulary."
        else:
            cause = f"The job process exited with status {status}. See the worker's log."
        self._reports.put(Report(event=RetryableFailure(cause=cause), needs_restart=True))
