from django import template

from rebooking.ops.readiness import status

register = template.Library()

register.simple_tag(status.now, name="readiness_status")
