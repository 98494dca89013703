"""The Celery configuration that the API and the worker share, and the task message that notifies a worker."""

import logging
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from celery import Celery
from kombu import Connection
from kombu.transport.sqlalchemy import Channel as SqlChannel
from kombu.transport.sqlalchemy import Transport as SqlTransport
from kombu.utils.url import parse_url
from sqlalchemy import delete

from topicd.core.settings import Settings
from topicd.models.errors import InvalidInputError, UnavailableError

RUN_JOB_TASK = "topicd.run_job"
REDIS_OPTIONS = {
    "socket_connect_timeout": 2,
    "socket_timeout": 2,
    "socket_keepalive": True,
    "health_check_interval": 10,
    # Only removes a dead worker's message from Redis: leases recover jobs, and a duplicate delivery is a no-op.
    "visibility_timeout": 600,
}

log = logging.getLogger(__name__)


def create_celery_app(settings: Settings) -> Celery:
    # Celery reads these on every use and prefers them to its configuration. They belong to other applications.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    # The default is a second, and this transport rejects the option that would change it.
    SqlTransport.polling_interval = 0.1
    url = settings.broker_url or f"sqla+sqlite:///{settings.get_embedded_path('broker.db')}"
    transport = _parse_transport(url)
    app = Celery("topicd", broker=url, set_as_current=False, fixups=[])  # The default reads DJANGO_SETTINGS_MODULE.
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_default_queue="topicd",
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options=REDIS_OPTIONS if transport.startswith("redis") else {},
        # kombu's default verifies nothing. Any ssl_* parameter in the URL replaces this with redis-py's defaults,
        # which verify both.
        broker_use_ssl=transport == "rediss" and {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True},
        worker_pool="solo",
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    return app


def _parse_transport(url: str) -> str:
    with suppress(ValueError, KeyError):  # an invalid port, an unknown ssl_cert_reqs
        if transport := parse_url(url.partition(";")[0])["transport"]:  # Failover URLs follow the semicolon.
            return str(transport)
    raise InvalidInputError(
        "invalid_setting",
        "TOPICD_BROKER_URL must look like redis://host:6379/0 or rediss://host:6379/0, "
        "and its ssl_cert_reqs, if any, must be required, optional or none.",
    )


@contextmanager
def _open_connection(app: Celery) -> Iterator[Connection]:
    """Yield a dedicated connection without retries. Celery's pool would block a request while it reconnects."""
    try:
        with app.connection_for_write(transport_options={"max_retries": 0}) as connection:
            channel = connection.default_channel
            # kombu never closes this session, so its pooled connection would wait for the garbage collector.
            with channel.session if isinstance(channel, SqlChannel) else nullcontext():
                yield connection
    except Exception as error:  # Each transport raises different exception types.
        detail = f"The broker cannot be used ({type(error).__name__}). Check TOPICD_BROKER_URL."
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            detail = (
                "The broker's TLS certificate failed verification. TOPICD_BROKER_URL must use a host name that the "
                "certificate lists and, for a private CA, end with ?ssl_ca_certs=/path/to/ca.pem."
            )
        raise UnavailableError("broker_unavailable", detail) from error


def declare_queue(app: Celery) -> None:
    """Create the queue, and the embedded broker's tables. Raise UnavailableError if the broker is unreachable."""
    with _open_connection(app) as connection:
        app.amqp.queues[app.conf.task_default_queue](connection.default_channel).declare()


def publish_job(app: Celery, job_id: str) -> bool:
    try:
        with _open_connection(app) as connection:
            app.send_task(RUN_JOB_TASK, args=[job_id], connection=connection, ignore_result=True)
    except UnavailableError as error:
        log.warning("Could not publish %s. It stays queued and will be republished. %s", job_id, error.detail)
        return False
    return True


def delete_delivered_messages(app: Celery) -> None:
    """The embedded broker only marks a message as delivered, so its file would grow without bound."""
    if app.conf.broker_url.startswith("sqla"):
        with _open_connection(app) as connection:
            channel: SqlChannel = connection.default_channel
            with channel.session as session:
                session.execute(delete(channel.message_cls).where(~channel.message_cls.visible))
                session.commit()
