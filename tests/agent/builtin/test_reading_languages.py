"""Reading Spanish, French and German, with labels given in place of the classifier's.

It is Thursday 7 February 2013 at 10:00. Ada, Bo and the child Cy fly from Newark on Friday, and
back on Tuesday. The flights are those of `test_choosing.py`.
"""

from dataclasses import replace

import pytest

from agent.builtin import choosing, directions, parts, plan, simple_parts, wishes
from agent.builtin.answering import Answering
from agent.builtin.memory import Memory
from agent.builtin.people import Party
from agent.language import places, sums, times
from agent.language.reading import Intent, Label, Reading, Role
from rebooking.core import languages
from rebooking.core.airports import table
from tests.agent.builtin.test_choosing import JOURNEY, NOW, TIMETABLE, search
from training import dataset

OUT = JOURNEY | {"trouble": "cancelled", "flight": "B6 100"}
BACK = {"from": "FLL", "to": "EWR", "near_from": [], "near_to": [], "flight": "B6 101"}
BACK |= {"trouble": "", "was_to_depart": "2013-02-12T10:00"}
PARTY = [("Ada", "adult"), ("Bo", "adult"), ("Cy", "child")]
BOOKING = {
    "now": NOW.isoformat(),
    "passengers": [
        {"position": at, "first_name": name, "type": kind}
        for at, (name, kind) in enumerate(PARTY, 1)
    ],
    "flights": [OUT, BACK],
    "journeys": [OUT, BACK],
    "journey_to_rebook": OUT,
    "later_journey": BACK,
    "connections": [],
    "refund_requests": [],
    "may_divide": True,
}


class HandedOver(Exception):
    pass


def hand_over(name, /, **arguments):
    raise HandedOver


def turns(language, *lines):
    """Yield a turn for each line of a conversation. They share a memory."""
    memory, earlier, marks = Memory(), [], {}

    def mentions(reading, near):
        found = [*times.find(reading.text, language), *places.find(reading.text, near, language)]
        for mention in sorted(found, key=lambda mention: mention.start):
            roles = (role for *span, role in marks[reading.text] if mention.overlaps(*span))
            role = next(roles, Role.NONE)
            yield replace(mention, role=role, possible_role=role)

    for line in lines:
        example = dataset.parse(line if " | " in line else f"flights | {line}")
        chances = {label: float(label in example.labels) for label in Label}
        reading = Reading(example.text, chances, Intent.REBOOK, 1, language)
        marks[example.text] = example.marks
        yield Answering([reading], mentions, BOOKING, memory, hand_over, lambda n: earlier[-n:])
        earlier.append(reading)


def outcome(language, *lines):
    """Return what the last line leads to: a question, staff, or whom the cards are for."""

    def names(positions):
        return "+".join(PARTY[at - 1][0] for at in sorted(positions)) or "all"

    for turn in turns(language, *lines):
        assert simple_parts.applies(turn)
        try:
            found = simple_parts.read(turn, plan.make(turn.readings, has_yet_to_see_options=False))
        except parts.Asked:
            cards = [turn.memory.question.doubt]
            continue
        except HandedOver:
            return "staff"
        cards = []
        if found.planned.requests & parts.FOR_MONEY:
            cards.append(f"refund {names(found.refund.passengers)} {found.refund.journey}".strip())
        if found.planned.requests & parts.FOR_FLIGHTS:
            cards.append(f"fly {names(found.moves[0].passengers if found.moves else ())}")
    return ", ".join(cards)


@pytest.mark.parametrize(
    ("language", "line", "expected"),
    [
        ("es", "[at:mañana] por la [at:mañana]", "Fri 09:30"),
        ("es", "[at:pasado mañana] por la [at:tarde]", "Sat 16:00"),
        ("es", "el [at:biernes] después de las [after:9 de la noche]", "Fri 21:30"),
        ("es", "[at:manana] a las [at:nueve y media] porfa", "Fri 09:30"),
        ("es", "el [at:sábado] antes de las [before:ocho menos cuarto]", "Sat 07:00"),
        ("es", "salir antes del [before:viernes]", "Thu 21:00"),
        ("es", "[at:hoy] o el [at:10/2]", "Thu 21:00, Sun 10:00"),
        ("es", "el [at:12]", "Tue 08:15"),
        ("es", "[at:mañana], pero a [to:Miami]", "Fri 15:30 EWR-MIA"),
        ("fr", "[at:demain] entre [after:18h30] et [before:8 heures du soir]", "Fri 19:00"),
        ("fr", "[at:après-demain] avant [before:midi]", "Sat 07:00"),
        ("fr", "[at:demain] [at:soir] vers [at:7h]", "Fri 19:00"),
        ("fr", "un vol [at:samedi] dans l'[at:après-midi]", "Sat 16:00"),
        ("fr", "[at:vendredi] au départ de [from:JFK]", "Fri 12:30 JFK-FLL"),
        ("de", "[at:morgen] [at:früh]", "Fri 09:30"),
        ("de", "[at:Freitagabend] um [at:halb zehn]", "Fri 21:30"),
        ("de", "[at:übermorgen] ab [after:15 Uhr]", "Sat 16:00"),
        ("de", "am [at:10.] oder am [at:12.2.]", "Sun 10:00, Tue 08:15"),
        ("de", "[at:Dienstag] um [at:viertel nach acht]", "Tue 08:15"),
        ("de", "ich muss [by:Freitag] um [by:1 Uhr nachts] da sein", "Thu 21:00"),
    ],
)
def test_wishes_lead_to_the_flights_meant(language, line, expected):
    (turn,) = turns(language, line)
    choice = choosing.choose(wishes.read(turn.messages(), BOOKING, OUT, Memory()), OUT, NOW, search)
    assert ", ".join(TIMETABLE[trip.ids[0] - 201] for trip in choice.trips) == expected


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("es", "¿un vuelo sobre el mar? Mañana, a la una 😀", ["Mañana", "una"]),
        ("es", "buenas tardes, voy a Santo Domingo", []),
        ("fr", "mon fils a un billet, une place", []),
        ("de", "ich bin am Gate, hab es satt, so ein Mist", []),
        ("other", "mon sat am sun", []),
    ],
)
def test_ordinary_words_are_not_times(language, text, expected):
    found = [text[one.start : one.end] for one in times.find(text, language)]
    assert found == expected


def test_hours_are_a_clock_or_a_period_by_the_words_round_them():
    texts = [("fr", "à 6 heures"), ("fr", "dans 6 heures"), ("fr", "6h de retard")]
    texts += [("es", "a las 6 horas"), ("es", "llevo 6 horas"), ("de", "in 6 Stunden")]
    kinds = [times.find(text, language)[0].kind for language, text in texts]
    assert kinds == ["clock", "period", "period", "clock", "period", "period"]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("es", "por las dudas, la mía sale de Nueva York a Londres", ["Nueva York", "Londres"]),
        ("es", "POR FAVOR, LOS DOS", []),
        ("fr", "les vols d'Orly ou de Roissy, c'est nice", ["Orly", "Roissy"]),
        ("fr", "je vais à Nice", ["Nice"]),
        ("de", "Ist das Essen mit dabei? Der Hof ist leer. Nach Muenchen", ["Muenchen"]),
    ],
)
def test_places_go_by_their_local_names(language, text, expected):
    found = places.find(text, ["LAS", "MIA", "ORY", "IST"], language)
    assert [one.value.name for one in found] == expected


def test_each_local_name_for_an_airport_has_a_real_code():
    for language in languages.served()[1:]:
        lines = languages.data_lines(language, "places.txt")
        codes = {code for line in lines for code in line.partition(" = ")[2].split()}
        assert set() < codes <= table().keys()


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("es", "quiero ciento veinte euros", ["€120.00"]),
        ("es", "50 dólares canadienses o US$20", ["CA$50.00", "$20.00"]),
        ("fr", "1 200,50 € pour 2 grand retards", ["€1,200.50"]),
        ("de", "1.200,50 € oder 30 Franken", ["€1,200.50", "CHF30.00"]),
    ],
)
def test_sums_are_read(language, text, expected):
    assert sorted(map(str, sums.find(text, "EUR", language))) == sorted(expected)


def test_days_are_shared_between_the_outbound_and_the_return():
    for language, line in [
        ("es", "la vuelta el [at:martes] y la ida el [at:sábado]"),
        ("fr", "l'aller [at:samedi], le retour [at:mardi]"),
        ("de", "[at:Samstag] hin [at:Dienstag] zurück"),
    ]:
        (turn,) = turns(language, line)
        sides = directions.out_and_back(turn.messages())
        days = [[r.text[m.start : m.end] for r, found in side for m in found] for side in sides]
        assert days == [["sat"], ["tue"]]


SOME, ONE_WAY = "refund some_of_us | ", "refund one_way | "
MOVE = "flights some_of_us | "


@pytest.mark.parametrize(
    ("language", "talk", "expected"),
    [
        ("es", ["refund | quiero el reembolso. Gracias, Ada"], "refund all"),
        ("es", ["refund | soy Ada y quiero mi dinero"], "refund all"),
        ("es", ["refund | mi mujer y yo queremos el reembolso"], "refund all"),
        ("es", ["refund | reembolsen a Bo"], "refund Bo"),
        ("es", [SOME + "reembolsen a Bo y a Cy, Ada sigue viajando"], "refund Bo+Cy"),
        ("es", [SOME + "Bo ya no viaja, devuelvan su billete"], "refund Bo"),
        ("es", [SOME + "reembolso para todos menos Ada"], "refund Bo+Cy"),
        ("es", [SOME + "reembolsen a Bo y Ada aguanta"], "who"),
        ("es", [SOME + "reembolso para Bo y para mí"], "who"),
        ("es", ["refund | Bo dice que pidamos el reembolso"], "who"),
        ("es", ["refund | reembolso, pero Bo no"], "who"),
        ("es", [SOME + "mi marido no viene", "unclear | Bo"], "refund Bo"),
        ("es", [SOME + "mi marido no viene", "unclear | el segundo"], "refund Bo"),
        ("es", [SOME + "mi marido no viene", "unclear | soy Ada"], "staff"),
        ("es", [SOME + "mi marido no viene", "unclear | Ada no"], "staff"),
        ("es", [SOME + "reembolsen a Bo", "unclear | y a Cy también"], "refund Bo+Cy"),
        ("es", [SOME + "reembolsen a Bo", "refund | quiero el reembolso"], "refund Bo"),
        ("es", [SOME + "reembolsen a Bo", "el [at:sábado]"], "fly Ada+Cy"),
        ("fr", [SOME + "remboursez-moi seulement le billet de Bo"], "refund Bo"),
        ("fr", [SOME + "ne remboursez pas Ada, remboursez Bo"], "refund Bo"),
        ("fr", [SOME + "remboursez juste ma part", "unclear | moi, Bo"], "refund Bo"),
        ("fr", [MOVE + "mettez Bo sur le vol de [at:samedi], nous on reste"], "fly Bo"),
        ("fr", [MOVE + "je pars seule [at:samedi]", "unclear | Ada et Cy"], "fly Ada+Cy"),
        ("fr", [MOVE + "Ada [at:samedi], Bo [at:dimanche]"], "staff"),
        ("fr", [MOVE + "ça ne nous dérange pas d'être séparés"], "fly all"),
        ("de", [SOME + "Bitte nur Bos Ticket erstatten"], "refund Bo"),
        ("de", [SOME + "Ada bitte nicht erstatten"], "who"),
        ("de", [MOVE + "nicht alle umbuchen, nur Bo"], "fly Bo"),
        ("de", ["[at:Samstag] bitte, Bo arbeitet am Freitag"], "fly all"),
        (
            "de",
            ["refund flights some_of_us | Bo erstatten, die anderen auf [at:Samstag] umbuchen"],
            "refund Bo, fly Ada+Cy",
        ),
        ("es", [ONE_WAY + "cancela la vuelta y deja la ida"], "refund all FLL"),
        ("es", [ONE_WAY + "solo quiero la ida, hagan el reembolso"], "which_way"),
        ("es", ["refund | reembolso de ida y vuelta"], "refund all"),
        ("es", ["refund | cancelaron la ida y quiero mi dinero de vuelta"], "refund all"),
        ("es", ["refund | reembolso sin perder la vuelta"], "which_way"),
        ("es", ["refund | reembolso, pero mantengan el vuelo del martes"], "which_way"),
        ("es", [ONE_WAY + "devuelvan un tramo", "unclear | FLL a EWR"], "refund all FLL"),
        ("fr", ["refund | remboursez l'aller, je garde le retour"], "refund all EWR"),
        ("fr", ["refund | remboursez mon aller-retour"], "refund all"),
        ("fr", [ONE_WAY + "un seul sens à rembourser", "unclear | l'aller"], "refund all EWR"),
        ("de", [ONE_WAY + "Rückflug nicht anfassen, Hinflug storno"], "refund all EWR"),
        ("de", ["refund | Was gäbe es bei Storno zurück"], "refund all"),
        ("de", [SOME + "Bo erstatten, Cy bleibt auch"], "who"),
        ("fr", [MOVE + "séparez la résa, moi je pars [at:samedi]"], "who"),
        ("de", ["refund | Ich möchte nur eine Strecke erstattet bekommen"], "which_way"),
        ("de", ["refund | Ich will mein Geld zurück"], "refund all"),
        ("de", [ONE_WAY + "nur eine Richtung", "unclear | den Rückflug nicht"], "staff"),
        (
            "de",
            ["refund some_of_us one_way | Für Bo nur den Rückflug stornieren"],
            "refund Bo FLL",
        ),
    ],
)
def test_a_part_is_served_only_when_it_is_plain(language, talk, expected):
    assert outcome(language, *talk) == expected


def test_a_bare_name_is_told_from_a_cry_for_help():
    party = Party(BOOKING["passengers"])
    texts = ["solo Bo, por favor", "Bo y Cy", "Cy, por favor", "Bo no respira"]
    readings = [turn.readings[0] for turn in turns("es", *texts)]
    assert [simple_parts.only_says_who(one, party) for one in readings] == [
        True,
        True,
        False,
        False,
    ]
