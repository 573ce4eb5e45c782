from django import template

from review.oversight import formats

register = template.Library()

register.filter("percent", formats.percent)
register.filter("number", formats.number)
register.filter("release", formats.release)
