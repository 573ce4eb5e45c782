"""The desk's web server, workers and scheduler, to run apart or as threads of one process."""

import logging
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

from celery import beat
from celery.worker import WorkController
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress.server import create_server

from agent import engines, local
from rebooking.config.celery import AGENT_QUEUE, DESK_QUEUE, app
from rebooking.core import database, work
from rebooking.core.errors import Refusal

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_MODEL_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


class Scheduler(beat.Scheduler):
    """It keeps no schedule file, because deadlines are columns."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        """While Redis is down, log a line each second where Celery would log pages."""
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except beat.SchedulingError as error:
            logger.warning("%s", error)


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
        connection_limit=900,
        asyncore_use_poll=True,
        max_request_body_size=48 * 1024 * 1024,
        **(proxy if settings.DESK_PROXY else {}),
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(f"{_address(listener)}{path}", flush=True)
    server.run()


def serve_everything(listener: socket.socket, *, path: str = "/") -> NoReturn:
    with database.sole_use() if database.is_embedded() else nullcontext():
        settings.DESK_LINKS_TO = _address(listener)  # For e-mail, before a worker can send any.
        if database.is_embedded():
            work.release_all_leases()
        prepare_assistant()
        _keep_running("worker", _embedded_worker().start)
        _keep_running("scheduler", _embedded_scheduler().start)
        with suppress(SystemExit, KeyboardInterrupt):  # A second signal, as make passes one on.
            serve_pages(listener, path=path)
        os._exit(0)  # Work is rows that the next start picks up, so nothing needs waiting for.


def prepare_assistant() -> None:
    check_model()
    try:
        local.fetch()
    except local.Unavailable as cause:
        print(f"{cause}\nUntil then, every message goes to people.", file=sys.stderr)
    threading.Thread(target=engines.warm_up, daemon=True).start()


def require_redis() -> None:
    if not settings.REDIS_URL or database.is_embedded():
        raise Refusal("Separate processes need DATABASE_URL and REDIS_URL. Otherwise use `serve`.")


def require_for_stripe(*names: str) -> None:
    """Each process asks only for the secrets that it uses, so the others need not hold them."""
    missing = [name for name in names if not getattr(settings, name)]
    if missing and settings.DESK_PAYMENTS == "stripe":
        raise Refusal(f"With DESK_PAYMENTS=stripe, this process needs {' and '.join(missing)}.")


def check_model() -> None:
    key = _MODEL_KEYS.get(settings.DESK_MODEL.partition(":")[0])
    if key and not os.environ.get(key, "").strip():
        raise Refusal(
            f"DESK_MODEL is {settings.DESK_MODEL}, so set {key}. "
            "For a server that asks for no key, any word will do."
        )
    engines.check_setting()


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)  # An address that can be opened.
    own = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    return str(settings.DESK_URL or own)


def _embedded_worker() -> WorkController:
    return WorkController(
        app,
        pool_cls="threads",
        concurrency=4,
        queues=[AGENT_QUEUE, DESK_QUEUE],
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )


def _embedded_scheduler() -> beat.Service:
    # A Service ignores the app's choice, and its own writes files into the current folder.
    return beat.Service(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler)


def _keep_running(name: str, run: Callable[[], None]) -> None:
    """Pages with nothing behind them would strand people, so if a thread ends the process does."""

    def run_or_die() -> None:
        try:
            run()
        except Exception:
            traceback.print_exc()
        print(f"The {name} stopped, so the desk is stopping too.", file=sys.stderr, flush=True)
        os._exit(1)

    threading.Thread(target=run_or_die, name=name, daemon=True).start()
