import gc

from kombu.transport.sqlalchemy import Channel

from topicd.core.jobs import broker
from topicd.core.settings import Settings


def test_embedded_broker_returns_its_connection_to_pool(tmp_path, request):
    app = broker.create_celery_app(Settings(data_dir=tmp_path, broker_url=None))
    gc.disable()
    request.addfinalizer(gc.enable)
    for _ in range(3):
        broker.declare_queue(app)
    [engine] = (engine for url, (engine, _) in Channel._engines.items() if str(tmp_path) in url)
    assert engine.pool.checkedout() == 0
