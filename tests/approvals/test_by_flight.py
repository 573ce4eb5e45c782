"""One decision for many payments: a flight's requests, and a plan's care in advance."""

from zoneinfo import ZoneInfo

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals import batches, budgets, door, questions
from approvals.accounting import audit, payment_runs
from approvals.models import CareBudget, Decision, Payout
from rebooking.accounts.roster import dismiss_by_command
from rebooking.core import alerts, policy, policy_changes, veto
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Appointment, Role
from rebooking.core.money import Money
from rebooking.core.templatetags import moment
from rebooking.offers import money_offers
from review.disruptions import costs
from review.oversight.tallies import READER, Grain, Metric, Tally, Team
from tests.approvals import finance
from tests.approvals.finance import standing
from tests.review.disruptions import leads
from tests.world import fresh


def refund_on(desk, flight, fare="500.00", **fields):
    return desk.refund(booking=desk.booking(flight, fare=fare, **fields))


def owed(desk, booking, make):
    """The first request that the passenger makes of what the records show as owed."""
    desk.take_over(booking)
    with transaction.atomic():
        made = make(booking, actor=desk.reviewer)
    return desk.accept(desk.show(booking, offers=made[:1])[0]).refund_request


def submit(browser, address, seen, **typed):
    form = {"seen": seen, "currency": list(typed), "amount": list(typed.values())}
    return browser.post(address, form, follow=True)


def tokens(sheet):
    return [row.token for row in sheet.ordinary]


def alerted(actor, topic):
    return [alert.text for alert in alerts.unread(fresh(actor.staff)).filter(topic=topic.name)]


@pytest.mark.slow
def test_flights_with_one_cause_take_one_decision_and_exceptions_stay_out(desk):
    first, second = (desk.cancelled_flight(cause="weather") for _ in range(2))
    sold_as = desk.cancelled_flight(
        carrier="AA", cause="weather", operating_carrier="B6", operating_number=first.number
    )
    finance.enter_rate("EUR", "1.10", desk.approver)
    ordinary = [
        *(refund_on(desk, flight) for flight in (first, sold_as, second)),
        refund_on(desk, second, "450.00", currency="EUR"),
    ]
    elsewhere = refund_on(desk, desk.cancelled_flight(cause="crew"))
    apart = {
        "where $500.00 is usual": refund_on(desk, first, "2500.00"),
        "above your limit": refund_on(desk, first, "20000.00"),
        "no fresh exchange rate for GBP": refund_on(desk, first, currency="GBP"),
        "pi_1, has requests on 2 bookings": refund_on(desk, first, payment_reference="pi_1"),
        "vetoed": refund_on(desk, first, "50.00", payment_reference="pi_1"),
    }
    finance.stop(apart["vetoed"], desk.lead)
    browser = desk.browser(desk.approver)
    weather, crew = browser.get("/approvals/").context["by_flight"]
    assert (weather.flights, weather.count, crew.count) == ([first, second], 9, 1)

    page = browser.get(address := weather.get_absolute_url())
    sheet = page.context["sheet"]
    assert {row.refund for row in sheet.ordinary} == set(ordinary)
    why = {row.refund: " ".join(row.exceptions) for row in sheet.exceptions}
    assert [words for words, refund in apart.items() if words not in why[refund]] == []
    assert (page.text.count(" checked"), page.text.count("<dt>Cause</dt><dd>Weather")) == (4, 1)
    assert str(first) in page.text
    assert str(second) in page.text

    assert submit(browser, address, tokens(sheet), USD="1500").status_code == 400
    assert submit(browser, address, tokens(sheet), USD="1500", EUR="451").status_code == 400
    assert "You approved 4" in submit(browser, address, tokens(sheet), USD="1,500", EUR="450").text
    assert submit(browser, address, tokens(sheet), USD="1500", EUR="450").status_code == 409
    desk.settle()
    assert {payout.decision.request for payout in Payout.objects.filter(state="paid")} == {
        *ordinary
    }
    assert (Decision.objects.count(), fresh(elsewhere).state) == (4, "awaiting_approval")

    large = next(row for row in sheet.exceptions if row.refund.amount == Money(2500_00))
    assert browser.post(address, {"seen": large.token, "add_up": ""}).context["totals"] == [
        Money(2500_00)
    ]
    assert "You approved 1" in submit(browser, address, large.token, USD="2500").text
    assert list(audit.problems()) == []
    desk.wait(minutes=1)
    READER.catch_up()
    counted = Tally.objects.filter(grain=Grain.PERSON, name=Metric.DECIDED.of(Team.FINANCE))
    assert sum(tally.total for tally in counted) == 2


@pytest.mark.slow
def test_compensation_shows_its_law_and_sum_and_another_sum_is_set_apart(desk):
    finance.enter_rate("EUR", "1.10", desk.approver)
    desk.policy(daily_cap="0")
    flight = desk.cancelled_flight(route="CDG-FRA", carrier="AF", cause="carrier")
    onward = desk.flight(route="FRA-JFK", carrier="AF", hours=25)
    short, family, long = (
        owed(desk, booking, money_offers.offer_compensation)
        for booking in (
            desk.booking(flight),
            desk.booking(flight, party=2),
            desk.booking(flight, onward),
        )
    )
    sheet = batches.sheet(batches.on_flights([flight.pk], "compensation"), desk.approver.staff)
    [evidence] = sheet.sections
    assert (evidence.law, evidence.each, evidence.happened) == (
        "EU 261",
        "€250.00 each",
        "Cancelled",
    )
    assert (list(sheet.seen), sheet.totals) == ([short.pk, family.pk], [Money(750_00, "EUR")])
    [other] = sheet.exceptions
    assert other.refund == long
    assert "€600.00 each" in other.exceptions[0]


@pytest.mark.parametrize(
    "meanwhile", ["reinstated", "new cause", "questioned", "withdrawn", "changed", "lower limit"]
)
def test_a_row_that_has_changed_is_left_out_and_the_rest_are_approved(desk, meanwhile):
    flight = desk.cancelled_flight(cause="weather")
    same, other = desk.refund("500.00"), refund_on(desk, flight, "700.00")
    seen = batches.sheet([same.pk, other.pk], desk.approver.staff).seen
    match meanwhile:
        case "reinstated":
            desk.change_flight(flight, status="scheduled")
        case "new cause":
            desk.change_flight(flight, cause="crew")
        case "questioned":
            questions.ask(other, "Sure?", actor=desk.approver)
        case "withdrawn":
            finance.withdraw(other)
        case "changed":
            desk.booking(flight, locator=other.booking.locator, fare="700.00", party=2)
        case _:
            desk.staff("approver", limit="699.99")
    made, [why] = door.approve_together(seen, typed={"USD": "1200"}, actor=desk.approver)
    assert [decision.request for decision in Decision.objects.all()] == [made[0].request] == [same]
    assert why.startswith(other.booking.locator)


def test_nobody_approves_together_what_they_offered_even_with_its_fingerprint(desk):
    both = desk.staff(Role.APPROVER, desk.reviewer.name)
    [row] = batches.read([desk.refund("500.00").pk], both.staff)
    with pytest.raises(Stale, match="You had a hand"):
        door.approve_together({row.refund.pk: row.fingerprint}, typed={"USD": "500"}, actor=both)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["refund", "compensation"])
def test_more_rows_take_no_more_queries(desk, kind):
    finance.enter_rate("EUR", "1.10", desk.approver)
    browser, counts = desk.browser(desk.approver), []
    for size in (2, 5):
        flight = desk.flight(hours=2, route="CDG-JFK", carrier="AF")
        bookings = [desk.booking(flight, fare="600.00", currency="EUR") for _ in range(size)]
        late = 3 * (flight.arrives - flight.departs)
        times = {
            "estimated_departs": flight.departs + late,
            "estimated_arrives": flight.arrives + late,
        }
        status = "delayed" if kind == "refund" else "cancelled"
        desk.change_flight(flight, status=status, cause="carrier", **times)
        for booking in bookings:
            if kind == "refund":
                desk.refund(booking=booking)
            else:
                owed(desk, booking, money_offers.offer_compensation)
        address = batches.waiting()[0].get_absolute_url()
        browser.get(address)
        with CaptureQueriesContext(connection) as queries:
            seen = browser.get(address).context["sheet"].seen
            door.approve_together(seen, typed={"EUR": str(600 * size)}, actor=desk.approver)
        counts.append(len(queries))
    assert Decision.objects.filter(request__kind=kind).count() == 7
    assert counts[1] <= counts[0]


class TestCareInAdvance:
    @pytest.fixture
    def flight(self, desk):
        desk.policy(daily_cap="100")
        desk.flight(hours=26)
        return desk.cancelled_flight(hours=2, cause="crew")

    @pytest.fixture
    def budget(self, desk, flight):
        sums = {"USD": {"total": 75_00, "meal": 25_00, "hotel": 150_00}}
        desk.policy(daily_cap="0")
        budget = budgets.ask("the storm", {flight.pk: 3}, sums, actor=desk.lead)
        door.approve_budget(budget, typed={"USD": "75"}, actor=desk.approver)
        return budget

    def meal(self, desk, flight, **fields):
        return owed(desk, desk.booking(flight, **fields), money_offers.offer_care)

    @pytest.mark.slow
    def test_a_plan_shows_its_cost_and_one_press_asks_finance(self, desk, flight):
        desk.booking(flight, fare="100.00", party=3), desk.booking(flight, fare="450.00")
        plan, lead = leads.plan(desk), desk.browser(desk.lead)
        cost = lead.get(plan.get_absolute_url()).context["cost"]
        assert {line.label: (*line.likely, *line.most) for line in cost.lines} == {
            "Refunds": (Money(75_00), Money(750_00)),
            "Compensation": (),
            "Meals": (Money(200_00), Money(300_00)),  # Four people, today and tomorrow.
            "Hotels": (Money(450_00), Money(900_00)),  # Three rooms, tonight.
        }
        assert (cost.automatic_most, cost.daily_left) == (Money(1500_00), Money(100_00))
        assert (cost.missing, cost.cash_over_the_line) == ([Money(1200_00)], 1)

        for _ in range(2):
            lead.post(f"{plan.get_absolute_url()}ask-finance/")
        budget, browser = CareBudget.objects.get(), desk.browser(desk.approver)
        assert "$1,200.00" in alerted(desk.approver, alerts.Topic.BUDGET_ASKED)[0]
        assert (address := budget.get_absolute_url()) in browser.get("/approvals/").text
        assert str(flight) in browser.get(address).text
        both = desk.staff(Role.APPROVER, desk.lead.name)
        with pytest.raises(NotAllowed, match="You asked"):
            door.approve_budget(budget, typed={"USD": "1200"}, actor=both)
        with pytest.raises(Invalid):
            door.approve_budget(budget, typed={"USD": "120"}, actor=desk.approver)
        assert "You approved" in submit(browser, address, [], USD="1200").text
        assert submit(browser, address, [], USD="1200").status_code == 409
        assert alerted(desk.lead, alerts.Topic.BUDGET_DECIDED)
        assert costs.outlook(fresh(plan)).missing == []

    def test_it_pays_its_flights_vouchers_under_any_number_up_to_its_total(
        self, desk, flight, budget
    ):
        sold_as = desk.cancelled_flight(
            hours=2,
            carrier="AA",
            cause="crew",
            operating_carrier="B6",
            operating_number=flight.number,
        )
        other_flight = self.meal(desk, desk.cancelled_flight(hours=2, cause="crew"))
        cash = refund_on(desk, flight, "20.00")
        asked = [
            self.meal(desk, sold_as, party=2),
            self.meal(desk, flight),
            self.meal(desk, flight),
        ]
        desk.wait(minutes=11)
        desk.settle()
        over = "awaiting_approval daily_cap"
        assert list(map(standing, [*asked, other_flight, cash])) == ["paid", "paid", *[over] * 3]
        decision = asked[0].payouts.get().decision
        assert (decision.approver, decision.budget) == (desk.approver.staff, budget)
        assert (decision.amount, decision.request_digest) == (Money(50_00), asked[0].digest())
        assert list(audit.problems()) == []
        assert ("Meals and hotels", 2) in [(one.title, one.count) for one in batches.waiting()]
        assert batches.sheet([asked[2].pk], desk.approver.staff).totals == [Money(25_00)]

    def test_the_forecast_knows_what_it_covers(self, desk, flight, budget):
        def foreseen(on, party):
            booking, amount = desk.booking(on, party=party), Money(25_00 * party)
            return budgets.forecast_reasons(booking, amount, "voucher", release="", is_care=True)

        assert foreseen(flight, 3) == []
        assert foreseen(flight, 4) == ["daily_cap"]
        assert foreseen(desk.cancelled_flight(hours=2, cause="crew"), 1) == ["daily_cap"]

    def test_it_does_not_cover_another_journey_of_the_booking(self, desk, flight):
        home = desk.flight(route=f"{flight.destination}-{flight.origin}", hours=72)
        sums = {"USD": {"total": 75_00, "meal": 25_00, "hotel": 150_00}}
        desk.policy(daily_cap="0")
        budget = budgets.ask("another storm", {home.pk: 1}, sums, actor=desk.lead)
        door.approve_budget(budget, typed={"USD": "75"}, actor=desk.approver)
        meal = owed(desk, desk.booking(flight, home), money_offers.offer_care)
        assert standing(meal) == "awaiting_approval daily_cap"

    @pytest.mark.slow
    @pytest.mark.parametrize(
        "since", ["stopped", "dismissed", "named again", "lower limit", "kill switch", "dearer"]
    )
    def test_it_covers_only_what_its_approver_still_could(self, desk, flight, budget, since):
        match since:
            case "stopped":
                budgets.stop(budget, reason="Enough.", actor=desk.approver)
            case "dismissed":
                dismiss_by_command(desk.approver.name, Role.APPROVER)
            case "named again":
                Appointment.objects.update(since=budget.ends_at)
            case "lower limit":
                desk.staff("approver", limit="24.99")
            case "kill switch":
                policy_changes.turn_on_stop(policy.KILL_SWITCH, reason="", actor=desk.lead)
            case _:
                desk.policy(meal_voucher="26")
        meal = self.meal(desk, flight)
        desk.wait(minutes=11)
        assert (fresh(meal).state, Decision.objects.count()) == ("awaiting_approval", 0)

    @pytest.mark.slow
    @pytest.mark.parametrize("stop", ["budget_ended", "kill_switch"])
    def test_a_voucher_that_has_not_left_can_still_be_stopped(self, desk, flight, budget, stop):
        meal = self.meal(desk, flight)
        desk.clock.shift(policy.REFUND_VETO_WINDOW.get())
        veto.finish_due()
        if stop == "kill_switch":
            policy_changes.turn_on_stop(policy.KILL_SWITCH, reason="", actor=desk.lead)
        else:
            budgets.stop(budget, reason="Enough.", actor=desk.approver)
        assert not finance.let_go(meal.payouts.get())
        assert standing(meal) == f"awaiting_approval {stop}"


@pytest.mark.slow
def test_a_run_opens_and_its_bank_reference_is_found(desk, external):
    refund, browser = desk.refund("500.00"), desk.browser(desk.approver)
    assert "Over the $400.00 line" in browser.get("/approvals/").text
    finance.approve(refund, desk.approver)
    run, key = payment_runs.create(actor=desk.approver), refund.payouts.get().key
    result = {"result": "paid", "reference": "BANK-77"}
    desk.api().post(f"/api/v1/payouts/{key}/result/", result, content_type="application/json")
    assert run.get_absolute_url() in browser.get("/approvals/runs/").text
    assert "BANK-77" in browser.get(run.get_absolute_url()).text
    for query, found in {"bank-77": [refund], str(key): [refund], "BANK-78": []}.items():
        assert list(browser.get("/approvals/", {"q": query}).context["page"]) == found


def test_a_veto_alerts_whoever_asked(desk):
    finance.stop(desk.refund(), desk.lead)
    assert "which reviewer offered" in alerted(desk.reviewer, alerts.Topic.REFUND_VETOED)[0]
    cap = policy.DAILY_CAP
    policy_changes.propose(cap, "90000", seen=cap.stored(), actor=desk.admin)
    veto.veto(veto.running().get(), reason="No.", actor=desk.approver)
    assert f"approver vetoed: {cap.label}" in alerted(desk.admin, alerts.Topic.VETOED)[-1]


def test_an_old_rate_is_neither_saved_nor_confirmed_without_a_warning(desk):
    browser = desk.browser(desk.approver)
    desk.staff(Role.APPROVER, "colleague")
    file = b"currency,rate,date\nEUR,1.10,2027-02-01\nGBP,1.30,2027-02-06\n"
    page = browser.post("/approvals/rates/", {"file": finance.upload(file, "r.csv")}, follow=True)
    assert "Too old to use: EUR." in page.text
    assert [rate.currency for rate in page.context["old"]] == ["GBP"]
    assert "Not today" in page.text


@pytest.mark.slow
def test_a_deadline_is_in_one_zone(desk):
    refund = refund_on(desk, desk.cancelled_flight(route="LAX-SEA"))
    browser = desk.browser(desk.approver)
    due = moment(refund.due_at, ZoneInfo("America/Los_Angeles"))
    for address in ("/approvals/", "/approvals/owed/", refund.get_absolute_url()):
        assert due in browser.get(address).text
