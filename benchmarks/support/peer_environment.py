"""Creates .venv-bench, the environment of the peers that topicd does not depend on, and calls functions in it."""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

from uv import find_uv_bin

ROOT_DIRECTORY = Path(__file__).resolve().parents[2]
ENVIRONMENT_DIRECTORY = ROOT_DIRECTORY / ".venv-bench"
PYTHON_VERSION = "3.13"


@cache
def install_peers() -> Path:
    """Synchronize the environment with requirements.txt, and return the path of its interpreter."""
    uv, interpreter = [find_uv_bin(), "--quiet"], ENVIRONMENT_DIRECTORY / "bin/python"
    if not interpreter.exists():
        python = os.environ.get("TOPICD_BENCHMARK_PYTHON", PYTHON_VERSION)
        # With the preference `system`, uv downloads an interpreter only if the machine has none of this version.
        options = ["--clear", "--no-project", "--python-preference", "system", "--python", python]
        if subprocess.run([*uv, "venv", *options, ENVIRONMENT_DIRECTORY]).returncode:
            raise SystemExit(
                f"uv could not create {ENVIRONMENT_DIRECTORY} with Python {python!r}. "
                f"Set TOPICD_BENCHMARK_PYTHON to the path of a Python {PYTHON_VERSION} interpreter."
            )
    requirements = ROOT_DIRECTORY / "benchmarks/requirements.txt"
    if subprocess.run([*uv, "pip", "sync", "--python", interpreter, "--only-binary", ":all:", requirements]).returncode:
        raise SystemExit(
            f"uv could not install {requirements}. If {interpreter} is not Python {PYTHON_VERSION}, "
            f"delete {ENVIRONMENT_DIRECTORY} and retry."
        )
    return interpreter


def call_peer(function_name: str, **arguments: Any) -> Any:
    """Call `benchmarks.isolated.<function_name>` in a new process. Paths in `arguments` must be absolute."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "arguments.json").write_text(json.dumps(arguments))
        command = [install_peers(), "-m", "benchmarks.isolated", function_name, directory]
        subprocess.run(command, cwd=ROOT_DIRECTORY, check=True)
        return json.loads(Path(directory, "result.json").read_text())


if __name__ == "__main__":
    install_peers()
