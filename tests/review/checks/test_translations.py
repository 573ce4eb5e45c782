"""A translation must have exactly the figures of its English."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rebooking.core import times
from rebooking.core.money import REFERENCE_RATES, Money
from rebooking.core.phrases import in_language, joined
from review.checks import Backing, check, translations
from review.checks.records import Records
from review.checks.report import Translation

# Each is the English, a tag, a faithful translation, and then changes to it that must be stopped.
CASES = [
    (
        "B6 611 leaves EWR on Mon 8 Feb, 7:05 pm EST and lands at 10:10 pm.",
        "es",
        "El B6 611 sale de EWR el lun, 8 feb, 19:05 EST y llega a las 10:10 p. m.",
        "B6 611>B6 612|B6>AA|EWR>JFK|lun>mar|8 feb>8 mar|8 feb>9 feb|19:05>7:05|EST>CET"
        "|p. m.>a. m.|el lun, >|llega>llega el viernes|llega>llega en julio",
    ),
    (
        "It leaves at 7 pm on Tuesday, February 9, 2027, and the next at 12:30 pm.",
        "fr-ca",
        "Il part à 19 h le mardi 9 février 2027, et le suivant à 12 h 30.",
        "19 h>7 h|mardi>jeudi|2027>2028|12 h 30>0 h 30|février>janvier",
    ),
    (
        "It leaves at 12:30 pm on Monday, or at 7 pm.",
        "de",
        "Er startet um 12:30 am Montag oder um 7 Uhr abends.",
        "abends>morgens|Montag>Sonntag|12:30>12:35",
    ),
    (
        "We owe you €1,200.50 and a voucher for $15.",
        "de",
        "Wir schulden Ihnen 1.200,50 € und einen Gutschein über fünfzehn Dollar.",
        "1.200,50>1.200,05|1.200,50>120,50|€>£|fünfzehn>fünfzig|Dollar>Euro| Dollar>"
        "|einen>zwei|Gutschein>Gutschein und zweihundert Euro",
    ),
    ("It pays 700 from 6 hours.", "es", "Paga 700 a partir de 6 horas.", "700>600|horas>días"),
    ("Claim within one year.", "de", "Melden Sie es innerhalb eines Jahres.", "Jahres>Monats"),
    ("Your refund is $1,200.", "es", "Su reembolso es de 1200 US$.", "1200>1,200|US$>CAD"),
    ("Your refund is $200.", "es-mx", "Su reembolso es de USD 200.", "USD >$|200>200 mil"),
    ("Your refund is $200.", "fr-ca", "Nous vous devons 200 $ US.", "$ US>$|200>deux mille"),
    (
        "It takes 7 business days, and seats are held for an hour.",
        "de",
        "Es dauert 7 Werktage, und die Plätze bleiben eine Stunde reserviert.",
        "7>acht|Werktage>Wochen|eine Stunde>einen Tag|eine Stunde>2 Stunden"
        "|dauert>dauert eine Woche und",
    ),
    (
        "You are 2 hours 30 minutes late, so you both get 50%.",
        "fr",
        "Vous avez deux heures 30 min de retard, donc vous recevez tous les deux 50 %.",
        "deux heures>trois heures|30 min>30 jours|50 %>50 €|les deux>les trois",
    ),
    (
        "Ada flies on B6 611 to Santo Domingo, and Bo keeps 1 seat under EU 261.",
        "es",
        "Ada vuela en el B6 611 a Santo Domingo, y Bo conserva una plaza según el CE 261/2004.",
        "Ada>Bo|y Bo>y él|una plaza>dos plazas|261>262",
    ),
    (
        "Call 1-800-555-0100, write to a@example.com or see example.com/help.",
        "fr",
        "Appelez le 1-800-555-0100, écrivez à a@example.com ou consultez example.com/help.",
        "0100>0101|a@>b@|/help>/aide|example.com/>ex\N{CYRILLIC SMALL LETTER A}mple.com/",
    ),
    (
        "From “Refunds”: We pay within 7 business days of Monday.",
        "es",
        "De «Refunds»: We pay within 7 business days of Monday.",
        "7>8|Monday>Friday",
    ),
]


@pytest.fixture
def conversation(desk):
    return desk.conversation(desk.booking(party=2))


@pytest.fixture
def differences(conversation):
    records = Records(conversation, Backing())

    def compare(english, tag, text):
        findings, _ = translations.compare(english, Translation(text, tag), records)
        return [finding.why for finding in findings]

    return compare


def test_a_faithful_translation_passes_and_any_change_to_a_figure_is_stopped(differences):
    assert [(text, found) for *case, text, _ in CASES if (found := differences(*case, text))] == []
    missed = [
        (text, change)
        for english, tag, text, changes in CASES
        for change in changes.split("|")
        if not differences(english, tag, text.replace(*change.split(">"), 1))
    ]
    assert missed == []


def test_figures_cannot_change_places_or_paragraphs(differences):
    english = "The fare is $10 and the tax is $20.\n\nIt leaves at 1:00 pm and lands at 4:05 pm."
    pattern = "La tarifa es {} y la tasa {}.\n\nSale a las {} y llega a las {}."
    right = ("10 US$", "20 US$", "13:00", "16:05")

    def reordered(*order):
        return differences(english, "es", pattern.format(*(right[at] for at in order)))

    assert reordered(0, 1, 2, 3) == []
    moved = "Each {} must come as often as in the English, and in the same order."
    assert reordered(1, 0, 3, 2) == [moved.format("sum"), moved.format("time")]
    assert "This lacks the English's sum, “$20”." in reordered(0, 2, 1, 3)
    assert differences(english, "es", pattern.format(*right).replace("\n\n", " ")) == [
        "The translation must have one paragraph for each of the English's 2."
    ]


def test_whatever_the_desk_writes_in_a_region_agrees_with_its_english(differences):
    start = datetime(2027, 1, 1, 0, 30, tzinfo=ZoneInfo("America/New_York"))
    moments = [start + timedelta(days=31 * step, hours=2 * step) for step in range(12)]
    figures = [
        *(write(at) for at in moments for write in (times.moment, times.full_date)),
        *(str(Money(123_456_705, currency)) for currency in REFERENCE_RATES),
        *(str(Money(minor, "USD")) for minor in (5, 120_000)),
        *(times.spoken_duration(timedelta(minutes=count)) for count in (1, 61, 150, 10_080)),
    ]
    text = joined(figures, "; ")
    for tag in ("es", "es-mx", "es-us", "es-ar", "fr", "fr-ca", "fr-ch", "de", "de-at", "de-ch"):
        assert differences(text, tag, in_language(text, tag)) == [], tag


def test_links_markup_and_personal_data_are_stopped_in_a_translation(desk, conversation):
    other = desk.booking(passengers=[("Ivo", "Marchetti")])

    def kinds(text, tag="es"):
        backing = Backing(translation=Translation(text, tag))
        return {one.kind.value for one in check(conversation, "Thank you.", backing).findings}

    assert (
        kinds("Gracias.") == kinds("Danke, Ihre Buchung war in Name und Person gut.", "de") == set()
    )
    assert "link" in kinds("Gracias. Vea pagos (dot) com.")
    assert kinds("Gracias. {nombre}") == {"markup"}
    assert kinds("Gracias, de parte de Ivo Marchetti.") == {"other_customer"}
    assert kinds("Gracias, de parte de Robert Zimmer.") == {"personal_data"}
    assert "other_customer" in kinds(f"Gracias. Escriba a {other.email}.")
