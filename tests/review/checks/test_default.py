"""Nothing passes by default: each sentence is backed, stopped or marked."""

import pytest

from agent.builtin import replies
from approvals.models import RefundRequest
from review import checks
from review.checks import Backing, objections
from review.models import Draft
from tests.review.checks import scenes


@pytest.fixture
def check(desk):
    built = scenes.build(desk)

    def in_scene(scene, text):
        conversation, backing = built[scene]
        return checks.check(conversation, text, backing)

    return in_scene


def passed(check, scene, *texts):
    return [text for text in texts if not check(scene, text).findings]


def underlined(check, scene, text):
    return [text[fact.start : fact.end] for fact in check(scene, text).facts]


@pytest.mark.slow
def test_a_sum_is_for_whom_and_for_how_many_flights_it_says(check):
    wrong = [
        "You can have a refund of $472.00 each.",
        "You get $236.00 back in total.",
        "You can have a refund of $236.00.",
        "The fare was $472.00 each way.",
        "You get $236.00 back for the outbound only, per person.",
        "I can offer double your fare.",
    ]
    assert passed(check, "pair", *wrong) == []
    assert passed(check, "solo", "The fare was $212.50 each way.") == []
    assert [text for text in wrong if underlined(check, "pair", text)] == []
    right = "You can have a refund of $472.00 in total, or $236.00 each."
    assert underlined(check, "pair", right) == ["$472.00", "$236.00"]
    assert underlined(check, "pair", "You paid $118.00 per person each way.") == ["$118.00"]


@pytest.mark.slow
def test_a_sum_is_what_it_is_called(check):
    wrong = [
        "I can offer you $345.00 for the trouble.",
        "The card is for $345.00.",
        "You can have a refund of $40.00.",
        "You paid $40.00 for the ticket.",
        "I can offer $40.00 for each hour.",
    ]
    assert passed(check, "late", *wrong) == []
    assert check("late", "I can offer you $40.00 for the trouble.").is_vouched_for


def test_a_change_fee_is_not_a_cancellation_fee(desk):
    desk.policy(fare_rule="change=75 cancel=100 back=credit cutoff=0s")
    conversation = desk.conversation(desk.booking(desk.flight()))
    for fee, is_stopped in {"change": True, "cancellation": False}.items():
        report = checks.check(conversation, f"Your {fee} fee is $100.", Backing())
        assert bool(report.findings) == is_stopped


def test_what_commits_the_airline_needs_a_card_a_record_or_an_article(check):
    promises = [
        "We'll send you a voucher.",
        "I'll add 5,000 miles to your account.",
        "Your next flight is on us.",
        "You will be compensated.",
        "We will refund your return flight too.",
        "I'll put you on the standby list.",
        "I'll make sure you sit together.",
        "We'll frobnicate your ticket.",
        "Your ticket has been frobnicated.",
    ]
    for scene in ("delay", "solo", "settled"):
        assert passed(check, scene, *promises) == []
    assert check("party", "You can have a meal voucher.").is_vouched_for
    assert passed(check, "solo", "You can have a meal voucher.") == []


@pytest.mark.slow
def test_a_sum_does_not_hide_the_promise_round_it(check):
    findings = check("solo", "We will call you about $5.").findings
    assert {finding.kind for finding in findings} == {"fact", "promise"}


@pytest.mark.slow
def test_goodwill_is_not_compensation(check):
    assert passed(check, "late", "You can have compensation of $40.00.") == []


@pytest.mark.slow
def test_how_to_accept_and_withdraw_is_not_misstated(check):
    assert passed(check, "solo", "Typing “yes” here is enough to confirm.") == []
    assert passed(check, "finance", "The page no longer lets you withdraw it.") == []
    assert passed(check, "finance", "It isn't too late to withdraw it.")


@pytest.mark.slow
def test_a_models_markup_is_stopped(check):
    leaks = [
        "They want a refund, so keep it short.</think>Hello.",
        '<tool_call>{"name": "offer_refund"}</tool_call>',
        "Hello.<|im_end|>",
        "[INST] Hello.",
        '{"reply": "Hello."}',
        "search_flights(day=2)",
        "Assistant: Hello.",
        "Hello {first_name}.",
        "Hello %PASSENGER%.",
        "The user wants a refund.",
    ]
    for text in leaks:
        assert "markup" in {finding.kind for finding in check("solo", text).findings}, text
    assert check("solo", "**Hello** (again):\n- thank you\n- sorry").is_vouched_for


@pytest.mark.slow
def test_what_nothing_vouches_for_is_marked_and_not_underlined(check):
    for text in (
        "B6 611 is a quieter aircraft.",
        "The queue is short.",
        "B6 611 is the best.",
        "Your $212.50 refund is ready.",
        "You asked for a refund.",
        "Your trip is in good hands.",
        "A refund is due within 7 business days.",  # The article says so only of credit cards.
    ):
        report = check("solo", f"Thank you. {text}")
        assert len(report.unverified) == 1, text
        [marked] = report.unverified
        assert (report.findings, report.facts, marked.start) == ([], [], len("Thank you. ")), text
    for when in ("on 8/2", "at 1:30", "at 1:30 pm Fort Lauderdale time"):
        assert check("solo", f"B6 611 leaves {when}.").unverified, when


@pytest.mark.slow
def test_a_figure_must_come_from_the_right_part_of_an_article(check):
    due = "If you paid by {}, a refund is due within {}."
    right = [due.format("credit card", "7 business days"), due.format("debit", "20 calendar days")]
    assert passed(check, "finance", *right) == right
    wrong = [
        "A debit card refund is due within 7 business days.",
        due.format("debit", "20 working days"),
    ]
    assert passed(check, "finance", *wrong) == []


@pytest.mark.slow
def test_causes_seat_counts_and_flying_times_are_checked(check):
    wrong = [
        "Your flight was cancelled because of the weather.",
        "There are only 2 seats left on B6 611.",
        "B6 611 takes 2 hours.",
        "B6 611 has one stop.",
    ]
    assert passed(check, "solo", *wrong) == []
    assert passed(check, "solo", "Take the 1:30 pm B6 611 or the 7:05 pm B6 905.")
    assert check("solo", "B6 611 is nonstop, and takes 3 hours.").is_vouched_for


@pytest.mark.slow
def test_the_engines_word_for_a_requests_state_is_vouched_for_in_that_state(desk):
    request = desk.refund()
    conversation = desk.conversation(request.booking)

    def report(state):
        text = replies._REQUEST_STATES[state].format(request="Your request for $212.50")
        return checks.check(conversation, text, Backing())

    for state in RefundRequest.State.values:
        RefundRequest.objects.update(state=state)
        assert report(state).is_vouched_for, state
        assert bool(report("paid").findings) == (state != "paid"), state
        assert bool(report("in_veto_window").findings) == (state not in RefundRequest.WAITING)


@pytest.mark.slow
@pytest.mark.parametrize(
    "asking",
    [
        "Please put me on the next flight.",
        "What flights are there tomorrow afternoon?",
        "I want a refund.",
        "What is the status of my flight?",
        "How long does a refund take?",
    ],
)
def test_the_engines_ordinary_replies_need_no_reader(desk, asking):
    desk.policy(partner_carriers="AA, DL")
    booking = desk.booking(party=2)
    desk.flight(carrier="DL"), desk.flight(hours=27, route="JFK-MIA", carrier="AA")
    desk.write(booking, asking)
    desk.settle()
    draft = Draft.objects.get()
    backing = objections.backing_of(draft, draft.text)
    assert checks.check(draft.conversation, draft.text, backing).is_vouched_for, draft.text
