"""The values of TOPICD_STORAGE_URL, and transfers from and to a bucket whose connection fails."""

import os
import socket
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from tests.support.servers import find_free_port
from topicd.core.settings import Settings
from topicd.core.storage.artifacts import ArtifactStore
from topicd.models.errors import InvalidInputError, UnavailableError

RETRY_SECONDS = 0.3
KEY = "models/a-1/file"


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("location", "expected_directory"),
    [("{root}/a b#%20", "a b#%20"), ("relative/files", "relative/files"), ("~/files", "home/files")],
)
def test_plain_path_selects_local_directory(tmp_path, location, expected_directory):
    ArtifactStore(Settings(storage_url=location.format(root=tmp_path))).write(KEY, b"content")
    assert (tmp_path / expected_directory / KEY).read_bytes() == b"content"


@pytest.mark.parametrize(
    "location",
    ["ftp://user:secret@127.0.0.1/a", "s3://", "s3:/bucket", "s3://[", "file://relative/a", "regular", "regular/a"],
)
def test_invalid_location_raises_invalid_setting(tmp_path, location):
    (tmp_path / "regular").touch()
    with pytest.raises(InvalidInputError, match="TOPICD_STORAGE_URL") as raised:
        ArtifactStore(Settings(storage_url=location))
    assert raised.value.code == "invalid_setting" and "secret" not in raised.value.detail


class FaultyProxy:
    """A TCP proxy. In `inject_fault`, the first stream to pass 1 MB stalls beyond RETRY_SECONDS and is then closed."""

    def __init__(self, upstream_port):
        self._upstream_port, self._pending_faults = upstream_port, threading.Semaphore(0)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.fault_count = 0
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                upstream = socket.create_connection(("127.0.0.1", self._upstream_port))
                for pair in ((client, upstream), (upstream, client)):
                    threading.Thread(target=self._forward_bytes, args=pair, daemon=True).start()

    def _forward_bytes(self, source, target):
        byte_count = 0
        with source, suppress(OSError):
            while chunk := source.recv(2**16):
                byte_count += len(chunk)
                if byte_count > 2**20 and self._pending_faults.acquire(blocking=False):
                    self.fault_count += 1
                    time.sleep(2 * RETRY_SECONDS)
                    source.shutdown(socket.SHUT_RDWR)
                    break
                target.sendall(chunk)
            target.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def inject_fault(self):
        expected_count = self.fault_count + 1
        self._pending_faults.release()
        yield
        assert self.fault_count == expected_count


@pytest.mark.parametrize("megabytes", [3, 11], ids=["single_request", "multipart"])
def test_transfer_retries_fault_after_retry_timeout(servers, monkeypatch, megabytes):
    proxy, content = FaultyProxy(servers.s3.port), os.urandom(megabytes * 2**20)
    with proxy.listener:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.listener.getsockname()[1]}")
        settings = Settings(storage_url=servers.s3.create_environment()["TOPICD_STORAGE_URL"])
        artifacts = ArtifactStore(settings, retry_seconds=RETRY_SECONDS)
        with proxy.inject_fault(), artifacts.open_writer(KEY) as file:
            file.write(content)
        with proxy.inject_fault():
            assert artifacts.read(KEY) == content
        with proxy.inject_fault(), artifacts.open_local_path(KEY) as path:
            assert path.read_bytes() == content
        with proxy.inject_fault():
            assert artifacts.open_range_reader(KEY).read() == content


def test_transfer_does_not_start_while_bucket_is_unreachable(caplog):
    artifacts = ArtifactStore(Settings(storage_url="s3://topicd"), retry_seconds=RETRY_SECONDS)
    for transfer in (lambda: artifacts.read(KEY), lambda: artifacts.write(KEY, b"content")):
        caplog.clear()
        with pytest.raises(UnavailableError) as raised:
            transfer()
        assert raised.value.code == "storage_unavailable"
        assert "HEAD" in caplog.text and "retry_timeout: 300ms" in caplog.text
