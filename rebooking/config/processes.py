"""The desk's web server, workers and scheduler, to run apart or as threads of one process."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.server import create_server

from agent.language import loading
from agent.runtime import engines
from rebooking.config import workers
from rebooking.config.celery import AGENT_QUEUE, DESK_QUEUE
from rebooking.core import database, jobs
from rebooking.core.errors import Refusal

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_MOST_CONNECTIONS, _OTHER_FILES = 4_000, 200
_MODEL_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything slow, so that a clash is reported at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise Refusal(f"Cannot listen on {host}, port {port}: {error}. Try --port.") from None


def serve_pages(listener: socket.socket, *, path: str = "/") -> None:
    """Print the address, and serve until Ctrl-C or SIGTERM."""
    proxy: dict[str, Any] = {
        "trusted_proxy": settings.DESK_PROXY,
        "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto",
    }
    server = create_server(
        get_wsgi_application(),
        sockets=[listener],
        threads=8,
        connection_limit=_room_for_connections(),
        # Each turn of its loop visits every open connection, so idle ones are closed soon.
        channel_timeout=15,
        cleanup_interval=3,
        asyncore_use_poll=True,
        max_request_body_size=48 * 1024 * 1024,
        **(proxy if settings.DESK_PROXY else {}),
    )
    # Each query gives up the GIL, and by default would wait 5 ms behind a busy page to get it back.
    sys.setswitchinterval(0.0005)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(f"{_address(listener)}{path}", flush=True)
    server.run()


def serve_everything(listener: socket.socket, *, path: str = "/") -> NoReturn:
    with database.sole_use() if database.is_embedded() else nullcontext():
        settings.DESK_LINKS_TO = _address(listener)  # For e-mail, before a worker can send any.
        if database.is_embedded():
            jobs.release_all_leases()
        prepare_assistant()
        for queue in (AGENT_QUEUE, DESK_QUEUE):
            _keep_running(f"{queue} worker", workers.embedded_worker(queue).start)
        _keep_running("scheduler", workers.embedded_scheduler().start)
        with suppress(SystemExit, KeyboardInterrupt):  # A second signal, as make passes one on.
            serve_pages(listener, path=path)
        os._exit(0)  # Work is rows that the next start picks up, so nothing needs waiting for.


def prepare_assistant() -> None:
    check_model()
    try:
        loading.fetch()
    except loading.Unavailable as cause:
        print(f"{cause}\nUntil then, every message goes to people.", file=sys.stderr)
    threading.Thread(target=engines.warm_up, daemon=True).start()


def require_redis() -> None:
    if not settings.REDIS_URL or database.is_embedded():
        raise Refusal("Separate processes need DATABASE_URL and REDIS_URL. Otherwise use `serve`.")


def check_model() -> None:
    key = _MODEL_KEYS.get(settings.DESK_MODEL.partition(":")[0])
    if key and not os.environ.get(key, "").strip():
        raise Refusal(
            f"DESK_MODEL is {settings.DESK_MODEL}, so set {key}. "
            "For a server that asks for no key, any word will do."
        )
    engines.check_setting()


def _room_for_connections() -> int:
    """Each needs a file descriptor, and a process often starts with a limit of 1,024 or 256."""
    if sys.platform == "win32":
        return 500  # Its select() takes no more than 512.
    import resource

    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_CONNECTIONS + _OTHER_FILES
    wanted = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, wanted), most))
    return wanted - _OTHER_FILES


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    own = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    return str(settings.DESK_URL or own)


def _keep_running(name: str, run: Callable[[], None]) -> None:
    """Pages with nothing behind them would strand people, so if a thread ends the process does."""

    def run_or_die() -> None:
        try:
            run()
        except Exception:
            logger.exception("A thread broke.")
        print(f"The {name} stopped, so the desk is stopping too.", file=sys.stderr, flush=True)
        os._exit(1)

    threading.Thread(target=run_or_die, name=name, daemon=True).start()
