import gc
import os
import sys

import pytest

from tests.support.chat_mock import ChatMock
from tests.support.servers import Servers
from tests.support.service import Process, Service
from tests.support.synthetic import create_synthetic_corpus


def pytest_addoption(parser):
    parser.addoption("--production", action="store_true", help="also run the tests that need servers or browsers")
    parser.addoption("--gpu", action="store_true", help="also run the tests that need a CUDA GPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, and runs only with --gpu")
    config.addinivalue_line("markers", "embedded_only: does not depend on the database or the store, so it runs once")
    # On macOS, system libraries are not fork-safe.
    Process.use_fork_server = sys.platform == "linux" and "TOPICD_UNDER_TEST" not in os.environ


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Exclude the imported modules from garbage collection, which would traverse all of torch on each full pass."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_unconfigure():
    gc.unfreeze()  # Otherwise triton reports frozen objects as leaks.


def is_redundant(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return item.get_closest_marker("embedded_only") and parameters.get("create_deployment") == "production"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    deselected = []
    items[:] = [item for item in items if not is_redundant(item)]
    for item in items:
        if {"servers", "browser"} & {*item.fixturenames}:
            item.add_marker("production")
        if any(item.get_closest_marker(name) and not config.getoption(name) for name in ("production", "gpu")):
            deselected.append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = [item for item in items if item not in deselected]


@pytest.fixture(scope="session")
def corpus():
    return create_synthetic_corpus()


@pytest.fixture(scope="session")
def servers():
    with Servers() as servers:
        yield servers


@pytest.fixture(scope="session", params=["embedded", pytest.param("production", marks=pytest.mark.production)])
def create_deployment(request):
    """Return a function that creates a deployment's environment variables. Parametrized: embedded and production."""
    return request.getfixturevalue("servers").create_environment if request.param == "production" else dict


@pytest.fixture(scope="session")
def chat_server():
    with ChatMock() as server:
        yield server


@pytest.fixture
def chat_mock(chat_server):
    """The language model of the shared service, with no request recorded."""
    chat_server.reset()
    return chat_server


@pytest.fixture(scope="session")
def service(tmp_path_factory, create_deployment, chat_server):
    with Service(tmp_path_factory.mktemp("service"), **create_deployment(), **chat_server.environment) as service:
        yield service


@pytest.fixture(scope="session")
def model_id(service, corpus):
    """A model on the shared service. Tests must not modify it."""
    return service.train(corpus.texts, topics=5, name="shared")["model_id"]
