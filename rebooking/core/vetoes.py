from django import template

from rebooking.core import veto
from rebooking.core.models import Countdown, Staff

register = template.Library()


@register.filter
def may_veto(staff: Staff, countdown: Countdown) -> bool:
    """For hiding a button that would be refused."""
    return not staff.roles.isdisjoint(veto.uses[countdown.use].topic.audience)
