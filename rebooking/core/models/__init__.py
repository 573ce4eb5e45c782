from rebooking.core.models import integrations
from rebooking.core.models.access import ApiKey, Attempt, RecordedResponse, Scope
from rebooking.core.models.alerts import Alarm, Alert, Digest, Drill
from rebooking.core.models.events import ActorKind, Bookmark, Event
from rebooking.core.models.jobs import Job
from rebooking.core.models.policy import Countdown, PolicyChange, PolicyText, PolicyValue
from rebooking.core.models.staff import Appointment, Invitation, Role, Staff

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
    "integrations",
]
