from typing import Any

from django import forms
from django.http import QueryDict

from agent.content import Content
from agent.releases import checks
from agent.runtime import shipped
from rebooking.core.errors import Invalid
from rebooking.core.forms import Form, Text

_SETTINGS = (*checks.NUMBERS, "thinking")


def _text(label: str, *, rows: int, **options: Any) -> Text:
    return Text(label=label, required=False, widget=forms.Textarea({"rows": rows}), **options)


class NoteForm(Form):
    note = forms.CharField(label="What it is meant to change", required=False)


class DraftForm(NoteForm):
    """Starts from one release's content. `checks` has the rules."""

    model = forms.CharField()
    temperature = forms.FloatField(required=False)
    top_p = forms.FloatField(label="Top p", required=False)
    max_tokens = forms.IntegerField(label="Max tokens", required=False)
    seed = forms.IntegerField(required=False)
    thinking = forms.ChoiceField(
        choices=[("", "The model's own"), *((each, each) for each in checks.THINKING)],
        required=False,
    )
    prompt = _text("System prompt", rows=22)
    spec = _text("Spec", rows=24)
    new_skill_name = forms.CharField(label="Name of a new skill", required=False)
    new_skill = _text("Text of a new skill", rows=6)

    def __init__(self, data: QueryDict | None, *, start: Content) -> None:
        initial = {"model": start.model, "prompt": start.prompt, "spec": start.spec}
        super().__init__(data, initial=initial | dict(start.settings), label_suffix="")
        self.start = start
        self.fields["tools"] = forms.MultipleChoiceField(
            choices=[(tool.name, tool.name) for tool in shipped.every_tool()],
            initial=start.tool_names,
            widget=forms.CheckboxSelectMultiple,
            required=False,
        )
        for name, text in start.skills.items():
            self.fields[f"skill-{name}"] = _text(f"Skill {name}", rows=12, initial=text)

    def skill_fields(self) -> list[forms.BoundField]:
        return [self[f"skill-{name}"] for name in self.start.skills]

    def setting_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in _SETTINGS]

    def content(self) -> Content:
        typed = self.values()
        skills = {name: text for name in self.start.skills if (text := typed[f"skill-{name}"])}
        if typed["new_skill_name"] or typed["new_skill"]:
            if typed["new_skill_name"] in skills:
                raise Invalid(f"There is a skill called {typed['new_skill_name']} already.")
            skills[typed["new_skill_name"]] = typed["new_skill"]
        return Content(
            spec=typed["spec"],
            prompt=typed["prompt"],
            skills=skills,
            tools=shipped.tools(typed["tools"]),
            model=typed["model"],
            settings={name: typed[name] for name in _SETTINGS if typed[name] not in (None, "")},
        )
