"""Which release a turn runs from."""

import re
from dataclasses import replace
from uuid import UUID

import pytest
from django.db import IntegrityError, connection, transaction
from django.test.utils import CaptureQueriesContext
from pydantic_ai.messages import ToolCallPart

from agent import breakers
from agent.models import Breaker, Release, Turn
from agent.runtime import catalogue, loop
from rebooking.core.errors import Refusal
from review.models import Draft, Handover
from tests.agent.releases.helpers import answered_by, on_trial, rolled_out, upgrade
from tests.review.oversight.helpers import passenger
from tests.world import fresh


def without(tool, **changes):
    content = catalogue.shipped_content()
    tools = catalogue.tools_named(set(content.tool_names) - {tool})
    return catalogue.install(replace(content, tools=tools, **changes))


@pytest.mark.slow
def test_the_model_gets_the_releases_words_tools_and_settings(desk, asked):
    settings = {"temperature": 0.5, "max_tokens": 300}
    release = without("offer_goodwill", prompt="Be kind.", model="openai:some", settings=settings)
    for _ in range(2):
        assert answered_by(desk) == release.digest

    (prompt, info), (again, _) = asked
    assert prompt == again == "\n\n".join(["Be kind.", *release.content.skills.values()])
    assert tuple(tool.name for tool in info.function_tools) == release.content.tool_names
    assert settings.items() <= info.model_settings.items()
    with pytest.raises(Refusal, match="already has releases"):
        catalogue.install(catalogue.shipped_content())


def test_a_model_cannot_use_a_tool_that_its_release_leaves_out(desk, script):
    without("offer_refund", model="openai:some")
    given = script(ToolCallPart("offer_refund"), "Sorry.")
    answered_by(desk)
    assert "There is no such tool" in repr(given[-1])
    assert not Draft.objects.get().offers.exists()


def test_the_built_in_engine_hands_over_when_it_needs_one(desk):
    without("offer_refund")
    desk.write(desk.booking(), "I want a refund")
    desk.settle()
    assert "offer_refund, which its release leaves out" in Handover.objects.get().note
    assert not Breaker.objects.exists()


@pytest.mark.slow
def test_turn_draft_offer_and_request_all_name_it(desk, script):
    script(ToolCallPart("offer_refund"), "Here it is.")
    named = answered_by(desk, desk.booking())
    message = desk.send()
    offer = message.offers.get()
    request = desk.accept(offer).refund_request
    assert {named, message.draft.release, offer.release, request.release} == {catalogue.live().pk}


def test_a_turn_that_asks_no_model_names_it_too(desk, first):
    turn = desk.write(desk.booking(), "Let me talk to a human").turns.get()
    desk.settle()
    assert (fresh(turn).outcome, fresh(turn).release) == ("handed_over", first.digest)


def test_a_turn_reads_releases_once_and_never_writes_them(desk, first, asked):
    answered_by(desk)
    turn = desk.write(desk.booking(), "Hello?").turns.get()
    with CaptureQueriesContext(connection) as queries:
        loop.run(turn.pk)
    about_releases = r'(SELECT|UPDATE|INSERT INTO) "agent_(?:release|rollout)"'
    found = (re.match(about_releases, query["sql"]) for query in queries)
    assert [match[1] for match in found if match] == ["SELECT"]


def test_the_database_refuses_to_change_or_delete_a_release(first):
    for statement in ("UPDATE agent_release SET model = 'x'", "DELETE FROM agent_release"):
        with pytest.raises(IntegrityError, match="agent_release"), transaction.atomic():
            connection.cursor().execute(statement)
    assert Release.objects.get().model == "builtin"


def test_buckets_are_even_stable_and_drawn_afresh_for_each_release():
    def tenth(digest):
        return {n for n in range(5_000) if catalogue.bucket(UUID(int=n), digest) < 10}

    one, other = tenth("one"), tenth("other")
    assert (one == tenth("one"), 440 < len(one) < 560, len(one & other) < 80) == (True,) * 3


@pytest.mark.slow
def test_only_new_conversations_in_its_share_meet_a_trial_and_they_keep_it(desk, first, asked):
    old, inside, outside = (passenger(desk) for _ in range(3))
    answered_by(desk, old)
    new = on_trial().release_id

    assert answered_by(desk, old, bucket=0) == first.pk
    assert [answered_by(desk, inside, bucket=9), answered_by(desk, inside)] == [new, new]
    assert answered_by(desk, outside, bucket=10) == first.pk


@pytest.mark.slow
def test_a_conversation_keeps_a_replaced_release_unless_it_has_long_been_quiet(desk, first, asked):
    talking, quiet = passenger(desk), passenger(desk)
    for booking in (talking, quiet):
        answered_by(desk, booking)
    new = rolled_out(desk).release_id

    assert (answered_by(desk, talking), answered_by(desk)) == (first.pk, new)
    desk.wait(days=11)
    assert (answered_by(desk, talking), answered_by(desk, quiet)) == (first.pk, new)


@pytest.mark.slow
def test_it_moves_on_from_a_replaced_release_whose_tools_have_changed(
    desk, first, asked, monkeypatch
):
    booking = passenger(desk)
    answered_by(desk, booking)
    new = rolled_out(desk, tools=catalogue.tools_named(["hand_over"])).release_id
    upgrade(monkeypatch)
    assert answered_by(desk, booking) == new


def test_a_worker_whose_tools_are_not_the_live_releases_hands_over(desk, first, asked, monkeypatch):
    upgrade(monkeypatch)
    answered_by(desk)
    assert ("disagree about the tools" in Handover.objects.get().note, asked) == (True, [])


def test_the_fallback_is_counted_apart_and_does_not_move_the_conversation(desk, asked):
    release, booking = catalogue.install(catalogue.shipped_content("openai:some")), passenger(desk)
    desk.policy(builtin_fallback="on")
    breakers.record_failure(breakers.for_model(release.model), "Down.", at_once=True)
    assert answered_by(desk, booking) == f"{release.digest}+builtin"

    breakers.close(breakers.for_model(release.model))
    assert answered_by(desk, booking) == release.digest
    assert [turn.model for turn in Turn.objects.order_by("pk")] == ["builtin", "openai:some"]
