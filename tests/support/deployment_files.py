"""Parsers for the Dockerfile, the compose files and the commands in docs/operations.md."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.servers import find_executable

ROOT = Path(__file__).parents[2]


def read_dockerfile_instructions(name, *, last_stage=False):
    """Return the arguments of each Dockerfile instruction called `name`."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{name} (.*)", text.split("\nFROM ")[-1] if last_stage else text, re.MULTILINE)


def resolve_compose_config(directory, *overrides):
    """Return the compose config, resolved in `directory` so that the developer's .env and variables do not apply."""
    names = ["docker-compose.yml", *overrides]
    for name in names:
        shutil.copy(ROOT / name, directory)
    command = [find_executable("docker-compose"), *(f"--file={name}" for name in names), "config", "--format=json"]
    return json.loads(subprocess.check_output(command, cwd=directory, env={"PATH": os.environ["PATH"]}))


def read_documented_commands(heading):
    """Return the first shell block under `heading` in docs/operations.md."""
    page = (ROOT / "docs/operations.md").read_text()
    return re.search(rf"^#+ {heading}\n.*?```sh\n(.*?)```", page, re.MULTILINE | re.DOTALL)[1]
