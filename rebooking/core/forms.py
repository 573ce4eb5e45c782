from typing import Any

from django import forms

from rebooking.core.errors import Invalid


class Text(forms.CharField):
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
    reason = Text(max_length=500, required=False)


class SearchForm(Form):
    q = forms.CharField(max_length=100, required=False)

    def query(self) -> str:
        return str(self.cleaned_data["q"]) if self.is_valid() else ""
