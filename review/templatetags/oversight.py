from django import template

from review.oversight import wording

register = template.Library()

register.filter("percent", wording.percent)
register.filter("number", wording.number)
register.filter("release", wording.release)
