"""The conversations that `benchmarks/staff_hours.py` plays are dealt fairly."""

import random
from collections import Counter

from benchmarks._shift import scripts


def test_a_full_storm_uses_each_conversation_five_times_in_an_order_that_the_seed_fixes():
    written, dealt = scripts.conversations(), scripts.deal(9_000, 20_000, random.Random(1))
    assert (len(written), len(dealt)) == (1_800, 20_000)
    assert Counter(script for script in dealt if script.messages) == Counter(written * 5)
    assert dealt == scripts.deal(9_000, 20_000, random.Random(1))
    assert {script.ending for script in written} == {"flight", "refund", "nothing"}
    assert all(all(script.messages) for script in written)
