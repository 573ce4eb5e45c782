"""Takes one turn from end to end: screening, the model's rounds, and a draft or a hand-over."""

import logging
import random
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cache

from agent import breakers, turns
from agent.language import loading, retrieval
from agent.language.hub import EmbeddingsUnavailable
from agent.language.reading import Label
from agent.llm import spending
from agent.llm.faults import Remedy
from agent.llm.spending import Ceilings
from agent.models import BUILTIN, Content, Step, Turn
from agent.prompts import brief
from agent.runtime import catalogue, context, screening
from agent.runtime.builtin_turn import BuiltinTurn
from agent.runtime.context import Steps, Stopwatch
from agent.runtime.rounds import GaveUp, ModelFailed, Rounds, ToolBroke
from agent.runtime.screening import Screening
from agent.tools import facts, handovers
from agent.tools.base import cards_of
from agent.tools.facts import Facts
from agent.tools.manifest import MANIFEST, Manifest
from agent.tools.offering import ShowButtons
from rebooking.core import database, jobs, languages
from rebooking.core.actors import DESK
from rebooking.core.languages import ENGLISH
from rebooking.core.phrases import Phrase, in_language
from rebooking.core.policy import BUILTIN_FALLBACK
from rebooking.models import Offer
from review import drafts
from review.models import MAX_REPLY_LENGTH, Draft, Handover, Message, Mode
from review.translated import MAX_TRANSLATION_LENGTH

logger = logging.getLogger(__name__)

MAX_RETRIES = 3
MAX_LEASES = 8 + MAX_RETRIES
"""How often a turn may be started before it goes to staff, in case it is what kills its worker."""

_MAX_UNCERTAINTY_LENGTH = 1_500
_SURE_CONFIDENCE = 0.85


def run(turn_id: int) -> None:
    """Lease the turn and take it. Safe to call twice, and resumes a turn whose worker died."""
    if turns.must_wait(turn_id):
        return
    ceilings = Ceilings.in_force()
    turn = jobs.lease(Turn, turn_id, length=ceilings.lease)
    if turn is None:
        return
    try:
        _take_turn(turn, ceilings)
        return
    except turns.TurnOver:
        pass
    except (GaveUp, EmbeddingsUnavailable) as cause:
        if isinstance(cause, ToolBroke):
            breakers.record_failure(breakers.for_tool(cause.name), str(cause))
        _fail(turn, str(cause))
    except database.FAULTS:
        logger.exception("Turn %s lost the database, and will carry on.", turn.pk)
        with suppress(*database.FAULTS):  # If this fails too, it resumes when its lease ends.
            jobs.postpone(turn, jobs.backoff(turn))
        return
    except Exception:
        logger.exception("Turn %s failed.", turn.pk)
        _fail(turn, "It met an error, which is in the worker's log.")
    turns.start_successor(turn)


def warm_up() -> None:
    """Load the classifier and index the articles, so that the first passenger need not wait."""
    with suppress(EmbeddingsUnavailable):
        loading.reader()
        retrieval.warm_up(loading.embedder())


def _take_turn(turn: Turn, ceilings: Ceilings) -> None:
    turn.message = Message.objects.select_related("conversation").get(pk=turn.message_id)
    release = _choose_release(turn)
    if turn.leases > MAX_LEASES:
        raise GaveUp("Its worker stopped every time that it tried this message.")
    messages, steps, circuits = turns.messages_up_to(turn.message), Steps(turn), breakers.Snapshot()
    stopwatch, found = Stopwatch(), screening.screen(turn.message.conversation, messages)
    if found.hand_over:
        _hand_over_at_once(turn, steps, stopwatch, found, found.hand_over)
        return
    _choose_model(turn, release, circuits, ceilings)
    manifest = _manifest_of(release.tool_names)
    if (language := found.readings[-1].language if found.readings else ENGLISH) != ENGLISH:
        retrieval.warm_up(loading.embedder_for(language), language)  # Before a lock is taken.
    if turn.model == BUILTIN:
        with turns.still_wanted(turn), steps.stored_together():
            conversation = turn.message.conversation
            conversation.booking = conversation.booking.snapshot()  # Its tools then share reads.
            record = _begin(turn, steps, stopwatch, found, stopped=None)
            earlier = messages[: len(messages) - len(found.readings)]
            engine = BuiltinTurn(turn, steps, manifest, circuits, ceilings.rounds)
            if (worded := engine.reply(found.readings, record, earlier)) is not None:
                _draft(turn, steps, worded)
        return
    if not steps.rows:
        turns.renew_lease(turn, ceilings.lease)
        _begin(turn, steps, stopwatch, found, stopped=drafts.failed_first_attempt(turn.message))
    rounds = Rounds(turn, steps, context.history(messages), release, manifest, ceilings, circuits)
    try:
        reply = rounds.until_a_reply()
    except ModelFailed as failure:
        _recover(turn, steps, failure, ceilings)
    else:
        with turns.still_wanted(turn):
            _draft(turn, steps, reply)


def _choose_release(turn: Turn) -> Content:
    """Pick the turn's release and return its content.

    The choice is saved with the turn's next write, which saves a query.
    """
    if turn.rollout_id is None:
        turn.rollout = catalogue.rollout_for(turn)
        turn.release = turn.rollout.release_id
    release = catalogue.content_of(catalogue.digest_in(turn.release))
    if not catalogue.has_current_tools(release):
        raise GaveUp("Its release and its worker disagree about the tools, as during an upgrade.")
    return release


@cache
def _manifest_of(names: tuple[str, ...]) -> Manifest:
    """Return a manifest with only the tools that a release has."""
    has_all = names == tuple(MANIFEST.tools)
    return MANIFEST if has_all else Manifest(*(MANIFEST.tools[name] for name in names))


def _hand_over_at_once(
    turn: Turn, steps: Steps, stopwatch: Stopwatch, found: Screening, reason: Handover.Reason
) -> None:
    with turns.still_wanted(turn):
        steps.add(Step.Kind.TRIAGE, found.intent, stopwatch, hand_over=reason)
        notes = handovers.default_notes(turn, reason)
        language = screening.language_of_danger(found.readings)
        turns.hand_over(turn, reason, replace(notes, language=language))


def _begin(
    turn: Turn, steps: Steps, stopwatch: Stopwatch, found: Screening, *, stopped: Draft | None
) -> Facts:
    """Add the turn's first step, which holds the booking's record. Return that record."""
    booking = turn.message.conversation.booking
    record: Facts = facts.filter_fields(facts.of_booking(booking), facts.BOOKING)
    language = _language_to_translate_into(turn, found)
    told = context.record_of(record, stopped, "" if turn.model == BUILTIN else language)
    details = {"language": language} if language else {}  # A resumed turn keeps to it.
    steps.add(Step.Kind.TRIAGE, found.intent, stopwatch, told, **details)
    return record


def _language_to_translate_into(turn: Turn, found: Screening) -> str:
    """Return the passenger's tag, or "" if the reply needs no translation.

    A model answers a language that is not served in that language alone.
    """
    tag = found.language_for(turn.message.conversation)
    is_unserved = any(reading.has(Label.FOREIGN) for reading in found.readings[-1:])
    is_left_to_the_model = is_unserved and turn.model != BUILTIN
    return "" if is_left_to_the_model or languages.base(tag) == languages.ENGLISH else tag


def _choose_model(
    turn: Turn, release: Content, circuits: breakers.Snapshot, ceilings: Ceilings
) -> None:
    """Pick the release's model or, if its breaker is open, the built-in engine."""
    name = turn.model or release.model
    if name != BUILTIN and (cause := spending.exceeded_ceiling(ceilings)):
        raise GaveUp(cause)
    if cause := circuits.why_open(breakers.for_model(name)):
        if turn.model:
            _start_again_or_give_up(turn, cause)
        if not _may_fall_back(name):
            raise GaveUp(cause)
        name = BUILTIN
    if not turn.model:
        turn.model = name
        if name != release.model:
            turn.release = catalogue.as_fallback(release.digest)
        if name != BUILTIN:  # A model's turn can be resumed, and must stay with its model.
            chosen = {"model": name, "release": turn.release, "rollout": turn.rollout_id}
            jobs.still_leased(turn).update(**chosen)


def _recover(turn: Turn, steps: Steps, failure: ModelFailed, ceilings: Ceilings) -> None:
    """Record a failed request, then retry later, fall back or give up. It always raises."""
    fault, is_open, tries = failure.fault, failure.breaker_is_open, steps.count(Step.Kind.FAULT)
    # Add jitter, so that turns which failed together do not all retry together.
    wait = (fault.retry_after or 2**tries) + random.random()
    in_time = steps.seconds + failure.stopwatch.milliseconds / 1000 + wait < ceilings.turn_seconds
    retrying = fault.remedy is Remedy.WAIT and tries < MAX_RETRIES and in_time and not is_open
    turns.renew_lease(turn, ceilings.lease)
    details = {"cause": fault.cause, "retry_after": round(wait, 1) if retrying else None}
    steps.add(Step.Kind.FAULT, turn.model, failure.stopwatch, None, **details, **failure.usage)
    if retrying:
        # Keep the lease while waiting, so that a duplicate task cannot retry early.
        turns.renew_lease(turn, timedelta(seconds=wait))
        raise turns.TurnOver
    if is_open:
        _start_again_or_give_up(turn, fault.cause)
    raise GaveUp(fault.cause)


def _start_again_or_give_up(turn: Turn, cause: str) -> None:
    """Start a new turn for the built-in engine, or give up if policy forbids that fallback.

    It needs a new turn because it cannot resume from another model's steps.
    """
    if not _may_fall_back(turn.model):
        raise GaveUp(cause)
    with turns.still_wanted(turn):
        drafts.ask_assistant(turn.message.conversation, actor=DESK)
    raise turns.TurnOver


def _may_fall_back(name: str) -> bool:
    return name != BUILTIN and BUILTIN_FALLBACK.get()


def _draft(turn: Turn, steps: Steps, reply: str) -> None:
    """Store the reply as a draft, with its cards, and end the turn. Call it in `still_wanted`."""
    text, language, translation = _in_both_languages(turn, steps, reply)
    if not 0 < len(text) <= MAX_REPLY_LENGTH or len(translation) > MAX_TRANSLATION_LENGTH:
        raise GaveUp("Its reply was empty or too long.")
    cards = cards_of(turn)
    carries_money = any(kind != Offer.Kind.ITINERARY for kind in cards.values())
    turn.mode = Mode.GUARDIAN if carries_money else Mode.EXECUTOR
    turn.marked_mode = turn.mode if turn.model == BUILTIN else brief.marked_mode(reply)
    drafts.store(
        turn.message,
        text,
        cards,
        language=language,
        translation=translation,
        is_from_catalogue=bool(language) and turn.model == BUILTIN,
        release=turn.release,
        mode=turn.mode,
        sources=turn.sources,
        flights=steps.flights_seen(),
        uncertain=_uncertainty(reply, steps),
        with_buttons=any(call.tool_name == ShowButtons.name for call, _ in steps.exchanges()),
    )
    turns.end(turn, Turn.Outcome.DRAFTED)


def _in_both_languages(turn: Turn, steps: Steps, reply: str) -> tuple[str, str, str]:
    """Return the reply's English, and the tag and words of its translation if it should have one.

    A model that left the translation out keeps the tag, so that the checks stop its draft.
    """
    english, language = brief.strip_markers(reply), steps.rows[0].details.get("language", "")
    if not language:
        return english, "", ""
    if turn.model == BUILTIN or isinstance(reply, Phrase):
        translation = brief.strip_markers(in_language(reply, language))
        return (english, "", "") if translation == english else (english, language, translation)
    english, translation = brief.split_translation(reply)
    return english, language, translation


def _uncertainty(reply: str, steps: Steps) -> str:
    """Tell the reviewer what to doubt: what a model flagged, or the engine's low confidence."""
    stated = [brief.marked_uncertainty(reply)]
    for call, result in steps.exchanges():
        if result and "error" not in result.model_response_object():
            stated.append(brief.strip_markers(call.args_as_dict().get("uncertain", "")))
    if (confidence := steps.rows[0].details.get("confidence", 1)) < _SURE_CONFIDENCE:
        stated.append(f"The assistant is only {confidence:.0%} sure what they want.")
    return " ".join(filter(None, stated))[:_MAX_UNCERTAINTY_LENGTH]


def _fail(turn: Turn, cause: str) -> None:
    """Hand the conversation to staff, with the cause."""
    with suppress(turns.TurnOver), turns.still_wanted(turn):
        reason = Handover.Reason.ASSISTANT_FAILED
        turns.hand_over(turn, reason, handovers.default_notes(turn, reason, cause=cause))
