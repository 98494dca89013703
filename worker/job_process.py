"""The job process's entry point. It reads specs from stdin, reports on stdout, and exits when stdin closes."""

import gc
import os
import queue
import signal
import sys
import threading

from topicd.core.logging_config import configure_logging
from topicd.core.settings import Settings

NICENESS = 10  # Gives CPU priority to an API process on the same host.


def _read_stdin(lines: queue.SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        lines.put(line)
    os._exit(0)


def main() -> None:
    # The whole process group receives these. The supervisor handles them, so that they do not count as a crash.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.nice(NICENESS)  # First, since on Linux only threads that start later inherit it.
    report_stream = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # Library output must not mix with the reports.
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_stdin, args=(lines,), daemon=True).start()
    settings = Settings()
    configure_logging(settings)

    gc.disable()  # Collections would take a quarter of the import time. `run_jobs` enables them again.
    from topicd.worker.runner import run_jobs  # Imports torch, which takes seconds, so stdin is monitored first.

    run_jobs(settings, iter(lines.get, None), report_stream)


if __name__ == "__main__":
    main()
