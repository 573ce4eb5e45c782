"""Turns the checks' findings into objections, which stop a reply unless its sender overrules them.

A finding points at a span of text. An objection adds the quoted words and a stable key, so that it
can be stored, shown on a page, and named in an overruling.
"""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django import forms

from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, MultilineField
from review import drafts
from review.checks import pipeline
from review.checks.report import Backing, Report, Translation
from review.models import Conversation, Draft
from review.translated import Reply

Objection = dict[str, Any]
"""A finding as it is stored and shown. `in_report` gives its keys."""


@dataclass(frozen=True)
class Overruling:
    """A sender's reason for sending despite objections.

    It covers only the objections in `keys`, which are those that the sender was shown.
    """

    reason: str = ""
    keys: Collection[str] = ()


NOT_OVERRULED = Overruling()


class Stopped(Refusal):
    """The reply was not sent, because of objections that were not or cannot be overruled."""

    status = 422
    code = "stopped_by_checks"

    def __init__(self, objections: list[Objection]) -> None:
        self.objections = objections
        if all(objection["can_be_overruled"] for objection in objections):
            super().__init__("Not sent. Mend what the checks found, or say why it is right.")
        else:
            super().__init__("Not sent. Take out the other customer's data.")


class ReplyForm(Form):
    """A reply's text, with the overruling fields that `review/_objections.html` renders."""

    text = MultilineField(label="Reply", required=False)
    overrule = MultilineField(label="Why it is right", max_length=500, required=False)
    overruled = forms.CharField(max_length=4_000, required=False)

    def values(self) -> dict[str, Any]:
        values = dict(super().values())
        overruling = Overruling(values.pop("overrule"), values.pop("overruled").split())
        return {**values, "overruling": overruling}


def require_clear(
    conversation: Conversation, text: str, backing: Backing, overruling: Overruling
) -> Report:
    """Run the checks, and raise `Stopped` unless every objection to `text` is overruled."""
    report = pipeline.check(conversation, text, backing)
    objections = in_report(report, text)
    is_overruled = overruling.reason.strip() and all(
        objection["can_be_overruled"] and objection["key"] in overruling.keys
        for objection in objections
    )
    if objections and not is_overruled:
        raise Stopped(objections)
    return report


def require_draft_clear(
    draft: Draft, text: str, backing: Backing, overruling: Overruling
) -> Report:
    """Like `require_clear`, for a draft or a reviewer's edit of it.

    Raise `Outdated` instead if the objections are due to changed records. A reviewer may not
    overrule those: the draft is written again.
    """
    try:
        report = require_clear(draft.conversation, text, backing, overruling)
    except Stopped:
        check_still_true(draft)
        raise
    if report.findings:
        check_still_true(draft)
    return report


def check_still_true(draft: Draft) -> None:
    """Raise `Outdated` if the draft's original text fails the checks.

    It passed them when it was queued, so a failure means that the records have changed.
    """
    report = pipeline.check(draft.conversation, draft.text, backing_of(draft, draft.text))
    if report.findings:
        raise drafts.Outdated("The records have changed since this was drafted.")


def backing_of(draft: Draft, text: str, translation: str | None = None) -> Backing:
    """Return what goes with `text` as this draft's reply: offers, articles, flights, translation.

    `translation` is the draft's as a reviewer left it. Any part of it whose English has changed is
    left out, so no caller can have that checked or sent.
    """
    offers, translated = drafts.offers_of(draft), None
    reply = Reply(draft, text, draft.translation if translation is None else translation)
    if draft.state == Draft.State.NEW and draft.language:  # As written, even if it is missing.
        translated = Translation(draft.translation, draft.language)
    elif reply.translation:
        translated = Translation(reply.translation, draft.language, by_staff=reply.is_edited)
    return Backing(offers, draft.sources, draft.flights, text != draft.text, translated)


def in_report(report: Report, text: str) -> list[Objection]:
    """Return the report's findings as objections, one for each kind and quotation."""
    objections = {}
    for finding in report.findings:
        quote = (report.translation if finding.in_translation else text)[
            finding.start : finding.end
        ]
        # A paragraph of a translation can lack several figures, and each needs its own overruling.
        which = f"{finding.why} {quote}" if finding.in_translation else quote
        key = hashlib.sha256(f"{finding.kind} {which}".encode()).hexdigest()[:16]
        objections[key] = {
            "key": key,
            "kind": finding.kind.value,
            "label": finding.kind.label,
            "quote": quote,
            "why": finding.why,
            "can_be_overruled": finding.can_be_overruled,
        }
    return list(objections.values())
