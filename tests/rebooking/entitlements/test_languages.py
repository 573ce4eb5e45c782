"""The rules of law, in the languages that passengers read."""

import re
from itertools import product

from rebooking.core.phrases import in_language
from rebooking.entitlements.law import regimes
from rebooking.entitlements.law.terms import Cause, Event
from tests.languages import OTHERS, english_in
from tests.rebooking.entitlements.test_law import case


def rules_that_passengers_see():
    routes = ("AMS-BCN", "AMS-TFS", "AMS-NRT", "LHR-DXB", "JFK-LAX", "MEX-JFK", "YYZ-YVR")
    lateness = (None, -400, 30, 150, 200, 400)
    others = [
        {},
        {"hours": 400},
        {"is_free": True, "is_lap_infant": True},
        *({"cause": cause} for cause in (Cause.SAFETY, Cause.EXTRAORDINARY)),
        *({it: True} for it in ("other_airport", "more_connections", "less_accessible")),
    ]
    for route, event, late, travels, facts in product(routes, Event, lateness, (0, 1), others):
        award = regimes.judge(case(route, event, late, travels=travels, **facts))
        yield from (found.rule for found in award.findings.values() if found.owed)
        if award.compensation.owed is False and event != Event.DOWNGRADED:
            yield award.compensation.rule


def figures(text):
    return sorted(re.findall(r"\d+", re.sub(r"[,.\xa0\u202f]|/2004", "", text)))


def test_every_rule_is_translated_with_its_figures():
    rules = set(rules_that_passengers_see())
    assert len(rules) > 80
    for rule, language in product(rules, OTHERS):
        said = in_language(rule, language)
        assert (said == rule, english_in(said), figures(said)) == (False, [], figures(rule)), said


def test_a_rule_names_its_law_as_that_language_does():
    bumped = regimes.judge(case("AMS-BCN", "denied_boarding", 400)).compensation.rule
    assert bumped == "Denied boarding, on a trip of 1,500 km or less (EU261, Article 7)"
    assert in_language(bumped, "de") == (
        "Nichtbeförderung, bei einer Entfernung von höchstens 1.500\xa0km "
        "(EG-Verordnung 261/2004, Artikel 7)"
    )
    late = regimes.judge(case("YYZ-YVR", "delayed", 400)).compensation.rule
    assert (
        in_language(late, "fr-ca") == "Arrivée avec 6 heures de retard ou plus (RPPA, article 19)"
    )
