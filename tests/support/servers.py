"""Real Postgres, Redis, S3 and nginx servers on loopback, which tests can stop and kill. They must be on PATH."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx2
import psutil
import psycopg
import redis

from tests.support.service import wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_executable(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH. .ci/servers installs it."
    return path


class Server:
    """A server whose port and directory persist across restarts. Exiting `with` stops it and deletes the directory."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = find_free_port()
        # Not under pytest's temporary directory, which another user cannot access.
        self.directory = Path(tempfile.mkdtemp(prefix=f"topicd-{type(self).__name__.lower()}-"))
        self.user_options = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)

    def start(self):
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                self.build_command(), cwd=self.directory, stdout=log, stderr=log, **self.user_options
            )

        def is_ready():
            assert self.process.poll() is None, (self.directory / "log").read_text()
            with contextlib.suppress(psycopg.OperationalError, redis.RedisError, httpx2.TransportError):
                return self.ping()

        wait_until(is_ready)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def kill(self):
        parent = psutil.Process(self.process.pid)
        for process in (parent, *parent.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGINT  # Postgres's fast shutdown. SIGTERM waits for every client to disconnect.

    def __init__(self):
        super().__init__()
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.directory, nobody.pw_uid, nobody.pw_gid)
            self.user_options = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["--username=topicd", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        command = [find_executable("initdb"), *options, "data"]
        subprocess.run(command, cwd=self.directory, check=True, stdout=subprocess.DEVNULL, **self.user_options)
        self._deployment_ids = itertools.count()

    def build_command(self):
        return [find_executable("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def get_url(self, database="postgres"):
        return f"postgresql://topicd@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(statement)

    def ping(self):
        self.execute("SELECT 1")
        return True

    def create_environment(self):
        name = f"topicd_{next(self._deployment_ids)}"
        self.execute(f"CREATE DATABASE {name}")
        return {"TOPICD_DATABASE_URL": self.get_url(name)}


class Redis(Server):
    """Persistence is off, so it restarts empty."""

    def __init__(self):
        super().__init__()
        self._deployment_ids = itertools.count()

    def build_command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--databases", "1024"]
        return [find_executable("redis-server"), *options]

    def ping(self):
        with redis.Redis.from_url(f"redis://127.0.0.1:{self.port}") as client:
            return client.ping()

    def create_environment(self):
        return {"TOPICD_BROKER_URL": f"redis://127.0.0.1:{self.port}/{next(self._deployment_ids)}"}


class S3(Server):
    """moto, with one bucket. It keeps objects in memory, so it restarts empty."""

    def __init__(self):
        super().__init__()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self._deployment_ids = itertools.count()

    def build_command(self):
        return [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self.port)]

    def ping(self):
        return httpx2.put(f"{self.endpoint}/topicd", trust_env=False, timeout=60).is_success

    def create_environment(self):
        return {
            "TOPICD_STORAGE_URL": f"s3://topicd/{next(self._deployment_ids)}",
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
        }


class Servers:
    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.postgres, self.redis, self.s3 = (stack.enter_context(cls()) for cls in (Postgres, Redis, S3))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def create_environment(self):
        """Return the environment variables of a new deployment: an empty database, Redis database and S3 prefix."""
        return self.postgres.create_environment() | self.redis.create_environment() | self.s3.create_environment()


class TlsServer(Server):
    """Its certificate is valid for 127.0.0.1 only, and is signed by a private CA, whose certificate is `ca_file`."""

    def __init__(self):
        super().__init__()
        self.ca_file = self.directory / "ca.pem"
        self._create_certificate("ca", "-addext", "keyUsage=critical,keyCertSign")
        extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        self._create_certificate("server", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)

    def _create_certificate(self, name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", f"{name}.key"]
        command = [
            find_executable("openssl"),
            "req",
            "-x509",
            *key,
            "-subj",
            f"/CN={name}",
            "-out",
            f"{name}.pem",
            *options,
        ]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)


class TlsRedis(TlsServer):
    def build_command(self):
        listener = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
        certificate = ["--tls-cert-file", "server.pem", "--tls-key-file", "server.key"]
        return [find_executable("redis-server"), *listener, *certificate, "--save", ""]

    def ping(self):
        with redis.Redis("127.0.0.1", self.port, ssl=True, ssl_ca_certs=str(self.ca_file)) as client:
            return client.ping()


class Nginx(TlsServer):
    """Terminates TLS. `locations` is the rest of its `server` block."""

    def __init__(self, locations):
        super().__init__()
        self.origin = f"https://127.0.0.1:{self.port}"
        self.ssl_context = ssl.create_default_context(cafile=self.ca_file)
        modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.directory / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
            http {{
                access_log off; {" ".join(f"{module}_temp_path {module};" for module in modules)}
                server {{
                    listen 127.0.0.1:{self.port} ssl; ssl_certificate server.pem; ssl_certificate_key server.key;
                    {locations}
                }}
            }}""")

    def build_command(self):
        return [find_executable("nginx"), "-p", str(self.directory), "-c", "nginx.conf"]

    def ping(self):
        return httpx2.head(self.origin, verify=self.ssl_context, trust_env=False)


class LanguageModelServer(Server):
    """`transformers serve`, with a small instruction-tuned model."""

    model = "HuggingFaceTB/SmolLM2-135M-Instruct"

    def build_command(self):
        options = ["--host", "127.0.0.1", "--port", str(self.port), "--device", "cpu", "--dtype", "float32"]
        return [find_executable("transformers"), "serve", self.model, *options]

    def ping(self):
        with socket.socket() as probe:  # It listens once the model is loaded.
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
