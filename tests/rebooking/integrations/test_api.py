"""Keys, errors and Idempotency-Key, which every route shares."""

import pytest
from django.test import Client

from rebooking.config import periodic_jobs
from rebooking.core.models import RecordedResponse
from review.models import Message


def post(api, url, body, key=""):
    return api.post(url, body, "application/json", headers={"Idempotency-Key": key})


@pytest.fixture
def url(desk):
    return f"/api/v1/conversations/{desk.conversation(desk.booking()).pk}/messages/"


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer desk_wrong", "Basic YTpi", "Bearer é"])
def test_a_missing_or_unknown_key_is_refused(db, header):
    answer = Client(headers={"Authorization": header}).get("/api/v1/refunds/")
    assert (answer.status_code, answer["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        ("{", 400, "parse_error"),
        ("[" * 100_000, 400, "parse_error"),
        ("[]", 400, "invalid"),
        ("null", 400, "invalid"),
        ('{"text": "\\u0000"}', 400, "invalid"),
        ('"' + "x" * 300_000 + '"', 413, "too_large"),
    ],
    ids=["cut off", "deep", "list", "null", "nul", "huge"],
)
def test_a_bad_body_gets_a_code_and_a_sentence(desk, url, body, status, code):
    answer = post(desk.api(), url, body)
    assert (answer.status_code, answer.json()["code"]) == (status, code)
    assert answer.json()["detail"]


def test_a_missing_slash_is_explained(desk):
    assert "end with a slash" in desk.api().get("/api/v1/refunds").json()["detail"]


def test_a_repeat_gets_the_first_answer_and_does_nothing(desk, url):
    api = desk.api()
    first, again = (post(api, url, {"text": "Hello"}, "k") for _ in range(2))
    assert (again.status_code, again.json()) == (202, first.json())
    assert (again["Idempotent-Replay"], Message.objects.count()) == ("true", 1)


def test_a_key_cannot_be_reused_for_another_body_or_route(desk, url):
    api = desk.api()
    elsewhere = f"/api/v1/conversations/{desk.conversation(desk.booking()).pk}/messages/"
    post(api, url, {"text": "Hello"}, "k")
    for to, text in ((url, "Goodbye"), (elsewhere, "Hello")):
        assert post(api, to, {"text": text}, "k").json()["code"] == "idempotency_key_reused"


def test_each_api_key_has_idempotency_keys_of_its_own(desk, url):
    for api in (desk.api(), desk.api()):
        post(api, url, {"text": "Hello"}, "k")
    assert Message.objects.count() == 2


def test_a_refusal_does_not_use_the_key_up(desk, url):
    api = desk.api()
    assert [post(api, url, {"text": text}, "k").status_code for text in ("", "Hi")] == [400, 202]


@pytest.mark.parametrize("key", ["k" * 256, "a\0b"])
def test_an_unusable_key_is_refused(desk, url, key):
    assert post(desk.api(), url, {"text": "Hello"}, key).status_code == 400


def test_a_key_is_no_way_round_the_throttle(desk):
    api, guess = desk.api(), {"locator": "NOSUCH", "last_name": "Okafor"}
    answers = [post(api, "/api/v1/conversations/", guess, f"k{n}").status_code for n in range(9)]
    assert answers == [404] * 8 + [429]


def test_a_stored_answer_holds_no_passengers_link(desk):
    api, who = desk.api(), {"locator": desk.booking().locator, "last_name": "Okafor"}
    for _ in range(2):
        assert "?pass=" in post(api, "/api/v1/conversations/", who, "k").json()["url"]
    assert "pass" not in RecordedResponse.objects.get().body


@pytest.mark.slow
def test_answers_are_kept_for_a_week(desk, url):
    post(desk.api(), url, {"text": "Hello"}, "k")
    for days, kept in ((6, 1), (2, 0)):
        desk.clock.shift(days * 86_400)
        periodic_jobs.run_every_ten_seconds()
        assert RecordedResponse.objects.count() == kept
