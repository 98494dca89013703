import os

import pytest

from tests.support.servers import find_free_port
from topicd.core.settings import Settings
from topicd.core.storage.artifacts import ArtifactStore
from topicd.models.errors import UnavailableError


@pytest.fixture
def local_store(tmp_path):
    return ArtifactStore(Settings(storage_url=tmp_path.as_uri()))


def get_error_code(function, *arguments):
    with pytest.raises(UnavailableError) as raised:
        function(*arguments)
    return raised.value.code


def test_multipart_file_is_stored_read_and_deleted(resources):
    artifacts, content = resources.artifacts, os.urandom(11 * 2**20)
    artifacts.check_available()
    artifacts.write("models/a-10/file", b"x")
    with artifacts.open_writer("models/a-1/file") as file:
        file.write(content)
    with artifacts.open_local_copy("models/a-1/file") as copy:
        copy.seek(0)
        assert copy.read() == content
    artifacts.try_delete("models/a-1")
    assert list(artifacts.list_prefixes("models")) == ["models/a-10"]
    assert get_error_code(artifacts.read, "models/a-1/file") == "file_missing"


def test_partial_file_of_killed_writer_is_listed_and_deleted(local_store, tmp_path):
    (tmp_path / "models/a-1").mkdir(parents=True)
    (tmp_path / "models/a-1/weights.safetensors#1").write_bytes(b"x")
    assert list(local_store.list_prefixes("models")) == ["models/a-1"]
    local_store.try_delete("models/a-1")
    assert not list((tmp_path / "models").iterdir())


def test_unwritable_directory_raises_storage_unavailable(local_store, tmp_path):
    (tmp_path / "models").touch()
    assert get_error_code(local_store.write, "models/a-1/file", b"x") == "storage_unavailable"


def test_unreachable_bucket_raises_storage_unavailable(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    bucket = ArtifactStore(Settings(storage_url="s3://topicd"), retry_seconds=0)
    codes = {
        get_error_code(bucket.check_available),
        get_error_code(bucket.read, "a"),
        get_error_code(bucket.write, "a", b"x"),
    }
    assert codes == {"storage_unavailable"}
