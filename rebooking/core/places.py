"""Where each setting is on the Controls page."""

from django.urls import reverse

from rebooking.core.policy import TOPICS
from rebooking.core.policy_kinds import Setting

FIRST_TOPIC = next(iter(TOPICS))
_TOPIC_OF = {
    setting.name: topic
    for topic, groups in TOPICS.items()
    for group in groups.values()
    for setting in group
}


def topic_of(setting: Setting) -> str:
    """Approvers' limits are in no group, and go with the rest of the money."""
    return _TOPIC_OF.get(setting.name, FIRST_TOPIC)


def page_of(setting: Setting) -> str:
    return reverse("controls", query={"topic": topic_of(setting)})


def link_to(setting: Setting) -> str:
    return f"{page_of(setting)}#{setting.name}"
