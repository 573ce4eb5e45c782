"""The two main flows stay within a number of queries. `benchmarks/flows.py` times them."""

import pytest

from benchmarks.flows import Flows

MAX_QUERIES = {
    "message to reply, with flights": 248,
    "message to reply, with a refund": 204,
    "Accept to payout": 149,
}


@pytest.mark.slow
def test_each_flow_stays_within_its_queries(transactional_db, desk):
    flows = Flows(desk)
    flows.play()  # The first turn also sets up the assistant's release.
    flows.play()
    taken = {
        flow: sum(costs[-1].queries for costs in steps.values())
        for flow, steps in flows.costs.items()
    }
    assert taken.keys() == MAX_QUERIES.keys()
    assert {flow: count for flow, count in taken.items() if count > MAX_QUERIES[flow]} == {}
