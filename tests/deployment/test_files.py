import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.deployment_files import ROOT, read_dockerfile_instructions, resolve_compose_config
from tests.support.servers import find_executable

COPY_INSTRUCTIONS = [line.split() for line in read_dockerfile_instructions("COPY") if not line.startswith("--from")]


@pytest.mark.production
def test_dockerfile_passes_hadolint():
    lint = subprocess.run([find_executable("hadolint"), "Dockerfile"], cwd=ROOT, capture_output=True, text=True)
    assert (lint.returncode, lint.stdout) == (0, "")


def test_copied_paths_exist_and_match_dockerignore():
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    sources = {source for *sources, _ in COPY_INSTRUCTIONS for source in sources}
    assert all((ROOT / source).exists() and not (ROOT / source).is_symlink() for source in sources)
    assert (rules[0], set(rules[1:-1]), rules[-1]) == ("*", {f"!{source}" for source in sources}, "**/__pycache__")


@pytest.mark.production  # pip fetches the build backend.
def test_copied_paths_build_wheel_with_every_module(tmp_path):
    for *sources, target in COPY_INSTRUCTIONS:
        (tmp_path / target).mkdir(parents=True, exist_ok=True)
        for source in sources:
            if (ROOT / source).is_dir():
                shutil.copytree(ROOT / source, tmp_path / target, dirs_exist_ok=True)
            else:
                shutil.copy(ROOT / source, tmp_path / target)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "."], cwd=tmp_path, check=True)
    modules = {
        f"topicd/{entry.name}" if entry.is_file() else f"topicd/{entry.name}/{module.relative_to(entry)}"
        for entry in (ROOT / "src/topicd").iterdir()
        for module in ([entry] if entry.is_file() else entry.rglob("*.py"))
    }
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert modules <= set(wheel.namelist())


@pytest.mark.production
@pytest.mark.parametrize("overrides", [[], ["docker-compose.gpu.yml"]])
def test_only_api_publishes_port_and_only_override_reserves_gpus(tmp_path, overrides):
    services = resolve_compose_config(tmp_path, *overrides)["services"]
    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert published == [("api", "127.0.0.1")]
    assert [name for name, service in services.items() if "deploy" in service] == ["worker"] * len(overrides)
    assert not any({"container_name", "hostname"} & service.keys() for service in services.values())  # for --scale
    if overrides:
        assert services["worker"]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
        assert services["worker"]["build"]["args"].keys() == {
            line.split("=")[0] for line in read_dockerfile_instructions("ARG")
        }


@pytest.mark.production
def test_container_user_is_not_root_and_owns_its_volumes(tmp_path):
    [user] = read_dockerfile_instructions("USER", last_stage=True)
    setup = read_dockerfile_instructions("RUN", last_stage=True)[0]
    assert int(user) > 0 and f"--uid {user} " in setup
    owned_paths = set(setup.split("--owner topicd")[1].split())
    for service in resolve_compose_config(tmp_path)["services"].values():
        assert "user" not in service
        assert {mount["type"] for mount in service["volumes"]} == {"volume"}
        if "build" in service:
            assert {mount["target"] for mount in service["volumes"]} <= owned_paths
