"""The compose file's services as plain processes. Only host names, ports and volume paths are changed."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import httpx2
from huggingface_hub.constants import HF_HOME

from tests.support.deployment_files import read_dockerfile_instructions, resolve_compose_config
from tests.support.forked_process import ForkedPopen
from tests.support.servers import Postgres, find_free_port
from tests.support.service import TOPICD_EXECUTABLE, Service, build_environment, select_topicd_command, wait_until


class ComposeStack(Service):
    def __init__(self, directory):
        directory.mkdir()
        self.directory = directory
        self.services = resolve_compose_config(directory)["services"]
        self.processes = {}
        self._postgres = Postgres()
        self._ports = {"5432": self._postgres.port, "6379": find_free_port(), "8000": find_free_port()}

    def start(self):
        # Replaces the Postgres image's entry point.
        self._postgres.start()
        postgres_environment = self.services["postgres"]["environment"]
        self._postgres.execute(
            f"CREATE DATABASE {postgres_environment['POSTGRES_DB']} OWNER {postgres_environment['POSTGRES_USER']}"
        )
        [published] = self.services["api"]["ports"]
        url = self._localize("api", f"http://{published['host_ip']}:{published['target']}")
        self.http = httpx2.Client(base_url=url, timeout=180, trust_env=False)

    def kill(self):
        for process in self.processes.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._postgres.__exit__()
        self.http.close()

    @property
    def process(self):
        """The process that must stay alive during `wait_for_log`."""
        return self.processes["worker"]

    @property
    def log(self):
        return "".join(path.read_text() for path in self.directory.glob("*.log"))

    def get_volume_path(self, name):
        # Docker fills this volume from the image. The Hugging Face cache replaces it here.
        path = Path(HF_HOME) if name == "encoders" else self.directory / "volumes" / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def _localize(self, service, text):
        text = re.sub(rf"\b({'|'.join(self.services)})(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(rf"\b({'|'.join(self._ports)})\b", lambda port: str(self._ports[port[0]]), text)
        for mount in self.services[service].get("volumes", []):
            if text == mount["target"] or text.startswith(mount["target"] + "/"):
                return f"{self.get_volume_path(mount['source'])}{text.removeprefix(mount['target'])}"
        return text

    def _build_service_environment(self, service):
        variables = {"PGHOST": "127.0.0.1", "PGPORT": "5432"} if service == "postgres" else {}
        if "build" in self.services[service]:
            variables |= dict(
                pair.split("=")
                for line in read_dockerfile_instructions("ENV", last_stage=True)
                for pair in line.split()
            )
        variables |= self.services[service].get("environment", {})
        mapped = {name: self._localize(service, value) for name, value in variables.items()}
        return build_environment(
            self.directory, **mapped | {"PATH": f"{Path(TOPICD_EXECUTABLE).parent}:{os.environ['PATH']}"}
        )

    def _spawn(self, service, command, **streams):
        command = [self._localize(service, argument) for argument in command]
        if command[0] == "redis-server":
            command += ["--bind", "127.0.0.1"]
        elif command[0] == "topicd":
            command[:1] = select_topicd_command()
        env = self._build_service_environment(service)
        return ForkedPopen(command, cwd=self.directory, env=env, start_new_session=True, **streams)

    def is_healthy(self, service):
        kind, *command = self.services[service]["healthcheck"]["test"]
        assert kind == "CMD"
        return self._spawn(service, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait() == 0

    def _start_service(self, service):
        if service == "postgres" or service in self.processes:
            return
        for dependency_name, dependency in self.services[service].get("depends_on", {}).items():
            self._start_service(dependency_name)
            assert dependency["condition"] == self._wait_for_service(dependency_name)
        with (self.directory / f"{service}.log").open("a") as log:
            self.processes[service] = self._spawn(service, self.services[service]["command"], stdout=log, stderr=log)

    def _wait_for_service(self, service):
        process = self.processes.get(service, self._postgres.process)
        if "healthcheck" not in self.services[service]:
            assert process.wait() == 0
            return "service_completed_successfully"
        wait_until(lambda: process.poll() is not None or self.is_healthy(service))
        assert process.poll() is None
        return "service_healthy"

    def run_script(self, script):
        """Emulate each `docker compose` line of `script`, and return the standard output of the last."""
        for line in script.splitlines():
            output = self._run_compose_command(*shlex.split(line.removeprefix("docker compose "), comments=True))
        return output

    def _run_compose_command(self, subcommand, *arguments):
        while arguments and arguments[0] in ("-T", "--rm", "--no-deps", "--detach", "--wait"):
            arguments = arguments[1:]
        match subcommand, arguments:
            case "up", _:
                for step in (self._start_service, self._wait_for_service):
                    for service in arguments or self.services:
                        step(service)
            case "stop", _:
                for service in self.processes.keys() & arguments:
                    self.processes[service].terminate()
                    assert self.processes[service].wait() == 0
                    del self.processes[service]
            case "exec" | "run", [service, *command, ">", name]:
                (self.directory / name).write_bytes(self._run_in_service(service, command))
            case "exec" | "run", [service, *command, "<", name]:
                self._run_in_service(service, command, (self.directory / name).read_bytes())
            case "exec" | "run", [service, *command]:
                return self._run_in_service(service, command).decode()
            case _:
                raise NotImplementedError(subcommand)
        return ""

    def _run_in_service(self, service, command, stdin=b""):
        process = self._spawn(service, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        output, _ = process.communicate(stdin)
        assert process.returncode == 0, command
        return output

    def authenticate(self):
        """Authenticate with the API key, fetched by the command that the setup service prints, and return the key."""
        key = self.run_script(re.search(r"docker compose .*", (self.directory / "setup.log").read_text())[0]).strip()
        self.http.headers["Authorization"] = f"Bearer {key}"
        return key
