from typing import Any

from django import forms

from rebooking.core.forms import Form, Text
from review.checks.objections import Overruling


class ReplyForm(Form):
    """Words for a passenger, with the fields of `review/_objections.html`."""

    text = Text(label="Reply", required=False)
    overrule = Text(label="Why it is right", max_length=500, required=False)
    overruled = forms.CharField(max_length=4_000, required=False)

    def values(self) -> dict[str, Any]:
        values = dict(super().values())
        overruling = Overruling(values.pop("overrule"), values.pop("overruled").split())
        return {**values, "overruling": overruling}
