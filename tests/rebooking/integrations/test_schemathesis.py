"""Schemathesis finds no 500, and no answer that the schema does not describe.

To go deeper, give more examples for each route and kind of input:

    FUZZ_EXAMPLES=300 pytest tests/rebooking/integrations/test_schemathesis.py -s
"""

import os
import random
from collections import Counter, defaultdict

import pytest
import schemathesis
from django.db import connection, transaction
from django.test.client import ClientHandler
from django.utils import timezone
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from rebooking.integrations import keys
from tests.rebooking.integrations.seeds import Seeds

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "4"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]

# SQLite would store much that PostgreSQL refuses.
pytestmark = [pytest.mark.slow, pytest.mark.postgresql]


def application(handler):
    """The test client's handler leaves the test's transaction open, but speaks no WSGI."""

    def answer(environ, start_response):
        response = handler(environ)
        start_response(f"{response.status_code} {response.reason_phrase}", list(response.items()))
        return [response.content]

    return answer


class Fuzzer:
    def __init__(self, document, seeds):
        self.seeds, self.statuses = seeds, defaultdict(Counter)
        self.dice = random.Random(0)
        self.schema = schemathesis.openapi.from_dict(document)
        self.schema.app = application(ClientHandler())

    def send(self, case):
        """Whatever it does is undone, so that the next finds the same records."""
        with transaction.atomic():
            answer = case.call(base_url="http://localhost", headers=self.seeds.headers)
            connection.check_constraints()
            transaction.set_rollback(True)
        self.statuses[case.operation.label][answer.status_code] += 1
        case.validate_response(answer, checks=CHECKS)

    def send_a_good_request(self, operation):
        path, body = self.seeds.path(operation), self.seeds.body(operation)
        kind = next((variant.media_type for variant in operation.body), None)
        content = {"body": body, "media_type": kind} if kind else {}
        self.send(operation.Case(path_parameters=path, **content))

    def fuzz(self, operation, mode):
        @settings(
            max_examples=EXAMPLES,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode))
        def run(case):
            self.bring_near(case, self.dice)
            self.send(case)

        run()

    def bring_near(self, case, dice):
        """Made-up ids and airports all stop at the first check, so most get real ones."""
        if dice.random() < 0.85:
            case.path_parameters = self.seeds.path(case.operation)
        if isinstance(case.body, dict) and dice.random() < 0.7:
            case.body = graft(case.body, self.seeds.body(case.operation), dice)


def graft(made_up, good, dice):
    """The good value, with a part or two of the made-up one in it."""
    if isinstance(made_up, list) and isinstance(good, list) and made_up:
        return [graft(dice.choice(made_up), item, dice) for item in good]
    if not (isinstance(made_up, dict) and isinstance(good, dict)):
        return made_up
    names = dice.sample(sorted(made_up), min(len(made_up), dice.randint(1, 3)))
    return good | {name: graft(made_up[name], good.get(name), dice) for name in names}


def test_no_request_is_a_fault_and_every_answer_is_as_described(
    desk, document, settings, monkeypatch
):
    monkeypatch.setattr(keys, "_counter", keys.RateCounter())
    settings.DESK_PAYMENTS, settings.DESK_API_RATE = "external", 10**8
    fuzzer = Fuzzer(document, Seeds(desk, document))
    desk.clock.move_to(timezone.now(), tick=False)  # So that no offer expires in a long run.

    for operation in (result.ok() for result in fuzzer.schema.get_all_operations()):
        fuzzer.send_a_good_request(operation)
        for mode in GenerationMode:
            fuzzer.fuzz(operation, mode)

    for label, statuses in fuzzer.statuses.items():
        print(label, dict(sorted(statuses.items())))
    print(sum(counts.total() for counts in fuzzer.statuses.values()), "requests")
    assert [label for label, statuses in fuzzer.statuses.items() if min(statuses) >= 300] == []
