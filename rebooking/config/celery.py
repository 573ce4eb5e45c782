"""The Celery app. It has two queues, so that payouts and deadlines never wait behind a model."""

import ssl

from celery import Celery
from django.conf import settings

AGENT_QUEUE = "agent"
DESK_QUEUE = "desk"

_TASK_MODULES = [
    "rebooking.config.periodic_jobs",
    "rebooking.ops.tasks",
    "agent.tasks",
    "review.tasks",
    "approvals.tasks",
    "rebooking.tasks",
]

# A passenger's request waits while a task is sent, so a Redis that hangs must be given up on.
_REDIS_OPTIONS = {"socket_connect_timeout": 1, "socket_timeout": 2, "max_retries": 0}
# The sweep finds lost tasks, so Redis need not track them. If it does, a worker that cannot
# acknowledge its tasks while Redis is down counts them as in hand for ever, and takes no more.
_REDIS_OPTIONS |= {"ack_emulation": False}
_MEMORY_OPTIONS = {"polling_interval": 0.05}
_TLS_OPTIONS = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # Left to itself, kombu takes any certificate.


def configured(name: str) -> Celery:
    """Build a Celery app from the settings. `serve` needs one for each queue."""
    made = Celery(name, set_as_current=False)
    made.conf.update(
        broker_url=settings.REDIS_URL or "memory://",
        broker_transport_options=_REDIS_OPTIONS if settings.REDIS_URL else _MEMORY_OPTIONS,
        broker_use_ssl=_TLS_OPTIONS if settings.REDIS_URL.startswith("rediss:") else False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        imports=_TASK_MODULES,
        task_default_queue=DESK_QUEUE,
        task_routes={"agent.*": {"queue": AGENT_QUEUE}},
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_prefetch_multiplier=1 if settings.REDIS_URL else 0,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # None is acknowledged late.
        # Celery opens a new connection for each task unless it is told to wait this many.
        CELERY_DB_REUSE_MAX=None if settings.DATABASE_URL else 1_000,
        beat_scheduler="rebooking.config.processes:Scheduler",
        beat_schedule={
            "sweep": {"task": "core.sweep", "schedule": 1.0, "options": {"expires": 30}},
            "chores": {"task": "core.chores", "schedule": 10.0, "options": {"expires": 60}},
        },
    )
    return made


app = configured("rebooking_desk")
