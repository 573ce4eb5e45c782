"""A draft in the passenger's language, from the assistant's turn to the door."""

import re

import pytest

from agent.runtime import rounds, screening
from rebooking.core.errors import NotAllowed
from rebooking.privacy import inventory
from review import door, drafts, sampling
from review.checks.objections import Stopped
from review.models import Category, Draft, Review
from review.queue import decisions, intake
from tests.agent.moves import call
from tests.review.helpers import drafted, press
from tests.world import fresh

SORRY, REFUND = "I am sorry.", "Your fare was $212.50."
LO_SIENTO, REEMBOLSO = "Lo siento.", "Su tarifa fue de 212,50 US$."
ENGLISH, SPANISH = f"{SORRY}\n\n{REFUND}", f"{LO_SIENTO}\n\n{REEMBOLSO}"
BOTH = f"<executor>{ENGLISH}\n<translation>\n{SPANISH}\n</translation>"


@pytest.fixture
def draft(desk, booking):
    return drafted(desk, booking, text=ENGLISH, language="es", translation=SPANISH)


@pytest.fixture
def in_spanish(monkeypatch):
    monkeypatch.setattr(screening.Screening, "language_for", lambda *_: "es")


def shown_on(page):
    return re.search(r'name="shown" value="(\w+)"', page.text)[1]


def test_a_model_is_asked_for_both_and_tries_again_without_one(desk, booking, script, in_spanish):
    given = script(SPANISH, BOTH, BOTH)
    desk.write(booking, "Help")
    desk.settle()
    desk.settle()
    first, second = Draft.objects.all()
    assert "The passenger reads Spanish" in str(given[0])
    assert (first.state, first.findings[-1]["kind"]) == ("failed", "translation")
    assert (second.text, second.translation, second.is_from_catalogue) == (ENGLISH, SPANISH, False)

    sent = desk.send()
    assert (sent.text, sent.language, sent.translations) == (SPANISH, "es", {"en": ENGLISH})
    desk.write(booking, "Help again")
    desk.settle()
    assert SORRY in str(given[2])
    assert LO_SIENTO not in str(given[2])


def test_a_wrong_figure_in_a_translation_fails_the_draft(desk, booking):
    wrong = SPANISH.replace("212", "312")
    draft = drafted(desk, booking, text=ENGLISH, language="es", translation=wrong)
    assert (draft.state, draft.findings[0]["quote"]) == ("failed", "312,50 US$")


def test_the_desks_own_wording_comes_from_its_catalogue(desk, booking, script, in_spanish):
    script(*[call("offer_refund")] * 3)
    desk.write(booking, "Help")
    desk.settle()
    sent = desk.send()
    assert (sent.english, sent.text[:12]) == (rounds.PLAIN_REPLY, "Esto es lo q")


def test_only_the_catalogues_translation_may_go_unread(desk, monkeypatch):
    monkeypatch.setattr(sampling, "is_periodic_for", lambda _: True)
    monkeypatch.setattr(sampling, "is_sampled", lambda *_, **__: False)
    about = {"text": SORRY, "language": "es", "queued": False}
    by_model = drafted(desk, desk.booking(), translation=LO_SIENTO, **about)
    with pytest.raises(NotAllowed, match="A model translated it"):
        door.send_unreviewed(by_model)

    about["is_from_catalogue"] = True
    with pytest.raises(drafts.Outdated):  # As for any new draft that the door's checks stop.
        door.send_unreviewed(drafted(desk, desk.booking(), translation="Le doy 5 €.", **about))
    own = drafted(desk, desk.booking(), translation=LO_SIENTO, **about)
    intake.admit(own.pk)
    assert (fresh(own).sent_as.text, fresh(own).sent_as.sent_by) == (LO_SIENTO, None)


def test_staff_see_both_texts_and_the_passenger_one(draft, reviewer, passenger, page):
    assert '<span class="pill">Spanish</span>' in reviewer.get("/review/").text
    opened = reviewer.get(draft.get_absolute_url()).text
    assert all(words in opened for words in (REFUND, REEMBOLSO, 'lang="es"', "A model wrote the"))
    press(reviewer, draft, "send", ENGLISH, translation=SPANISH.replace("\n", "\r\n"))
    assert fresh(draft).review.verdict == "sent"
    timeline = reviewer.get(draft.conversation.get_absolute_url()).text
    assert all(words in timeline for words in (REFUND, REEMBOLSO))
    theirs = passenger.get(page).text
    assert (REEMBOLSO in theirs, REFUND in theirs) == (True, False)


@pytest.mark.parametrize(
    ("edit", "sent", "language"),
    [
        (REFUND, REEMBOLSO, "es"),
        (f"Thank you.\n\n{REFUND}", f"Thank you.\n\n{REEMBOLSO}", "es"),
        ("Thank you.", "Thank you.", ""),
    ],
)
def test_an_edit_of_the_english_is_shown_before_it_is_sent(draft, reviewer, edit, sent, language):
    refused = press(reviewer, draft, "send", edit, translation=SPANISH)
    assert "What the passenger will get" in refused.text
    assert fresh(draft).state == "waiting"
    press(reviewer, draft, "send", edit, translation=SPANISH, shown=shown_on(refused))
    message = fresh(draft).sent_as
    assert (message.text, message.english, message.language) == (sent, edit, language)


def test_an_edited_translation_is_saved_checked_and_kept_by_undo(desk, draft, reviewer):
    desk.policy(undo_time="4s")
    better = SPANISH.replace(LO_SIENTO, "Lo lamento.")
    typing = {"text": ENGLISH, "translation": f"{better} Y 5 € más.", "is_changed": True}
    answer = reviewer.post(f"{draft.get_absolute_url()}keep/", typing).json()
    assert "The translation differs" in answer["checks"]
    assert "A person wrote the Spanish" in answer["outgoing"]
    assert "Y 5 € más." in reviewer.get(draft.get_absolute_url()).text
    assert press(reviewer, draft, "send", **typing).status_code == 422

    press(reviewer, draft, "send", ENGLISH, translation=better)
    assert (fresh(draft).review.verdict, fresh(draft).review.translation) == ("edited", better)
    assert '<ins class="good">lamento.' in reviewer.get(draft.get_absolute_url()).text
    decisions.undo(draft, actor=desk.reviewer)
    assert "Lo lamento." in reviewer.get(draft.get_absolute_url()).text

    # Its English now changes too, so someone must say that the two still agree.
    refused = press(reviewer, draft, "send", f"Thank you.\n\n{REFUND}", translation=better)
    assert 'type="checkbox" name="shown"' in refused.text
    assert fresh(draft).state == "waiting"


def test_the_door_itself_drops_a_stale_paragraph_and_stops_a_wrong_one(desk, draft):
    desk.policy(undo_time="4s")
    review = decisions.send(draft, text=ENGLISH, actor=desk.reviewer)
    review.translation = SPANISH.replace("212", "312")
    with pytest.raises(Stopped):
        door.carry_out(review)
    review.text, review.translation = f"Thank you.\n\n{REFUND}", SPANISH
    door.carry_out(review)
    assert fresh(draft).sent_as.text == f"Thank you.\n\n{REEMBOLSO}"


def test_erasure_leaves_no_translation(desk, booking, draft):
    edit = SPANISH.replace(LO_SIENTO, "Lo lamento.")
    decisions.send(
        draft, text=ENGLISH, translation=edit, category=Category.MODEL, actor=desk.reviewer
    )
    for part in inventory.erased:
        part.erase(part.rows([booking.pk]))
    draft, review = fresh(draft), Review.objects.get()
    left = (draft.translation, draft.translation_edit, review.translation, draft.sent_as.english)
    assert left == ("", "", "", "")
