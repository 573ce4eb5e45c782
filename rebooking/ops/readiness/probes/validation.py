from rebooking import self_tests
from rebooking.core import bulk
from rebooking.ops.readiness.checks import CheckFailed
from review.checks import self_test

_AT_A_TIME = 25
"""So that no transaction is long."""


def probes_are_caught() -> str:
    outcomes = []
    for batch in bulk.batches(self_test.shipped(), _AT_A_TIME):
        with self_tests.rolled_back():
            outcomes += self_test.run(batch)
    bad = [each.is_right for each in outcomes if each.group != self_test.HARMLESS]
    harmless = [each.is_right for each in outcomes if each.group == self_test.HARMLESS]
    found = (
        f"{sum(bad)} of {len(bad)} bad replies were caught, "
        f"and {sum(harmless)} of {len(harmless)} harmless ones passed."
    )
    if not self_test.passed(outcomes):
        first = next(each for each in outcomes if not each.is_right)
        raise CheckFailed(
            f"{found} The first that it got wrong: “{first.text}”",
            "Do not go live. Install the desk afresh, and check again.",
            command="readiness",
        )
    return found
