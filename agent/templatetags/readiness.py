from django import template

from agent.readiness import status

register = template.Library()

register.simple_tag(status.now, name="readiness_status")
