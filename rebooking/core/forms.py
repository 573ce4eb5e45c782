"""The base form, and the forms and fields that several pages share."""

import re
from typing import Any

from django import forms

from rebooking.core.errors import Invalid
from rebooking.core.phrases import Phrase, phrase
from rebooking.core.tables import MAX_FILE_SIZE


class MultilineField(forms.CharField):
    """Text from a textarea. Browsers send each line break as CRLF, which is stored as LF."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Form(forms.Form):
    """A form that checks only the shape of a POST.

    Business rules belong in the function that the view then calls.
    """

    def values(self) -> dict[str, Any]:
        """Return the cleaned data, or raise Invalid with the first error."""
        if not self.is_valid():
            name, errors = next(iter(self.errors.items()))
            error = Phrase.of(lambda: errors[0])
            raise Invalid(phrase("{field}: {error}", field=self[name].label, error=error))
        return self.cleaned_data


class ReasonForm(Form):
    reason = MultilineField(max_length=500, required=False)


class SearchForm(Form):
    q = forms.CharField(max_length=100, required=False)

    def query(self) -> str:
        """Return the search text, or "" if it is not valid."""
        return str(self.cleaned_data["q"]) if self.is_valid() else ""


class IdListField(forms.Field):
    """The ids of the records that were ticked in a list, in the order shown."""

    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: Any) -> list[int]:
        if not all(re.fullmatch(r"[0-9]{1,18}", item) for item in value or []):
            raise forms.ValidationError(phrase("That is not one of the choices."))
        return list(dict.fromkeys(map(int, value or [])))


class UploadField(forms.FileField):
    """An uploaded file, as bytes. One over `largest` bytes is refused before it is read."""

    def __init__(self, *, largest: int, **options: Any) -> None:
        super().__init__(**options)
        self.largest = largest

    def clean(self, data: Any, initial: Any = None) -> bytes:
        file = super().clean(data, initial)
        if file and file.size > self.largest:
            too_large = phrase("The file is over {size} MB.", size=self.largest // 2**20)
            raise forms.ValidationError(too_large)
        return file.read() if file else b""


class TableForm(Form):
    """An upload of a small CSV or XLSX file."""

    file = UploadField(largest=MAX_FILE_SIZE)
