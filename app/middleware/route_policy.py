"""What a route declares to the middleware, which runs before routing and before the body is read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute

_FRAMEWORK_PUBLIC_PATHS = {"/docs", "/openapi.json", "/static-offline-docs"}


class Access(Enum):
    PUBLIC = auto()
    READ_KEY = auto()
    FULL_KEY = auto()


@dataclass(frozen=True)
class RoutePolicy:
    """A decorator for endpoints. The defaults apply to undeclared routes and unknown paths."""

    access: Access = Access.FULL_KEY
    full_key_parameters: frozenset[str] = frozenset()
    """Query parameters that require a full key, whatever `access` is."""
    accepts_upload: bool = False
    """The body is streamed to disk instead of read into memory, so the upload limit applies."""

    def __call__[EndpointT: Callable[..., object]](self, endpoint: EndpointT) -> EndpointT:
        vars(endpoint)["route_policy"] = self
        return endpoint


public = RoutePolicy(Access.PUBLIC)
requires_read_key = RoutePolicy(Access.READ_KEY)
requires_full_key = RoutePolicy(Access.FULL_KEY)


class PolicyTable:
    def __init__(self, routes: Iterable[BaseRoute]) -> None:
        self._by_method: dict[str, list[tuple[re.Pattern[str], RoutePolicy]]] = defaultdict(list)
        for route in iter_route_contexts(list(routes)):
            default = public if route.path in _FRAMEWORK_PUBLIC_PATHS else requires_full_key
            for method in route.methods or ["GET"]:
                self._by_method[method].append((route.path_regex, getattr(route.endpoint, "route_policy", default)))

    def get_policy(self, method: str, path: str) -> RoutePolicy:
        """Return the policy of the first matching route, which is the route that the router selects."""
        for pattern, policy in self._by_method.get("GET" if method == "HEAD" else method, ()):
            if pattern.match(path):
                return policy
        return requires_full_key
