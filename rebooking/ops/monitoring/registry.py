"""All that /metrics shows: the desk's figures, and this process's own."""

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from rebooking.ops.monitoring.metrics import Figures

disable_created_metrics()  # type: ignore[no-untyped-call]

REGISTRY = CollectorRegistry()
REGISTRY.register(Figures())
ProcessCollector(registry=REGISTRY)

# With `process`, the counts of processes that share one address are never taken for one another.
REQUEST_SECONDS = Histogram(
    "desk_http_request_seconds",
    "Time to answer a request, in this process.",
    ["process", "method", "route", "status"],
    buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10),
    registry=REGISTRY,
)
