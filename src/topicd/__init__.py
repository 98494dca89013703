"""topicd: a self-hosted REST service for topic modelling."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from topicd.app.client.client import Client
    from topicd.app.client.errors import ServiceError
    from topicd.app.client.model import Model
    from topicd.core.local_model import LocalModel
    from topicd.models.errors import TopicdError

__all__ = ["Client", "Model", "ServiceError", "TopicdError", "load"]

# Each is imported on first use, so that `import topicd` is fast.
_MODULES = {
    "Client": "app.client.client",
    "Model": "app.client.model",
    "ServiceError": "app.client.errors",
    "TopicdError": "models.errors",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'topicd' has no attribute {name!r}")
    return getattr(import_module(f"topicd.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def load(path: str | PathLike[str]) -> "LocalModel":  # noqa: UP037 (`inspect.signature` would raise NameError)
    """Return the model in an exported `model.zip`. It is validated like an import, with the same TOPICD_* settings."""
    from topicd.core.local_model import LocalModel

    return LocalModel(path)
