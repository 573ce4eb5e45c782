"""Runs the web server, the Celery workers and the scheduler, apart or in one process."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, NoReturn

from celery import beat
from celery.worker import WorkController
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import ProgrammingError, connection
from waitress.server import create_server

from agent import turns
from agent.language import loading
from agent.language.hub import EmbeddingsUnavailable
from agent.releases import startup
from rebooking.config import environment as env
from rebooking.config.celery import AGENT_QUEUE, DESK_QUEUE, app, configured
from rebooking.core import database, jobs
from rebooking.core.errors import Refusal
from rebooking.integrations.webhooks.endpoints import MAX_ENDPOINTS
from rebooking.ops import agent_role

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_MAX_CONNECTIONS, _OTHER_FILES = 4_000, 200
_MODEL_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}

THREADS = {AGENT_QUEUE: 128, DESK_QUEUE: 8}
"""Each worker's threads.

An agent worker's mostly wait for the model, which costs almost nothing.
"""
EMBEDDED_THREADS = {AGENT_QUEUE: 16, DESK_QUEUE: 4}

_SPARE_CONNECTIONS = 2
_POOL_TIMEOUT_SECONDS = 10

_INSUFFICIENT_PRIVILEGE = "42501"

_SECRETS = (
    *("DESK_TOKEN_KEY", "DESK_SECRET_KEY", "STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET"),
    *("DESK_OLD_TOKEN_KEY", "DESK_OIDC_CLIENT_SECRET", "DESK_METRICS_TOKEN"),
    *("DESK_EMAIL_URL", "DESK_CHAT_WEBHOOK", "TWILIO_AUTH_TOKEN"),
)
_REMEDY = "Name its role in DESK_AGENT_ROLE, and run `rebooking-desk migrate`."


def listen(host: str, port: int) -> socket.socket:
    """Bind the port. Call it before anything slow, so that a clash is reported at once."""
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
        connection_limit=_raise_file_limit(),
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
    """Run both workers and the scheduler as threads, and serve the pages until stopped."""
    with database.sole_use() if database.is_embedded() else nullcontext():
        settings.DESK_LINKS_TO = _address(listener)  # For e-mail, before a worker can send any.
        if database.is_embedded():
            jobs.release_all_leases()
        prepare_assistant()
        warm_up_assistant()
        for queue in (AGENT_QUEUE, DESK_QUEUE):
            _start_vital_thread(f"{queue} worker", embedded_worker(queue).start)
        _start_vital_thread("scheduler", embedded_scheduler().start)
        with suppress(SystemExit, KeyboardInterrupt):  # A second signal, as make passes one on.
            serve_pages(listener, path=path)
        os._exit(0)  # Work is rows that the next start picks up, so nothing needs waiting for.


def prepare_assistant() -> None:
    """Fetch the embedding models. The pages need them too, to see danger in messages to staff."""
    try:
        loading.fetch()
    except EmbeddingsUnavailable as cause:
        print(f"{cause}\nUntil then, every message goes to people.", file=sys.stderr)
    threading.Thread(target=loading.fetch_multilingual, daemon=True).start()


def warm_up_assistant() -> None:
    """Start loading the engines in the background.

    Call it after syncing releases, since two threads that both import Pydantic AI can fail.
    """
    threading.Thread(target=_warm_up, daemon=True).start()


def require_redis() -> None:
    """Refuse to run as a separate process without PostgreSQL and Redis."""
    if not settings.REDIS_URL or database.is_embedded():
        raise Refusal("Separate processes need DATABASE_URL and REDIS_URL. Otherwise use `serve`.")


def check_model() -> None:
    """Refuse to start if DESK_MODEL cannot work, or its API key is missing."""
    key = _MODEL_KEYS.get(settings.DESK_MODEL.partition(":")[0].removesuffix("-chat"))
    if key and not os.environ.get(key, "").strip():
        raise Refusal(
            f"DESK_MODEL is {settings.DESK_MODEL}, so set {key}. "
            "For a server that asks for no key, any word will do."
        )
    for warning in startup.check_models():
        print(warning, file=sys.stderr, flush=True)


def _raise_file_limit() -> int:
    """Raise the limit on open files, and return how many connections fit under it.

    A process often starts with a limit of 1,024 or 256.
    """
    if sys.platform == "win32":
        return 500  # Its select() takes no more than 512.
    import resource

    usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MAX_CONNECTIONS + _OTHER_FILES
    wanted = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, wanted), most))
    return wanted - _OTHER_FILES


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    own = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    return str(settings.DESK_URL or own)


def _start_vital_thread(name: str, run: Callable[[], None]) -> None:
    """Start a thread, and exit the process if it ever ends.

    Pages with no workers behind them would leave passengers waiting for ever.
    """

    def run_or_die() -> None:
        try:
            run()
        except Exception:
            logger.exception("A thread broke.")
        print(f"The {name} stopped, so the desk is stopping too.", file=sys.stderr, flush=True)
        os._exit(1)

    threading.Thread(target=run_or_die, name=name, daemon=True).start()


# Celery


class Scheduler(beat.Scheduler):
    """A Celery beat scheduler that keeps no schedule file, since deadlines are database columns."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        """Send a task. While Redis is down, log one line where Celery would log a traceback."""
        try:
            self.apply_async(entry, producer=producer, advance=False)
        except beat.SchedulingError as error:
            logger.warning("%s", error)


def run_worker(queue: str, threads: int | None) -> None:
    """Run a Celery worker for one queue, as this process."""
    threads = threads or THREADS[queue]
    # Each webhook endpoint has a thread of its own while it is busy.
    share_connections(turns.MAX_WORKING if queue == AGENT_QUEUE else threads + MAX_ENDPOINTS)
    if queue == AGENT_QUEUE:
        _limit_idle_transactions()
    app.worker_main(
        [
            *("--quiet", "worker", "--pool=threads", f"--concurrency={threads}"),
            *(f"--queues={queue}", f"--hostname={queue}@%h"),
            *("--without-gossip", "--without-heartbeat", "--without-mingle"),
        ]
    )


def embedded_worker(queue: str) -> WorkController:
    """Build a worker to run as a thread.

    Each queue has its own, so that no deadline waits for a model. Celery keeps queues by app, so
    each also needs an app of its own.
    """
    app.loader.init_worker()  # It imports every task, which must come before any worker lists them.
    own = app if queue == DESK_QUEUE else configured(queue)
    return WorkController(
        own,
        pool_cls="threads",
        concurrency=EMBEDDED_THREADS[queue],
        queues=[queue],
        use_eventloop=False,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )


def embedded_scheduler() -> beat.Service:
    # A Service ignores the app's choice, and its own writes files into the current folder.
    return beat.Service(app, max_interval=1, scheduler_cls=app.conf.beat_scheduler)


def share_connections(users: int) -> None:
    """Switch this process to a pool of PostgreSQL connections, sized for so many threads.

    Celery closes a thread's connection after each task. With a pool, that only returns it.
    """
    if database.is_embedded():
        return
    connection.close()
    connection.settings_dict["CONN_MAX_AGE"] = 0
    connection.settings_dict["OPTIONS"]["pool"] = {
        "min_size": 1,
        "max_size": users + _SPARE_CONNECTIONS,
        "timeout": _POOL_TIMEOUT_SECONDS,
        # It waits twice as long after each failure, so this bounds the wait once it could connect.
        "reconnect_timeout": _POOL_TIMEOUT_SECONDS,
    }


def _limit_idle_transactions() -> None:
    """Have PostgreSQL end a transaction left idle, so a hung worker cannot hold locks for ever.

    A turn's transactions last milliseconds.
    """
    options = connection.settings_dict["OPTIONS"]
    limit = "-c idle_in_transaction_session_timeout=20s"
    options["options"] = f"{options.get('options', '')} {limit}".strip()


# At the start of a worker


def sync_releases(*, follow: bool = False, may_be_read_only: bool = False) -> None:
    """Update the assistant's releases for this version and its settings, and print any news.

    An agent worker's role may not record a release, so it passes `may_be_read_only`.
    """
    try:
        news = startup.start(follow=follow)
    except ProgrammingError as error:
        code = getattr(error.__cause__, "sqlstate", "")
        if not may_be_read_only or code != _INSUFFICIENT_PRIVILEGE:
            raise
        news = ["A release needs recording, which this worker may not do. The desk worker will."]
    for message in news:
        print(message, file=sys.stderr, flush=True)


def require_agent_privileges() -> None:
    """Refuse to start an agent worker whose role lacks privileges, since every turn would fail."""
    role = agent_role.current_role()
    # An owner lacks something only before a migration, which the next check reports.
    if not agent_role.is_owner_or_admin(role) and (
        tables := agent_role.underprivileged_tables(role)
    ):
        raise Refusal(
            f"This worker's database role lacks rights to {_first_few(tables)}. {_REMEDY}"
        )


def surplus_agent_privileges() -> list[str]:
    """List the secrets and privileges that an agent worker has and does not need.

    They are only warnings, because a desk with one role and one set of settings must still work.
    """
    found = []
    if given := [name for name in _SECRETS if env.text(name)]:
        found.append(f"An agent worker needs no {', '.join(given)}. Keep secrets away from it.")
    if (settings.DESK_HOME / "token.key").exists():
        found.append("An agent worker can read token.key. Give it a DESK_HOME of its own.")
    role = agent_role.current_role()
    if agent_role.is_owner_or_admin(role):
        found.append(
            f"An agent worker connects as {role}, which can change anything. "
            "Give it a role of its own, named in DESK_AGENT_ROLE when you migrate."
        )
    elif tables := agent_role.overprivileged_tables(role):
        found.append(
            f"An agent worker can do more with {_first_few(tables)} than it needs. {_REMEDY}"
        )
    return found


def _first_few(tables: list[str]) -> str:
    return ", ".join(tables[:3]) + (f" and {len(tables) - 3} more tables" if tables[3:] else "")


def _warm_up() -> None:
    from agent.runtime import loop  # It takes seconds to import, so that is done in this thread.

    loop.warm_up()
