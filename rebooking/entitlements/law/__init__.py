"""Passenger-rights law, as pure functions from a `Case` to an `Award`. Nothing reads the database.

`united_states`, `europe` and `canada` hold the rules. Each has a dated `Edition` for every version
of its law, and a trip is judged by the edition in force on its date. `regimes.judge` combines them.

To change the law:

- A new amount or limit: append an `Edition` with the date on which it starts.
- A new rule: edit that module's `_refund`, `_compensation` or `_meals`. If the rule starts on a
  date, switch it on by a field of `Edition`. A hotel follows from meals, through `hotel_with` in
  `judge`, so a rule for meals alone needs the two worked out apart.
- A new fact about the trip: add it to `terms.Case`, and fill it in `entitlements.facts.case` and in
  the `entitlements` command.
- Another country: write a module like `canada`, add a `terms.Regime`, and list its editions in
  `regimes.EDITIONS`.

If a rule refunds a shorter delay than the others, also lower the thresholds in `bookings.trips`, so
that the trip counts as broken. The tests are in `tests/rebooking/entitlements/test_law.py`, and the
user's reference is `docs/reference/law.md`.
"""

from rebooking.entitlements.law.regimes import (
    NO_TABLE,
    NOT_COVERED,
    UNKNOWN_CAUSE,
    UNKNOWN_FACTS,
    judge,
    period_to_compensate,
    refund_periods,
    regimes_over,
)

__all__ = [
    "NOT_COVERED",
    "NO_TABLE",
    "UNKNOWN_CAUSE",
    "UNKNOWN_FACTS",
    "judge",
    "period_to_compensate",
    "refund_periods",
    "regimes_over",
]
