"""The FastAPI application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from topicd.app import errors
from topicd.app.dependencies import Services
from topicd.app.explorer import routes as explorer
from topicd.app.middleware.access_log import AccessLogMiddleware
from topicd.app.middleware.auth import ApiKeyAuthorizer, AuthMiddleware, LocalOriginAuthorizer
from topicd.app.middleware.body_size import BodySizeMiddleware
from topicd.app.middleware.proxy_prefix import ProxyPrefixMiddleware
from topicd.app.middleware.route_policy import Access, PolicyTable
from topicd.app.routes import (
    aliases,
    codebooks,
    corpora,
    corrections,
    document_map,
    documents,
    erasure,
    exports,
    health,
    inference,
    insights,
    jobs,
    labelings,
    models,
    topics,
)
from topicd.core.services.reconciler import run_reconciler

DESCRIPTION = """
Upload a **corpus**; a **job** trains a **model** on it; the model has **topics** numbered from 0.
Topic `i` is position `i` of θ, a document's mixture of topics.

Start with `POST /corpora`, follow `GET /jobs/{id}`, then read `GET /topics` and call `/documents/infer`.
"""


def create_app(services: Services) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=run_reconciler, args=(stop, services.resources, services.celery), daemon=True).start()
        yield
        stop.set()

    app = FastAPIOffline(
        title="topicd",
        version=version("topicd"),
        description=DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        responses=errors.OPENAPI_RESPONSES,
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI's spans and logs would contain query strings and invalid input, which are users' text.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.services = services
    # Routes are matched in order, and inference is the most frequent call. An erasure's path matches a correction's.
    # `/topics/drivers` matches `/topics/{topic_id}`.
    modules = inference, corpora, corrections, erasure, jobs, models, labelings, aliases, insights, topics, documents
    for module in (*modules, exports, document_map, codebooks, health, explorer):
        app.include_router(module.router)
    errors.install_error_handlers(app)
    settings, policies = services.resources.settings, PolicyTable(app.routes)
    if settings.has_keys:
        _add_security_scheme(app, policies)
    # A web page cannot send a key that it does not have, so with keys any host name is safe.
    authorizer = ApiKeyAuthorizer(settings, policies) if settings.has_keys else LocalOriginAuthorizer(settings)
    app.add_middleware(ProxyPrefixMiddleware)  # Innermost, so that policies are matched without the prefix.
    app.add_middleware(BodySizeMiddleware, settings=settings, policies=policies)
    app.add_middleware(AuthMiddleware, authorizer=authorizer)
    app.add_middleware(AccessLogMiddleware, metrics=services.metrics)
    return app


def _add_security_scheme(app: FastAPI, policies: PolicyTable) -> None:
    """Add the Authorize button to /docs. FastAPI's security dependencies run too late: after the body is read."""
    spec = app.openapi()
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{"key": []}]
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            if policies.get_policy(method.upper(), path).access is Access.PUBLIC:
                operation["security"] = []
