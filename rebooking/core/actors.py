"""`Actor`, which says who is making a change. Every state change takes one and logs it."""

from dataclasses import dataclass
from typing import Self

from django.db.models import QuerySet
from django.http import HttpRequest

from rebooking.core.errors import NotAllowed
from rebooking.core.models import ActorKind, Appointment, Role, Staff


@dataclass(frozen=True)
class Actor:
    """A member of staff, the passenger, the assistant, an API key, a command or the desk itself."""

    kind: ActorKind
    name: str = ""
    staff: Staff | None = None

    @classmethod
    def signed_in(cls, request: HttpRequest) -> Self:
        """Return the member of staff who made the request, or raise NotAllowed."""
        if not isinstance(request.user, Staff):
            raise NotAllowed("Sign in first.")
        return cls.of(request.user)

    @classmethod
    def of(cls, staff: Staff) -> Self:
        return cls(ActorKind.STAFF, staff.username, staff)

    def require(self, *roles: Role) -> Staff:
        """Return the member of staff, or raise NotAllowed unless they hold one of the roles.

        Roles are read from the database again, since one may have been taken away during the
        request.
        """
        if self.staff is None or set(roles).isdisjoint(_roles_now(self.staff.pk)):
            raise NotAllowed(f"This needs the role of {' or '.join(role.label for role in roles)}.")
        return self.staff


def _roles_now(staff_id: int) -> QuerySet[Appointment, str]:
    held = Appointment.objects.filter(staff=staff_id, staff__is_active=True)
    return held.values_list("role", flat=True)


PASSENGER = Actor(ActorKind.PASSENGER)
ASSISTANT = Actor(ActorKind.ASSISTANT)
DESK = Actor(ActorKind.DESK)
COMMAND = Actor(ActorKind.COMMAND)
