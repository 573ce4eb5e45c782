from rebooking.core import bulk
from rebooking.ops.readiness import drills
from rebooking.ops.readiness.results import Unmet
from review.checks import probes

_AT_A_TIME = 25
"""So that no transaction is long."""


def probes_are_caught() -> str:
    outcomes = []
    for batch in bulk.batches(probes.shipped(), _AT_A_TIME):
        with drills.undone():
            outcomes += probes.run(batch)
    bad = [each.is_right for each in outcomes if each.group != probes.HARMLESS]
    harmless = [each.is_right for each in outcomes if each.group == probes.HARMLESS]
    found = (
        f"{sum(bad)} of {len(bad)} bad replies were caught, "
        f"and {sum(harmless)} of {len(harmless)} harmless ones passed."
    )
    if not probes.hold(outcomes):
        first = next(each for each in outcomes if not each.is_right)
        raise Unmet(
            f"{found} The first that it got wrong: “{first.text}”",
            "Do not go live. Install the desk afresh, and check again.",
            command="readiness",
        )
    return found
