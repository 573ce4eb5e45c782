"""The pages and the command."""

from io import StringIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from agent.models import Release
from agent.releases import drafting
from agent.runtime import catalogue
from tests.agent.evaluation.helpers import passed
from tests.agent.releases.helpers import drafted, earn_a_step, on_trial


@pytest.fixture
def admin(desk, first):
    return desk.browser(desk.admin)


def save(admin, **typed):
    form = admin.get("/releases/1/draft/").context["form"]
    shown = {field.name: field.value() for field in form if field.value() is not None}
    return admin.post("/releases/1/draft/", shown | typed, follow=True)


def run(*arguments):
    printed = StringIO()
    call_command("releases", *map(str, arguments), stdout=printed, stderr=StringIO())
    return printed.getvalue()


def test_a_draft_shows_its_difference_as_text_and_changes_nothing_live(admin, first):
    typed = {"prompt": f"{first.content.prompt} <b>Hurry</b>", "skill-refunds": ""}
    typed |= {"new_skill_name": "tone", "new_skill": "Be warm.", "tools": ["hand_over"]}

    page = save(admin, **typed, model="openai:some", temperature="0").text

    for part in ("&lt;b&gt;Hurry&lt;/b&gt;</ins>", "Skill refunds: left out", "Skill tone: added"):
        assert part in page
    assert "Tool get_booking: left out" in page
    assert "price is not known" in page
    assert (catalogue.find("2").content.settings, catalogue.live()) == ({"temperature": 0}, first)
    assert "already" in save(admin, **typed, model="openai:some", temperature="0.0").text


@pytest.mark.slow
def test_what_is_refused_comes_back_with_everything_typed(admin):
    for typed, cause in (
        ({"model": "gpt"}, "The model can be"),
        ({"temperature": "warm"}, "Temperature: Enter a number"),
        ({"seed": "1"}, "takes no settings"),
        ({"new_skill": "Nameless."}, "cannot name a skill"),
        ({"new_skill_name": "refunds", "new_skill": "Twice."}, "called refunds already"),
        ({"note": "n" * 201}, "201 characters"),
    ):
        refused = save(admin, prompt="An hour of work.", **typed)
        assert refused.status_code == 400
        assert all(words in refused.text for words in (cause, "An hour of work.", *typed.values()))
    assert "Nothing differs" in save(admin).text
    assert Release.objects.count() == 1


def test_uploaded_files_are_laid_over_the_live_release(admin, first):
    def upload(name):
        sent = {"files": [SimpleUploadedFile(name, b"Be brief.")], "note": "Shorter"}
        return admin.post("/releases/upload/", sent, follow=True).text

    assert all(words in upload("prompt.doc") for words in ("no place", 'value="Shorter"'))
    assert "Release 2 is drafted" in upload("prompt.md")
    content = catalogue.find("2").content
    assert (content.prompt, content.skills) == ("Be brief.", first.content.skills)


@pytest.mark.slow
def test_a_lead_can_compare_and_roll_back_but_an_auditor_only_looks(desk, first):
    trial = on_trial()
    earn_a_step(desk, trial)
    lead, auditor = desk.browser(desk.lead), desk.browser(desk.auditor)
    compare = trial.get_absolute_url()

    assert all(
        words in lead.get(compare).text for words in ("95%", "No worse", "Veto", "Roll back")
    )
    for page in ("/releases/", "/releases/1/", "/releases/2/", "/releases/2/draft/", compare):
        assert "<form" not in auditor.get(page).text.partition("<main")[2].replace(
            '<form class="columns drafting"', ""
        )
    assert lead.post("/releases/2/roll-out/").status_code == 403
    back, why = f"{compare}roll-back/", {"reason": "It is curt."}
    assert "Give a reason" in lead.post(back, {"reason": " "}, follow=True).text
    assert "Release 2 is rolled back" in lead.post(back, why, follow=True).text
    assert "It is curt." in auditor.get("/releases/2/").text
    assert "no longer answering" in lead.post(back, why, follow=True).text


def test_cost_per_round_follows_the_length_and_the_price(first, settings):
    settings.DESK_MODEL, settings.DESK_MODEL_PRICE = "openai:some", (3.0, 15.0)
    short, long = (
        drafting.cost_per_round(drafted(line, model="openai:some")) for line in ("a", "a" * 4001)
    )
    assert long.uncached - short.uncached == pytest.approx(0.003)
    assert drafting.cost_per_round(drafted(model="openai:other")).uncached is None
    known = drafting.cost_per_round(drafted(model="openai:gpt-4o"))
    assert 0 < known.cached < known.uncached


def test_the_command_exports_drafts_rolls_out_and_rolls_back(first, tmp_path):
    run("export", "live", tmp_path / "next")
    assert run("draft", tmp_path / "next") == "1\n"
    (tmp_path / "next" / "prompt.md").write_text("Be brief.")
    (tmp_path / "next" / "release.toml").write_text('model = "openai:some"')
    assert run("draft", tmp_path / "next", "--note", "Shorter") == "2\n"
    for arguments, cause in (
        (("roll-out", 2), "cannot be rolled out"),
        (("roll-back", 2), "never been rolled out"),
        (("roll-back", "live"), "no earlier release"),
        (("export", 3, tmp_path), "no release “3”"),
        (("draft", tmp_path), "no file to draft from"),
        (("switch",), "No change of DESK_MODEL"),
    ):
        with pytest.raises(CommandError, match=cause):
            run(*arguments)

    passed(catalogue.find("2"))
    run("roll-out", 2)
    assert run().splitlines()[1].split("\t")[2:] == ["Rolling out, 10%", "openai:some", "Shorter"]
    assert run("roll-back", 2) == "Release 2 is rolled back. Release 1 is live.\n"
