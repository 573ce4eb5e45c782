"""The readiness checks that go through doors. They are here because `agent` may reach none."""

from functools import partial

from django.utils.module_loading import import_string

from rebooking.ops.readiness import checks

_PROBES = {
    "line": "money.line_holds",
    "audit": "money.audit_passes",
    "validation": "validation.probes_are_caught",
    "leaks": "leaks.nothing_leaks",
    "tracing": "tracing.tracing_works",
}


def connect() -> None:
    checks.probes.update({name: partial(_run, path) for name, path in _PROBES.items()})


def _run(path: str) -> str:
    """Imported only now, since the assistant's tools take a second to load."""
    return str(import_string(f"{__name__}.{path}")())
