from dataclasses import replace

from django.apps import apps
from django.db import transaction

from agent.models import Release, Rollout
from agent.runtime import catalogue
from rebooking.core.actors import COMMAND
from rebooking.ops.readiness import checks, sign_off

Team = sign_off.Team
PLAN = "The lead on duty throws the switch if edits double, and the inbox takes over."


def result(name):
    return next(check for check in checks.CHECKS if check.name == name).run()


def holds(name, saying=""):
    found = result(name)
    assert found.ok, found.found
    assert saying in found.found


def fails(name, saying):
    """And says what to do, with a link or a command."""
    found = result(name)
    assert not found.ok
    assert saying in found.found
    assert found.remedy
    assert found.link or found.command


@transaction.atomic
def make_live(**changes):
    content = replace(catalogue.live().content, **changes)
    release = catalogue.record(content, origin=Release.Origin.FILES, actor=COMMAND)
    Rollout.objects.filter(state=Rollout.State.LIVE).update(state=Rollout.State.REPLACED)
    Rollout.objects.create(release=release, way=Rollout.Way.SWITCH, state=Rollout.State.LIVE)
    return release


def sign(team, actor):
    return sign_off.sign(team, seen=sign_off.spec_digest(catalogue.live()), actor=actor)


def sign_all(desk):
    for team, actor in zip(Team, (desk.lead, desk.approver, desk.admin), strict=True):
        sign(team, actor)


def every_row():
    return {model: list(model.objects.order_by("pk").values()) for model in apps.get_models()}
