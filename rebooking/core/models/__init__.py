"""The models of `rebooking.core`."""

from rebooking.core.models.events import ActorKind, Alarm, Alert, Bookmark, Digest, Drill, Event
from rebooking.core.models.integrations import (
    ApiKey,
    RecordedResponse,
    Scope,
    WebhookDelivery,
    WebhookEndpoint,
    WebhookLane,
)
from rebooking.core.models.jobs import Job
from rebooking.core.models.policy import Countdown, PolicyChange, PolicyText, PolicyValue
from rebooking.core.models.staff import Appointment, Attempt, Invitation, Role, Staff

__all__ = [
    "ActorKind",
    "Alarm",
    "Alert",
    "ApiKey",
    "Appointment",
    "Attempt",
    "Bookmark",
    "Countdown",
    "Digest",
    "Drill",
    "Event",
    "Invitation",
    "Job",
    "PolicyChange",
    "PolicyText",
    "PolicyValue",
    "RecordedResponse",
    "Role",
    "Scope",
    "Staff",
    "WebhookDelivery",
    "WebhookEndpoint",
    "WebhookLane",
]
