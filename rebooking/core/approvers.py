"""Finance approvers' personal limits, as policy settings.

Everyone who is not an approver has a limit of 0. So naming an approver, or raising a limit, waits
out the veto window like any other loosening of policy.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from django.db.models import QuerySet

from rebooking.core.alerts import clear_alarm, sound_alarm
from rebooking.core.models import Appointment, PolicyChange, Role, Staff
from rebooking.core.money import Money
from rebooking.core.policy_kinds import Dollars, Looser

PREFIX = "approver-"
_ALARM = "no approver"

DEFAULT_APPROVER_LIMIT = Money(10_000_00)


def in_office() -> QuerySet[Appointment]:
    """Return the appointments of the approvers whose accounts are active."""
    return Appointment.objects.filter(role=Role.APPROVER, staff__is_active=True)


def check_someone_can_approve() -> None:
    """Sound an alarm if the desk has no approver, or clear it if there is one."""
    if in_office().exists():
        clear_alarm(_ALARM)
    else:
        sound_alarm(_ALARM, "There is no Finance approver, so nothing over the line can be paid.")


@dataclass(frozen=True, kw_only=True)
class ApproverLimit(Dollars):
    """One person's approval limit. It is stored on their `Appointment`, not in `PolicyValue`."""

    staff: Staff

    @classmethod
    def of(cls, staff: Staff) -> Self:
        return cls(
            name=f"{PREFIX}{staff.pk}",
            label=f"Approval limit for {staff}",
            help="The largest booking total that they may decide.",
            default="0",
            minimum="0",
            maximum="100000000",
            looser=Looser.WHEN_HIGHER,
            staff=staff,
        )

    @classmethod
    def named(cls, name: str) -> Self | None:
        """Return the limit that has this setting name, such as `approver-7`, or None."""
        number = name.removeprefix(PREFIX)
        if number == name or not (number.isdecimal() and len(number) < 19):
            return None
        staff = Staff.objects.filter(pk=number).first()
        return cls.of(staff) if staff else None

    def stored(self) -> int:
        appointment = self.staff.appointments.filter(role=Role.APPROVER).first()
        return appointment.limit_cents if appointment else 0

    def awaited(self) -> int:
        """Return the limit that is waiting out the veto window, or 0."""
        waiting = PolicyChange.objects.filter(name=self.name, state=PolicyChange.State.WAITING)
        return waiting.values_list("new", flat=True).last() or 0

    def named_at(self) -> datetime | None:
        """Return when they were last proposed as an approver, on a page or by a command."""
        namings = PolicyChange.objects.filter(name=self.name, old=0).order_by("pk")
        return namings.values_list("made_at", flat=True).last()

    def store(self, value: int) -> None:
        """Save the limit. A limit of 0 takes the role away."""
        if value:
            self.staff.appointments.update_or_create(
                role=Role.APPROVER, defaults={"limit_cents": value}
            )
        else:
            self.staff.appointments.filter(role=Role.APPROVER).delete()
        check_someone_can_approve()

    def is_about(self, staff: Staff) -> bool:
        return staff == self.staff

    def display(self, value: int) -> str:
        return super().display(value) if value else "none"
