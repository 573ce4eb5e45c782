"""The desk's metrics. They are read from the database, so any web process gives the same."""

import logging
from collections.abc import Iterable, Iterator
from itertools import accumulate

from django.db import Error as DatabaseError
from django.db.models import Count, Min, Sum
from django.utils import timezone
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from agent import breakers
from agent.llm import spending
from agent.models import Turn
from approvals import journal
from approvals.models import RefundRequest
from rebooking.core.models import Alarm
from rebooking.core.money import Money
from rebooking.core.policy import KILL_SWITCH, PAYOUTS_PAUSED
from rebooking.models import waiting as confirming
from rebooking.ops.monitoring import health, meters
from rebooking.ops.monitoring.health import State
from rebooking.ops.monitoring.meters import Name
from review.inbox import inbox
from review.models import Handover
from review.queue import claims

logger = logging.getLogger(__name__)

Samples = Iterable[tuple[*tuple[str, ...], float]]
"""Each is its labels' values, and then its own."""


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        try:
            found = [*_health(), *_queues(), *_totals(), *_money(), *_brakes()]
        except DatabaseError as error:
            logger.warning("The metrics could not be read: %s", error.__cause__ or error)
            found = []
        yield _gauge("database_up", "1 if the figures could be read.", "", [(bool(found),)])
        yield from found


def _health() -> Iterator[Metric]:
    report, now = health.report(), timezone.now()
    yield _gauge(
        "process_stalled",
        "1 if a worker or the scheduler has fallen silent.",
        "name",
        [(each.process, each.state == State.STALLED) for each in report.processes],
    )
    yield _gauge(
        "process_silent_seconds",
        "Time since it last proved to be alive.",
        "name",
        [
            (each.process, (now - each.heard_at).total_seconds())
            for each in report.processes
            if each.heard_at
        ],
    )
    waiting = [(each.name, each.waiting) for each in report.work]
    ages = [(each.name, each.age.total_seconds()) for each in report.work]
    stalled = [(each.name, each.state == State.STALLED) for each in report.work]
    yield _gauge("work_waiting", "Work that is due, and that no worker has.", "kind", waiting)
    yield _gauge("work_oldest_seconds", "How long the oldest has been due.", "kind", ages)
    yield _gauge("work_stalled", "1 if it is late and not moving.", "kind", stalled)


def _queues() -> Iterator[Metric]:
    finance = RefundRequest.objects.filter(state__in=RefundRequest.FOR_FINANCE)
    queues = {
        "review": claims.waiting().aggregate(size=Count("*"), oldest=Min("waiting_since")),
        "inbox": inbox.unanswered().aggregate(size=Count("*"), oldest=Min("waiting_since")),
        "finance": finance.aggregate(size=Count("*"), oldest=Min("requested_at")),
        "reservations": confirming.changes().aggregate(size=Count("*"), oldest=Min("requested_at")),
    }
    now = timezone.now()
    sizes = [(name, each["size"]) for name, each in queues.items()]
    ages = [
        (name, (now - (each["oldest"] or now)).total_seconds()) for name, each in queues.items()
    ]
    yield _gauge("queue_waiting", "Cases that wait for others to decide.", "queue", sizes)
    yield _gauge("queue_oldest_seconds", "How long the oldest has waited.", "queue", ages)


def _totals() -> Iterator[Metric]:
    """Known labels start at zero, or Prometheus would miss the first of each."""
    totals = meters.totals()
    turns = dict.fromkeys(Turn.Outcome.values, 0) | totals[Name.TURNS]
    handovers = dict.fromkeys(Handover.Reason.values, 0) | totals[Name.HANDOVERS]
    yield _counter("turns", "The assistant's turns.", "outcome", turns.items())
    yield _counter("handovers", "Conversations handed to people.", "reason", handovers.items())
    yield _counter("replies", "Drafts that were sent.", "review", totals[Name.REPLIES].items())
    within = accumulate(totals[Name.DRAFTS_WITHIN][str(most)] for most in meters.DRAFT_BUCKETS)
    yield HistogramMetricFamily(
        "desk_message_to_draft_seconds",
        "From a passenger's message to its first draft.",
        buckets=list(zip(map(floatToGoString, meters.DRAFT_BUCKETS), within, strict=True)),
        sum_value=totals[Name.DRAFT_MILLISECONDS][""] / 1000,
    )
    counts, amounts = [], []
    for label, count in totals[Name.REQUESTS].items():
        step, currency = label.split()
        counts.append((step, currency, count))
        amounts.append((step, currency, _major(totals[Name.MINOR_UNITS][label], currency)))
    yield _counter("money_requests", "Requests that reached a step.", "step currency", counts)
    yield _counter("money_amount", "Their sum, in their currency.", "step currency", amounts)


def _money() -> Iterator[Metric]:
    unpaid = RefundRequest.objects.filter(RefundRequest.OWED).order_by()
    rows = unpaid.values_list("state", "currency").annotate(
        Count("state"), minor=Sum(RefundRequest.OWED_MINOR)
    )
    counts = [(state, currency, count) for state, currency, count, _ in rows]
    amounts = [(state, currency, _major(minor, currency)) for state, currency, _, minor in rows]
    yield _gauge("unpaid_requests", "Requests that are still open.", "state currency", counts)
    yield _gauge("unpaid_amount", "Their sum, in their currency.", "state currency", amounts)
    paid = [(cash.currency, float(cash.decimal)) for cash in journal.paid_out()]
    yield _gauge("paid_out_amount", "Cash paid, less what came back.", "currency", paid)


def _brakes() -> Iterator[Metric]:
    opened = [(name, 1) for name in breakers.now_open().values_list("name", flat=True)]
    alarms = [(key, 1) for key in Alarm.objects.values_list("key", flat=True)]
    spent = spending.today().microdollars / 1_000_000
    yield _gauge("kill_switch", "1 while it is on.", "", [(KILL_SWITCH.get(),)])
    yield _gauge("payouts_paused", "1 while they are.", "", [(PAYOUTS_PAUSED.get(),)])
    yield _gauge("breaker_open", "A model or tool that is not being asked.", "name", opened)
    yield _gauge("alarm", "An alarm that is on staff's pages.", "name", alarms)
    yield _gauge("model_dollars_today", "What language models have cost today.", "", [(spent,)])


def _major(minor: int, currency: str) -> float:
    return float(Money(minor, currency).decimal)


def _gauge(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"desk_{name}", meaning, labels=labels.split()), samples)


def _counter(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    return _filled(CounterMetricFamily(f"desk_{name}", meaning, labels=labels.split()), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: Samples) -> Metric:
    for sample in samples:
        family.add_metric([str(label) for label in sample[:-1]], float(sample[-1]))
    return family
