"""What the validation gate's findings mean for someone who wants to send."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django import forms

from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, MultilineField
from review import drafts
from review.checks import pipeline
from review.checks.report import Backing, Report
from review.models import Conversation, Draft

Objection = dict[str, Any]
"""A finding with the words that it is about, as it is stored and shown."""


@dataclass(frozen=True)
class Overruling:
    """It covers only the objections that its author was shown, which `keys` names."""

    reason: str = ""
    keys: Collection[str] = ()


NOT_OVERRULED = Overruling()


class Stopped(Refusal):
    status = 422
    code = "stopped_by_checks"

    def __init__(self, objections: list[Objection]) -> None:
        self.objections = objections
        if all(each["can_be_overruled"] for each in objections):
            super().__init__("Not sent. Mend what the checks found, or say why it is right.")
        else:
            super().__init__("Not sent. Take out the other customer's data.")


def backing_of(draft: Draft, text: str) -> Backing:
    offers = list(draft.offers.all())
    return Backing(offers, draft.sources, draft.flights, by_staff=text != draft.text)


def in_report(report: Report, text: str) -> list[Objection]:
    objections = {}
    for finding in report.findings:
        quote = text[finding.start : finding.end]
        key = hashlib.sha256(f"{finding.kind} {quote}".encode()).hexdigest()[:16]
        objections[key] = {
            "key": key,
            "kind": finding.kind.value,
            "label": finding.kind.label,
            "quote": quote,
            "why": finding.why,
            "can_be_overruled": finding.can_be_overruled,
        }
    return list(objections.values())


def check_still_true(draft: Draft) -> None:
    """Raise Overtaken if the draft's own words fail now, since they passed when it was queued."""
    report = pipeline.check(draft.conversation, draft.text, backing_of(draft, draft.text))
    if report.findings:
        raise drafts.Outdated("The records have changed since this was drafted.")


def require_draft_clear(draft: Draft, text: str, overruling: Overruling) -> Report:
    """As `clear`, but objections that the records have brought on are nobody's to answer."""
    try:
        report = require_clear(draft.conversation, text, backing_of(draft, text), overruling)
    except Stopped:
        check_still_true(draft)
        raise
    if report.findings:
        check_still_true(draft)
    return report


def require_clear(
    conversation: Conversation, text: str, backing: Backing, overruling: Overruling
) -> Report:
    """Raise Stopped unless the text passes, or every objection to it has been overruled."""
    report = pipeline.check(conversation, text, backing)
    objections = in_report(report, text)
    is_answered = overruling.reason.strip() and all(
        each["can_be_overruled"] and each["key"] in overruling.keys for each in objections
    )
    if objections and not is_answered:
        raise Stopped(objections)
    return report


class ReplyForm(Form):
    """Words for a passenger, with the fields of `review/_objections.html`."""

    text = MultilineField(label="Reply", required=False)
    overrule = MultilineField(label="Why it is right", max_length=500, required=False)
    overruled = forms.CharField(max_length=4_000, required=False)

    def values(self) -> dict[str, Any]:
        values = dict(super().values())
        overruling = Overruling(values.pop("overrule"), values.pop("overruled").split())
        return {**values, "overruling": overruling}
