from django import template

from rebooking import entitlements
from rebooking.models import Offer

register = template.Library()


@register.simple_tag(takes_context=True)
def refund_right(context: template.Context, offer: Offer) -> str:
    """For the first live card of a booking on the page. The rest follow it, so need none."""
    told = context.render_context.dicts[0].setdefault("told_of_refund", set())
    if offer.present_state not in Offer.LIVE or offer.booking_id in told:
        return ""
    told.add(offer.booking_id)
    return entitlements.refund_right(offer.booking)
