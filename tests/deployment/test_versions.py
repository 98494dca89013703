"""The files that name a version of Python or of a library agree with each other and with what is installed."""

import inspect
import re
import tomllib
from importlib.metadata import distributions

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import topicd
from tests.support.deployment_files import ROOT, read_dockerfile_instructions

PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
PINS = {
    requirement.name: requirement.specifier
    for requirement in map(Requirement, re.findall(r"^\w.*", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
}


def test_every_installed_package_is_pinned():
    installed = {canonicalize_name(package.name): package.version for package in distributions()}
    unpinned = {name for name, version in installed.items() if name not in PINS or version not in PINS[name]}
    assert unpinned == {"topicd"}


def test_project_and_image_match_python_version_file():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    supported = SpecifierSet(project["requires-python"]).filter(f"3.{minor}" for minor in range(30))
    assert list(supported) == [PYTHON_VERSION]
    assert {image.split("-")[0] for image in read_dockerfile_instructions("FROM")} == {f"python:{PYTHON_VERSION}"}


def test_documented_cuda_build_matches_pinned_torch():
    major, minor = re.findall(r"\d+", str(PINS["cuda-toolkit"]))[:2]
    for name in ("docker-compose.gpu.yml", "docs/operations.md"):
        assert set(re.findall(r"\bcu\d{3}\b", (ROOT / name).read_text())) == {f"cu{major}{minor}"}


def test_public_signatures_can_be_inspected():
    """Annotations are evaluated lazily, so a name that only the type checker imports would raise here."""
    methods = inspect.getmembers(topicd.Client, inspect.isfunction) + inspect.getmembers(
        topicd.Model, inspect.isfunction
    )
    assert all(inspect.signature(function).parameters for function in [topicd.load, *dict(methods).values()])
