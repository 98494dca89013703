"""A server that imports topicd and its libraries once, and forks a process for each `ForkedPopen`.

The imports are most of the time that a service takes to start. `multiprocessing`'s fork server cannot be shared by the
processes that it forks, and gives them no environment, streams or process group of their own.
"""

import atexit
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading
import warnings
from importlib import import_module

from tests.support.forked_process import MAX_REQUEST_BYTES, ForkedPopen

PRELOADED_MODULES = ("topicd.app.cli.main", "topicd.app.cli.server", "topicd.worker.main", "topicd.worker.runner")


def preload_encoder():
    """Load the default encoder, as each job process would, if no OpenMP thread or CUDA context results from it."""
    import torch
    from tqdm import tqdm

    from topicd.models.encoders.registry import EncoderRegistry
    from topicd.models.training.pipeline import preload_default_encoder

    if torch.get_num_threads() > 1 or torch.cuda.is_available():
        return
    tqdm.set_lock(threading.RLock())  # The default is a semaphore, which a killed process might never release.
    tqdm.monitor_interval = 0  # Otherwise tqdm starts a thread.
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # The tokenizer's thread pool does not survive a fork.
    preload_default_encoder(EncoderRegistry())


def preload_modules():
    gc.disable()
    for name in (*PRELOADED_MODULES, "topicd.models.encoders.sentence_transformer"):
        import_module(name)
    preload_encoder()
    gc.freeze()  # Otherwise a collection in a forked process copies every page of the heap.
    gc.enable()


def accept_connection(listener):
    """Fork for each connection, and return it in the child. The server exits when its stdin closes."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the children.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        # The other threads are those of jemalloc and OpenBLAS, which have fork handlers.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()
    os._exit(0)


def fork_command(connection):
    """Return the requested module and its arguments in a new process. Its parent sends the exit status and exits."""
    message, descriptors, _, _ = socket.recv_fds(connection, MAX_REQUEST_BYTES, 3)
    request = json.loads(message)
    pid = os.fork()
    for standard_descriptor, descriptor in enumerate(descriptors):
        if pid == 0:
            os.dup2(descriptor, standard_descriptor)
        os.close(descriptor)
    if pid:
        try:
            connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    os.setpgid(0, request["process_group"])
    os.chdir(request["directory"])
    os.environ.clear()
    os.environ.update(request["environment"])
    connection.send(b"%d" % os.getpid())
    return request["arguments"]


def run_module(name):
    """Run the module as `python -m` does, and return its exit status."""
    try:
        runpy.run_module(name, run_name="__main__")
    except SystemExit as error:
        if error.code is None or isinstance(error.code, int):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    return 0


def exit_without_finalization(status):
    """Exit as the interpreter does, but do not deallocate the preloaded modules, which takes seconds."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def main():
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        ForkedPopen.server_address = listener.getsockname()
        preload_modules()
        connection = accept_connection(listener)
    with connection:
        sys.argv = fork_command(connection)
    subprocess.Popen = ForkedPopen  # So that workers and job processes are forked too.
    exit_without_finalization(run_module(sys.argv[0]))


if __name__ == "__main__":
    main()
