"""The client of `fork_server`: a `subprocess.Popen` whose process starts with topicd already imported."""

import atexit
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from pathlib import Path
from subprocess import Popen

MODULE_COMMAND = [sys.executable, "-P", "-m"]
MAX_REQUEST_BYTES = 2**18
_MAX_REPLY_BYTES = 16
_INITIAL_ENVIRONMENT = dict(os.environ)


def start_fork_server():
    """Start the server if it is not running. It exits with this process. Connections wait until it is ready."""
    if ForkedPopen.server_address:
        return
    from topicd.worker.process_handle import PROCESS_ENVIRONMENT

    # Libraries read these as they load. The last stops `torch.cuda.is_available` from initializing CUDA before a fork.
    variables = PROCESS_ENVIRONMENT | {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    directory = tempfile.mkdtemp(dir="/tmp")  # A Unix socket's path is limited to about 100 bytes.
    atexit.register(shutil.rmtree, directory)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"{directory}/socket")
        listener.listen()
        server = Popen(
            [sys.executable, "-m", "tests.support.fork_server", str(listener.fileno())],
            cwd=Path(__file__).parents[2],
            env=variables | _INITIAL_ENVIRONMENT,
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        atexit.register(server.communicate)
        ForkedPopen.server_address = listener.getsockname()


class ForkedPopen(Popen):
    """Forks a command that starts with MODULE_COMMAND, and executes any other.

    A forked process is not the caller's child, and `start_new_session` gives it only a new process group.
    """

    server_address = None

    def __new__(cls, args, *arguments, **options):
        is_module = isinstance(args, list) and args[: len(MODULE_COMMAND)] == MODULE_COMMAND
        return super().__new__(cls) if is_module else Popen(args, *arguments, **options)

    def __init__(self, args, *, cwd=".", env=os.environ, start_new_session=False, stdin=None, stdout=None, stderr=None):
        self._request = {
            "arguments": args[len(MODULE_COMMAND) :],
            "directory": str(Path(cwd).absolute()),
            "environment": dict(env),
            "process_group": 0 if start_new_session else os.getpgrp(),
        }
        self._status_lock = threading.Lock()
        super().__init__(args, stdin=stdin, stdout=stdout, stderr=stderr)

    def _execute_child(self, *arguments):
        pipe_ends = arguments[10:16]  # The read and write ends of stdin, stdout and stderr; -1 if inherited.
        child_ends = (pipe_ends[0], pipe_ends[3], pipe_ends[5])
        descriptors = [standard if end == -1 else end for standard, end in enumerate(child_ends)]
        self._connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        # Not on exit, when another thread may still be in `wait`.
        weakref.finalize(self, self._connection.close).atexit = False
        self._connection.connect(self.server_address)
        socket.send_fds(self._connection, [json.dumps(self._request).encode()], descriptors)
        self.pid = int(self._connection.recv(_MAX_REPLY_BYTES))
        self._close_pipe_fds(*pipe_ends)

    def poll(self):
        with self._status_lock:
            if self.returncode is None and select.select([self._connection], [], [], 0)[0]:
                self.returncode = int(self._connection.recv(_MAX_REPLY_BYTES))
        return self.returncode

    def wait(self, timeout=None):
        if not select.select([self._connection], [], [], timeout)[0]:  # It stays readable after the status: EOF.
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()


if __name__ == "__main__":  # For shell scripts. The arguments are the server's address and a command.
    ForkedPopen.server_address = sys.argv[1]
    sys.exit(ForkedPopen(sys.argv[2:], start_new_session=True).wait())
