from dataclasses import replace
from unittest.mock import patch

from django.utils import timezone

from agent.models import BUILTIN, Release, Rollout, Turn
from agent.releases import drafting, rollouts
from agent.runtime import catalogue
from rebooking.core.actors import COMMAND
from review.models import Tally
from review.oversight.tallies import hour_of
from tests.agent.evaluation.helpers import passed
from tests.review.oversight.helpers import passenger
from tests.world import fresh


def drafted(line="Be brief.", **changes):
    """The line goes in the spec of a built-in release, since no change of its prompt can pass."""
    live = catalogue.live().content
    part = "spec" if changes.get("model", live.model) == BUILTIN else "prompt"
    content = replace(live, **{part: f"{getattr(live, part)} {line}", **changes})
    return drafting.draft(content, origin=Release.Origin.FILES, note="", actor=COMMAND)[0]


def on_trial(line="Be brief.", **changes):
    release = drafted(line, **changes)
    passed(release)
    return rollouts.begin(release, actor=COMMAND)


def tally(release, *, reviews=100, misses=5, handovers=10):
    """As if so many conversations had just happened."""
    totals = {
        "conversations": reviews + handovers,
        "drafts": reviews,
        "verdict:sent": reviews - misses,
        "verdict:edited": misses,
        "handover:unsure": handovers,
    }
    for name, total in totals.items():
        key = {"grain": "hour", "starts": hour_of(timezone.now()), "of": release.pk, "name": name}
        row, _ = Tally.objects.get_or_create(**key, defaults={"total": 0})
        Tally.objects.filter(pk=row.pk).update(total=row.total + total)


def earn_a_step(desk, rollout):
    tally(rollout.release)
    tally(rollout.against)
    desk.wait(hours=48)
    rollouts.advance_or_roll_back()
    return rollouts.countdown(rollout)


def rolled_out(desk, line="Be brief.", **changes):
    rollout = on_trial(line, **changes)
    for _ in range(2):
        earn_a_step(desk, rollout)
        desk.wait(hours=1)
    assert fresh(rollout).state == Rollout.State.LIVE
    return fresh(rollout)


def answered_by(desk, booking=None, *, bucket=99):
    """The release whose turn answers this passenger's next message."""
    message = desk.write(booking or passenger(desk), "Hello?")
    with patch.object(catalogue, "bucket", return_value=bucket):
        desk.settle()
    return Turn.objects.filter(message=message).latest("pk").release


def upgrade(monkeypatch, name="get_booking"):
    """A new version of the desk, in which this tool has one more argument."""
    tools = tuple(
        replace(tool, schema={**tool.schema, "new": tool.schema.get("new", 0) + 1})
        if tool.name == name
        else tool
        for tool in catalogue.shipped_tools()
    )
    monkeypatch.setattr(catalogue, "shipped_tools", lambda: tools)
