"""Decides which requests a reply should answer, and how sure that next step is (spec 7.1).

The confidence is in the step, not in the words. Someone whose flight is cancelled needs their
options whether they ask, vent or ramble, so a vague message from them is no reason for doubt.
"""

import math
from dataclasses import dataclass

from agent.language.reading import SURE_ENOUGH, Label, Reading

_PLAUSIBLE = 0.25
"""A request that is less likely than this is never answered."""

_MAY_BE_ASKING = 0.1
"""Even at this chance of the other reading, a refund gets its card and flights are not held."""

_ASKS_NOTHING = {Label.STRANDED, Label.GREETING, Label.THANKS, Label.KEEP}
_REQUESTS = {
    *(Label.FLIGHTS, Label.ACCEPT, Label.REFUND, Label.REFUND_QUESTION, Label.REFUND_WHEN),
    *(Label.COMPENSATION, Label.MEAL, Label.HOTEL, Label.EXPENSES, Label.GOODWILL, Label.CREDIT),
    *(Label.VOUCHER_HELP, Label.STATUS, Label.WHY, Label.CONNECTION, Label.BUTTON, Label.FEE),
    Label.POLICY,
}
_ABOUT_FLIGHTS = (
    *(Label.FLIGHTS, Label.SOONEST, Label.LATEST, Label.LATER, Label.EARLIER, Label.OTHERS),
    *(Label.ANY_TIME, Label.RETURN, Label.BOTH_WAYS, Label.ANY_AIRPORT, Label.SAME_AIRPORTS),
)
_LEAD_TO_OPTIONS = {
    *(Label.STRANDED, Label.GREETING, Label.STATUS, Label.WHY, Label.CONNECTION, Label.FEE),
    *(Label.MEAL, Label.HOTEL, Label.COMPENSATION, Label.GOODWILL),
}
"""Whoever says only these things still has to choose a flight, so their options come too."""


@dataclass(frozen=True)
class Plan:
    requests: frozenset[Label]
    shows_options: bool
    """Whether to show the next flights, though they did not ask."""
    confidence: float
    chances: dict[Label, float]

    @property
    def is_to_be_moved(self) -> bool:
        """Whether they plainly want another flight, so that seats should be held (spec 6.2)."""
        return self.chances[Label.BROWSING] < _MAY_BE_ASKING

    @property
    def may_need_staff(self) -> bool:
        for_staff = (Label.STAFF, Label.PERSON, Label.SOME_OF_US)
        return any(self.chances[label] >= _PLAUSIBLE for label in for_staff)

    def says(self, *labels: Label) -> bool:
        """Whether the messages have any of these labels, which need not be requests."""
        return any(self.chances[label] >= 0.5 for label in labels)


def make(readings: list[Reading], *, has_yet_to_see_options: bool) -> Plan:
    """Plan the reply to a burst of messages, oldest first."""
    chances = _together(readings)
    if chances[Label.FOREIGN] >= 0.5:  # Its other labels are then guesses.
        chances = dict.fromkeys(Label, 0.0) | {Label.FOREIGN: 1}
    requests = _likeliest(chances, _REQUESTS) or _likeliest(chances, _ASKS_NOTHING)
    if Label.KEEP in requests and not readings[-1].has(Label.KEEP):
        requests = {Label.STRANDED}  # An earlier "no" was only dismay.
    if Label.REFUND_QUESTION in requests and chances[Label.REFUND] >= _MAY_BE_ASKING:
        requests.add(Label.REFUND)
    if chances[Label.THANKS] > max(0.5, *(chances[label] for label in _REQUESTS)):
        requests = {Label.THANKS}
    helps = 1 - math.prod(1 - chances[label] for label in requests)
    # A request for staff can stand beside a clear one, so it casts doubt only on an unclear one.
    for_staff = (1 - helps) * max(chances[Label.STAFF], chances[Label.PERSON])
    something_else = max(for_staff, chances[Label.OFF_TOPIC], chances[Label.UNCLEAR])
    besides_a_rule = requests - {Label.POLICY} or requests
    is_vague = helps < SURE_ENOUGH and Label.FLIGHTS not in requests
    shows_options = has_yet_to_see_options and (besides_a_rule <= _LEAD_TO_OPTIONS or is_vague)
    if shows_options:
        helps = max(helps, 1 - something_else)
    confidence = helps / (helps + something_else) if helps else 0
    return Plan(frozenset(requests), shows_options, confidence, chances)


def _together(readings: list[Reading]) -> dict[Label, float]:
    """Take each label at its likeliest, but let a later choice of flight or refund stand alone."""
    chances = dict.fromkeys(Label, 0.0)
    for reading in readings:
        if reading.has(Label.REFUND):
            chances |= dict.fromkeys((*_ABOUT_FLIGHTS, Label.ACCEPT, Label.NO_REFUND), 0.0)
        if reading.has(Label.FLIGHTS, Label.NO_REFUND):
            chances[Label.REFUND] = 0
        chances = {label: max(chances[label], reading.chances[label]) for label in Label}
    for label in (Label.OFF_TOPIC, Label.UNCLEAR, Label.FOREIGN):
        chances[label] = min(reading.chances[label] for reading in readings)
    if chances[Label.ACCEPT] < 0.5:
        chances[Label.FLIGHTS] = max(chances[label] for label in _ABOUT_FLIGHTS)
    if chances[Label.NO_REFUND] > max(_PLAUSIBLE, chances[Label.REFUND] / 2):
        chances |= {Label.REFUND: 0, Label.REFUND_QUESTION: 0}
    return chances


def _likeliest(chances: dict[Label, float], among: set[Label]) -> set[Label]:
    """Return every likely label, and then any that is too close to those to leave out."""
    chosen: set[Label] = set()
    for label in sorted(among, key=lambda label: (-chances[label], label)):
        best = max((chances[one] for one in chosen), default=0)
        is_close = chances[label] >= _PLAUSIBLE and best / (best + chances[label]) < SURE_ENOUGH
        if chances[label] >= 0.5 or is_close:
            chosen.add(label)
    return chosen
