import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, TCPServer

import pytest
from kombu.exceptions import OperationalError

from rebooking.config.celery import configured
from tests import services
from tests.rebooking.integrations.webhooks.test_transport import self_signed


def test_redis_over_tls_is_told_its_password_only_once_it_is_trusted(
    settings, tmp_path, monkeypatch
):
    (tls, file), heard = self_signed(tmp_path), []

    class HangsUp(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), tls.wrap_socket(self.request, server_side=True) as line:
                heard.append(line.recv(1_024))

    def is_told(host, query=""):
        heard.clear()
        settings.REDIS_URL = f"rediss://:made-up@{host}:{server.server_address[1]}/0{query}"
        with configured("tls").connection_for_write() as broker, pytest.raises(OperationalError):
            broker.ensure_connection(max_retries=0)
        return b"made-up" in b"".join(heard)

    with TCPServer(("127.0.0.1", 0), HangsUp) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert not is_told("localhost")
            assert is_told("localhost", f"?ssl_ca_certs={file}")
            monkeypatch.setenv("SSL_CERT_FILE", str(file))
            assert (is_told("localhost"), is_told("127.0.0.1")) == (True, False)
        finally:
            server.shutdown()


@pytest.mark.slow
def test_a_worker_that_is_at_its_limit_when_redis_stops_can_take_more_tasks(settings):
    with services.redis() as settings.REDIS_URL:
        broker = configured("a worker").connection_for_read()
        queue = broker.SimpleQueue("desk")
        queue.consumer.qos(prefetch_count=1)
        queue.put("a task")
        taken = queue.get(timeout=5)
    assert not queue.channel.qos.can_consume()
    with suppress(*broker.connection_errors):  # As Celery does.
        taken.ack()
    assert queue.channel.qos.can_consume()
    broker.collect()
