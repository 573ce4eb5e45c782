import re
from typing import Any

from django import forms

from rebooking.core.errors import Invalid
from rebooking.core.tables import MAX_FILE_SIZE


class MultilineField(forms.CharField):
    """Multi-line text. Browsers send each line break as two characters; it is kept as one."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Form(forms.Form):
    """Checks the shape of a POST. The rules are in the function that the view then calls."""

    def values(self) -> dict[str, Any]:
        if not self.is_valid():
            name, errors = next(iter(self.errors.items()))
            raise Invalid(f"{self[name].label}: {errors[0]}")
        return self.cleaned_data


class ReasonForm(Form):
    reason = MultilineField(max_length=500, required=False)


class SearchForm(Form):
    q = forms.CharField(max_length=100, required=False)

    def query(self) -> str:
        return str(self.cleaned_data["q"]) if self.is_valid() else ""


class IdListField(forms.Field):
    """The records that were ticked in a list, in the order shown."""

    widget = forms.CheckboxSelectMultiple

    def to_python(self, value: Any) -> list[int]:
        if not all(re.fullmatch(r"[0-9]{1,18}", each) for each in value or []):
            raise forms.ValidationError("That is not one of the choices.")
        return list(dict.fromkeys(map(int, value or [])))


class UploadField(forms.FileField):
    """A file's bytes, refused before they are read if there are too many."""

    def __init__(self, *, largest: int, **options: Any) -> None:
        super().__init__(**options)
        self.largest = largest

    def clean(self, data: Any, initial: Any = None) -> bytes:
        file = super().clean(data, initial)
        if file and file.size > self.largest:
            raise forms.ValidationError(f"The file is over {self.largest // 2**20} MB.")
        return file.read() if file else b""


class TableForm(Form):
    file = UploadField(largest=MAX_FILE_SIZE)
