from django import template

from rebooking.ops.readiness import runs

register = template.Library()

register.simple_tag(runs.current_status, name="readiness_status")
