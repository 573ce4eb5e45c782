from django import template

from agent.readiness import runs

register = template.Library()

register.simple_tag(runs.latest, name="latest_readiness")
