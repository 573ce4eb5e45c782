"""Tells a conversation's trace as steps in plain words, for the staff's page."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.template.defaultfilters import pluralize

from agent import tracing
from agent.models import BUILTIN, Step, Turn
from rebooking.core import history
from rebooking.core.models import Event

Part = dict[str, Any]
"""One part of a stored Pydantic AI message."""

_SUBJECTS = {
    "human": "talking to a person",
    "refund": "a refund",
    "rebook": "new flights",
    "status": "how the trip stands",
    "policy": "the airline's policy",
}
_TOOLS = {
    "get_booking": "Looked at the booking",
    "search_flights": "Searched for flights",
    "search_articles": "Searched the articles",
    "offer_flights": "Prepared an offer of flights",
    "show_offers_again": "Repeated the open offers",
    "show_buttons": "Added the page's buttons",
    "offer_refund": "Prepared a refund offer",
    "offer_cancellation": "Prepared an offer to cancel",
    "offer_compensation": "Prepared a compensation offer",
    "offer_care": "Prepared meal or hotel vouchers",
    "offer_goodwill": "Prepared a goodwill offer",
    "hand_over": "Passed it to staff",
}
_MONEY_STOPPED = {
    "not_owed": "it is not owed",
    "needs_staff": "staff must decide what is owed",
    "amount": "it is not a valid amount",
    "currency": "it is not in the booking's currency",
    "ceiling": "it is more than the assistant may offer",
    "rejected_before": "Finance has rejected it before",
}
_WAITS = {"validation": "Checks", "review": "Review"}


@dataclass
class Row:
    """One line of the timeline."""

    at: datetime
    title: str
    who: str = ""
    about: str = ""
    in_a_turn: bool = False
    milliseconds: int | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    raw: str = ""
    """What the engine was given or gave back, as it was stored."""
    is_trouble: bool = False

    @property
    def dollars(self) -> str:
        return dollars(self.figures["microdollars"]) if self.figures.get("microdollars") else ""


def rows(steps: list[Step], events: Iterable[Event]) -> list[Row]:
    """Return the assistant's steps and the booking's events together, in order."""
    logged = (_event_row(event, subject) for event, subject in history.with_subjects(events))
    return sorted([*_step_rows(steps), *logged], key=lambda row: row.at)


def dollars(microdollars: int) -> str:
    return f"${microdollars / 1_000_000:.4f}"


def _step_rows(steps: list[Step]) -> Iterator[Row]:
    calls: dict[str, Part] = {}
    for step in steps:
        parts: list[Part] = json.loads(step.content)["parts"] if step.content else []
        its_calls = [part for part in parts if part["part_kind"] == "tool-call"]
        calls |= {call["tool_call_id"]: call for call in its_calls}
        if its_calls and step.name == BUILTIN:
            continue  # It says nothing that the tool's own row does not.
        if step.kind == Step.Kind.TOOL:
            parts = [*filter(None, (calls.get(part["tool_call_id"]) for part in parts)), *parts]
        title, about = _describe(step, parts)
        details = step.details
        remarks = (
            about,
            details.get("hand_over") and "Passed to staff before any model was asked.",
            details.get("refused") and f"See the spec, {details['refused']}.",
            details.get("cut_off") and "Cut off, and discarded.",
            details.get("cause"),
            details.get("retry_after") and f"Trying again in {details['retry_after']} s.",
        )
        yield Row(
            step.started_at,
            title,
            about=" ".join(filter(None, remarks)),
            in_a_turn=True,
            milliseconds=step.milliseconds,
            figures=details,
            raw="\n".join(map(_raw, parts)),
            is_trouble=step.kind == Step.Kind.FAULT
            or bool(details.get("refused") or details.get("cut_off")),
        )


def _describe(step: Step, parts: list[Part]) -> tuple[str, str]:
    """Return a step's title, and a sentence or two about it."""
    match step.kind:
        case Step.Kind.TRIAGE:
            subject, sure = _SUBJECTS.get(step.name), step.details.get("confidence")
            about = f"It seemed to be about {subject}." if subject else "It had no usual subject."
            return "Read the message", about + (f" {sure:.0%} sure what to do." if sure else "")
        case Step.Kind.TOOL:
            title = _TOOLS.get(step.name, f"Used {step.name}")
            return title, " ".join(filter(None, map(_tool_part, parts)))
        case Step.Kind.FAULT:
            return "The model failed", f"{step.name}."
    if any(part["part_kind"] == "tool-call" for part in parts):
        return "The model chose a step", ""
    return "Wrote a reply", ""


def _tool_part(part: Part) -> str:
    """Say what a tool was asked, or what it answered."""
    is_call = part["part_kind"] == "tool-call"
    value = part.get("args" if is_call else "content") or {}
    try:
        facts = json.loads(value) if isinstance(value, str) else value
    except ValueError:  # A model can send anything.
        return ""
    if not isinstance(facts, dict):
        return ""
    return _request(facts) if is_call else _result(part["tool_name"], facts)


def _request(arguments: dict[str, Any]) -> str:
    """List a call's arguments in words. Ids mean nothing to a reader, and holds have rows."""
    wanted = [
        name.replace("_", " ") + ("" if value is True else f" “{value}”")
        for name, value in arguments.items()
        if name != "hold" and (value is True or (value and isinstance(value, str)))
    ]
    return f"Asked with: {', '.join(wanted)}." if wanted else ""


def _result(tool: str, result: dict[str, Any]) -> str:
    if "error" in result:
        return f"Refused: {result['error']}"
    if tool == "search_flights":
        return _found("option", [_flights(option) for option in result.get("flights", [])])
    if "passages" in result:
        return _found("passage", [f"“{passage['title']}”" for passage in result["passages"]])
    cards = [
        offer.get("amount") or " then ".join(map(_flights, offer.get("flights", [])))
        for offer in result.get("offers", [])
    ]
    return f"Card{pluralize(cards)}: {'; '.join(cards)}." if cards else ""


def _found(noun: str, names: list[str]) -> str:
    if not names:
        return "Found nothing."
    return f"Found {len(names)} {noun}{pluralize(names)}: {'; '.join(dict.fromkeys(names))}."


def _flights(first: dict[str, Any]) -> str:
    legs = [first, *first.get("then", [])]
    return " then ".join(f"{leg['flight']} {leg['from']}–{leg['to']}" for leg in legs)


def _raw(part: Part) -> str:
    is_call = part["part_kind"] == "tool-call"
    value = part.get("args" if is_call else "content") or ""
    text = value if isinstance(value, str) else json.dumps(value, indent=1, ensure_ascii=False)
    return f"{part['tool_name']}({text})" if is_call else text


def _event_row(event: Event, subject: Any) -> Row:
    row = Row(event.at, str(event), event.actor, history.describe(event, subject))
    if event.kind.startswith("guardian."):
        if blocked_by := event.data["blocked_by"]:
            verdict = _MONEY_STOPPED.get(blocked_by, blocked_by)
        else:
            is_for_finance = event.data["finance_will_decide"]
            verdict = "Finance will decide" if is_for_finance else "within the limits"
        row.about = f"{event.data['amount'] or 'No sum'}: {verdict}."
        row.is_trouble = bool(blocked_by)
    elif isinstance(subject, Turn):
        row.title = "Finished" if event.kind == "turn.ended" else row.title
        if (said := subject.marked_mode) and said != subject.mode:
            row.about += f". The model said that it was {Turn.DOING.get(said, said)}."
    elif waits := [
        span for span in tracing.spans_of_event(event, subject) if span.end > span.start
    ]:
        took = (waits[0].end - waits[0].start) / timedelta(seconds=1)
        row.title = f"{_WAITS[waits[0].name]}: {row.title.lower()}"
        row.about = f"After {took:.1f} s."
    row.in_a_turn = event.actor_kind == "assistant"
    return row
