"""The agent's role can take every kind of turn, and can do nothing else."""

import re
from contextlib import contextmanager
from inspect import signature

import pytest
from django.core.management.sql import emit_post_migrate_signal, emit_pre_migrate_signal
from django.db import DatabaseError, connection, transaction
from django.db.migrations import Migration
from pydantic_ai.exceptions import ModelAuthenticationError, ModelRateLimitError
from pydantic_ai.messages import ModelResponse, TextPart

from agent import breakers
from agent.models import Breaker, Release, Spending, Step, Turn
from agent.runtime import catalogue as releases
from agent.runtime import loop
from agent.tools.manifest import MANIFEST
from approvals.models import Payout, RefundRequest
from rebooking.config import processes
from rebooking.config.celery import app
from rebooking.core import policy
from rebooking.core.actors import ASSISTANT
from rebooking.core.errors import Refusal
from rebooking.core.models import Alert, Event
from rebooking.models import Acceptance, Offer, Segment
from rebooking.models.rights import Claim
from rebooking.ops import agent_role
from rebooking.ops.agent_role import Insert
from review.conversations import handover
from review.models import Draft, Handover, Message
from tests.agent.conftest import script  # noqa: F401
from tests.agent.moves import call, goodwill
from tests.rebooking.confirming.helpers import chosen
from tests.rebooking.entitlements.helpers import in_europe
from tests.world import fresh

pytestmark = pytest.mark.postgresql

ROLE = "a turn's role"
REBOOK = "my flight was cancelled, can you get me out the next morning?"

# Written out again, so that opening a table or a column to the agent takes two deliberate edits.
MAY_INSERT = {
    *("agent_turn", "agent_turn_offers", "agent_step", "agent_breaker", "agent_spending"),
    *("rebooking_offer", "rebooking_offer_segments", "rebooking_leg", "rebooking_hold"),
    *("rebooking_claim", "review_draft", "review_draft_offers", "review_handover"),
    *("core_event", "core_alert", "agent_pulse"),
}
MAY_UPDATE = {
    "agent_turn": "wake_at leased_until leases overdue_since "
    "model rollout_id release sources memory outcome mode marked_mode",
    "agent_breaker": "failures cause opened_at retry_at",
    "agent_spending": "tokens microdollars unpriced_tokens",
    "agent_pulse": "at",
    "rebooking_offer": "state withdrawn_because",
    "rebooking_hold": "state",
    "review_draft": "state",
    "review_conversation": "state waiting_since departs priority flight_id topic wrote_in",
}
MAY_READ_IDS = {"core_event", "core_alert", "review_handover"}
MAY_READ = (MAY_INSERT | MAY_UPDATE.keys()) - MAY_READ_IDS | {
    *("django_migrations", "core_policyvalue", "core_policytext"),
    *("rebooking_flight", "rebooking_booking", "rebooking_passenger", "rebooking_waiver"),
    *("rebooking_segment", "rebooking_segment_replaces", "rebooking_acceptance"),
    *("rebooking_breakage", "rebooking_ruling", "rebooking_causeruling", "rebooking_confirmation"),
    *("approvals_refundrequest", "approvals_exchangerate", "approvals_ratecheck"),
    *("review_message", "review_article", "review_articleversion"),
    *("agent_release", "agent_rollout", "agent_sighting"),
}


def sql(statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else cursor.rowcount


@pytest.fixture
def role(db):
    sql(f'CREATE ROLE "{ROLE}"')
    agent_role.grant(ROLE)


@contextmanager
def as_the_agent():
    """Unlike SET ROLE, this leaves nothing of the superuser's session."""
    sql(f'SET SESSION AUTHORIZATION "{ROLE}"')
    try:
        yield
    finally:
        sql("RESET SESSION AUTHORIZATION")


def test_every_kind_of_turn_is_taken_with_it(desk, role, script, monkeypatch, settings):  # noqa: F811
    settings.DESK_MODEL, settings.DESK_MODEL_PRICE = "openai:some", (3, 15)
    releases.live()
    flight, refused, written = desk.flight(), [], set()

    def watch(execute, statement, *more):
        written.update(re.findall(r'^\s*(?:INSERT INTO|UPDATE) "?(\w+)', statement))
        try:
            return execute(statement, *more)
        except DatabaseError as error:  # A turn would survive it, by handing over.
            refused.append(str(error))
            raise

    def run_latest():
        turn = Turn.objects.latest("id")
        with as_the_agent(), connection.execute_wrapper(watch):
            loop.run(turn.pk)
        assert refused == []
        return fresh(turn)

    def take(booking, *moves):
        script(*moves)
        desk.write(booking, REBOOK)
        return run_latest()

    def cards(booking, *calls):
        turn = take(booking, *calls, "Here you are.")
        return [(card.kind, card.ground) for card in turn.message.drafts.get().offers.all()]

    def hand_back(booking):
        conversation = desk.conversation(booking)
        handover.hand_back(conversation, seen=conversation.last_spoken, actor=desk.reviewer)

    def why_handed_over(turn):
        conversation = fresh(turn.message.conversation)
        assert (turn.outcome, conversation.state) == ("handed_over", "with_staff")
        return conversation.handovers.last().reason

    # Offers of each kind, on a booking with some history.
    looks = [call("get_booking"), call("search_flights"), call("search_articles", question="Bags?")]
    hold, booking = call("offer_flights", flight_ids=[flight.pk]), desk.booking()
    desk.goodwill(booking, "5.00")
    desk.accept(*desk.show(booking, flights=[moved_to := desk.flight()]))
    desk.change_flight(moved_to, status="cancelled")
    desk.show(booking, goodwill="5.00")
    hand_back(booking)
    assert len(cards(booking, *looks, hold, call("offer_refund"), goodwill("20"))) == 3
    again = [call("show_offers_again"), call("show_buttons")]
    assert cards(booking, *again) == [("compensation", "goodwill")]
    owed = cards(in_europe(desk), call("offer_compensation"), call("offer_care"))
    assert owed == [("compensation", "disruption"), ("voucher", "meal"), ("voucher", "hotel")]
    desk.policy(fare_rule="change=0 cancel=0 back=credit cutoff=0s")
    by_choice = cards(desk.booking(desk.flight()), call("offer_refund"), call("offer_cancellation"))
    assert by_choice == [("voucher", "fare_rules")]

    sold = desk.flight(seats=None, operating_carrier="B6", operating_number=desk.flight().number)
    assert cards(desk.booking(), call("offer_flights", flight_ids=[sold.pk]))
    assert desk.seats_left(sold) == 8

    # Parts of a booking.
    family = desk.family(desk.cancelled_flight(), desk.flight(route="FLL-EWR", hours=140))
    one, other, home = desk.flight(), desk.flight(), desk.flight(route="FLL-EWR", hours=160)
    apart = {"passengers": [1, 4], "other_passengers": [2, 3], "other_flight_ids": [other.pk]}
    parts = [
        call("get_booking", passengers=[2], journey="EWR"),
        call("search_flights", passengers=[2], move_return=True),
        call("offer_flights", flight_ids=[one.pk], **apart),
        call("offer_flights", flight_ids=[[desk.flight().pk, home.pk]], passengers=[2]),
        call("offer_refund", passengers=[2], journey="EWR"),
    ]
    assert len(cards(family, parts)) == 3

    # Handing over frees what the turn had held.
    giving_up = call("hand_over", reason="unsure", summary="Unclear.")
    assert why_handed_over(take(desk.booking(), hold, giving_up)) == "unsure"
    assert (Offer.objects.last().state, desk.seats_left(flight)) == ("withdrawn", 9)
    assert why_handed_over(take(desk.booking(), goodwill("51"))) == "above_ceiling"
    unknown_cause = take(in_europe(desk, cause=""), call("offer_compensation"))
    assert why_handed_over(unknown_cause) == "rights"
    desk.write(desk.booking(), REBOOK)
    policy.KILL_SWITCH.store(1)
    assert why_handed_over(run_latest()) == "kill_switch"
    policy.KILL_SWITCH.store(0)

    # The reservation system is yet to answer, or has gone quiet.
    desk.policy(confirm_changes="on")
    confirming = chosen(desk).offer.booking
    hand_back(confirming)
    assert cards(confirming, call("get_booking"), call("search_flights"), hold) == []
    unlucky = desk.booking()
    desk.policy(feed_stale_after="5m")
    desk.clock.shift(6 * 60)
    assert why_handed_over(take(unlucky, hold)) == "feed_stale"
    desk.policy(feed_stale_after="off")

    # Overtaken while the model thinks.
    def write_again(*_, **__):
        sql("RESET SESSION AUTHORIZATION")
        connection.execute_wrappers.remove(watch)
        desk.write(booking, "Tomorrow, please.")
        connection.execute_wrappers.append(watch)
        sql(f'SET SESSION AUTHORIZATION "{ROLE}"')
        return ModelResponse([TextPart("Too late.")])

    with monkeypatch.context() as patch:
        patch.setattr("agent.llm.client.model_request_sync", write_again)
        overtaken = take(booking)
    assert (overtaken.outcome, overtaken.leased_until) == ("overtaken", None)

    # The breaker opens, closes, and opens again on a desk that falls back.
    bad_key = ModelAuthenticationError("some", "No.")
    assert why_handed_over(take(desk.booking(), bad_key)) == "assistant_failed"
    desk.clock.shift(breakers.OPEN_FOR)
    assert (take(desk.booking(), "Back.").outcome, Breaker.objects.count()) == ("drafted", 0)
    desk.policy(builtin_fallback="on")
    assert take(desk.booking(), hold, bad_key).outcome == "overtaken"
    fallback = run_latest()
    assert (fallback.model, fallback.outcome) == ("builtin", "drafted")

    used = Step.objects.filter(kind="tool").values_list("name", flat=True)
    assert set(used) == MANIFEST.tools.keys(), "A new tool belongs in this test."
    assert Spending.objects.get().microdollars
    assert written == (MAY_INSERT | MAY_UPDATE.keys()) - {"agent_pulse"}


def test_it_can_hand_over_for_danger(desk, role):
    conversation = desk.write(desk.booking(), "My insulin is in my checked bag.").conversation
    with as_the_agent():
        notes = handover.Notes("They need their medicine.")
        handover.hand_over(conversation, Handover.Reason.DANGER, notes=notes, actor=ASSISTANT)
    assert fresh(conversation).is_in_danger
    assert Alert.objects.filter(topic="DANGER").count() == 1


def test_an_extensions_public_views_do_not_stop_a_migration(db, settings):
    sql(f'CREATE ROLE "{ROLE}"; CREATE EXTENSION pg_stat_statements')
    settings.DESK_AGENT_ROLE = ROLE
    emit_post_migrate_signal(0, False, "default")

    sql(f'SET LOCAL ROLE "{ROLE}"')
    assert sql("SELECT count(*) FROM review_draft") == [(0,)]


def test_migrating_again_locks_tables_only_to_mend_a_rule(role, monkeypatch):
    def remakes_the_rules():
        before = sql("SELECT oid FROM pg_policy ORDER BY oid")
        agent_role.grant(ROLE)
        return sql("SELECT oid FROM pg_policy ORDER BY oid") != before

    for tampering in (
        "ALTER POLICY agent_insert ON review_draft WITH CHECK (true)",
        "ALTER TABLE review_draft DISABLE ROW LEVEL SECURITY",
        "DROP POLICY agent_update ON rebooking_hold",
    ):
        sql(tampering)
        assert [remakes_the_rules(), remakes_the_rules()] == [True, False], tampering

    upgraded = [*agent_role.PRIVILEGES, Insert("agent_step", only="kind = 'tool'")]
    monkeypatch.setattr(agent_role, "PRIVILEGES", upgraded)
    assert remakes_the_rules()


def test_it_is_refused_every_other_table_and_column(db, settings):
    sql(f'CREATE ROLE "{ROLE}"; CREATE TABLE added_later (secret text)')
    sql(f'GRANT ALL ON added_later, core_staff TO "{ROLE}"')
    sql(f'GRANT UPDATE (amount_minor) ON rebooking_offer TO "{ROLE}"')
    settings.DESK_AGENT_ROLE = ROLE
    emit_post_migrate_signal(0, False, "default")

    expected = {"CREATE TABLE mine ()": False, "SET ROLE postgres": False}
    every = "SELECT table_name, column_name, is_identity FROM information_schema.columns"
    for table, column, is_identity in sql(f"{every} WHERE table_schema = 'public'"):
        reads = table in MAY_READ or (table in MAY_READ_IDS and column == "id")
        inserts = table in MAY_INSERT and is_identity == "NO"
        updates = column in MAY_UPDATE.get(table, "").split()
        expected |= {
            f'SELECT "{column}" FROM {table}': reads,
            f'INSERT INTO {table} ("{column}") SELECT NULL WHERE false': inserts,
            f'UPDATE {table} SET "{column}" = DEFAULT WHERE false': updates,
            f"DELETE FROM {table} WHERE false": table == "agent_breaker",
            f"TRUNCATE {table}": False,
            f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY": False,
        }
    for (sequence,) in sql("SELECT sequencename FROM pg_sequences"):
        expected[f"SELECT setval('{sequence}', 1)"] = False
    sql("""CREATE FUNCTION is_allowed(statement text) RETURNS boolean LANGUAGE plpgsql AS $$
        BEGIN EXECUTE statement; RETURN true;
        EXCEPTION WHEN insufficient_privilege THEN RETURN false; END $$""")

    with as_the_agent():
        found = dict(
            sql("SELECT tried, is_allowed(tried) FROM unnest(%s::text[]) tried", list(expected))
        )

    assert found['SELECT "session_key" FROM django_session'] is False
    assert [tried for tried in expected if found[tried] != expected[tried]] == []


def test_in_the_tables_that_it_shares_it_is_refused_all_but_a_turns_rows(desk, role, script):  # noqa: F811
    def turn(*moves):
        booking = desk.booking()
        script([call("offer_flights", flight_ids=[flight.pk])], *moves)
        desk.write(booking, REBOOK)
        loop.run(Turn.objects.latest("id").pk)
        return booking

    flight = desk.flight()
    [shown] = desk.show(elsewhere := desk.booking(), flights=[flight])
    [taken] = desk.show(desk.booking(), flights=[flight])
    desk.accept(taken)
    read = turn("This is with a reviewer.").conversation.drafts.get()
    desk.settle()
    new = turn("This is new.").conversation.drafts.get()
    turn(ModelRateLimitError("some", "Later."))  # It waits half way, with an offer made.
    making = Offer.objects.last()
    talk, staff = making.booking.conversation, desk.reviewer.staff.pk
    [their_segment], [read_card] = elsewhere.segments.all(), read.offers.all()

    def insert(like, **changes):
        """A row that is like this one, whatever columns its table has by now."""
        row = {field.column: field.value_from_object(like) for field in like._meta.concrete_fields}
        names = [name for name in row if name != "id"]
        fields = {field.column: field for field in like._meta.concrete_fields}
        values = [
            fields[name].get_db_prep_save((row | changes)[name], connection) for name in names
        ]
        blanks = ", ".join(["%s"] * len(names))
        columns = ", ".join(map(connection.ops.quote_name, names))
        return f"INSERT INTO {like._meta.db_table} ({columns}) VALUES ({blanks})", *values

    def update(row, change):
        return f"UPDATE {row._meta.db_table} SET {change} WHERE id = %s", row.pk

    hold, leg, card = making.holds.get(), making.legs.get(), Draft.offers.through
    draft = {"conversation_id": talk.pk, "answers_id": talk.messages.get().pk}
    replaces = Offer.segments.through(offer=making, segment=their_segment)
    own_segment = Segment.objects.create(**without_id(their_segment, booking_id=talk.booking_id))
    claim = Claim(offer=making, flight=flight, head="meal")
    event = Event.objects.filter(kind="offer.made").last()
    reason = Handover(conversation=talk, reason="unsure")
    alert = Alert(topic="ASSISTANT_DOWN")
    spare = Offer.objects.create(**without_id(making, booking_id=new.booking_id))
    spare_for_read = Offer.objects.create(**without_id(making, booking_id=read.booking_id))
    [own], [stranger] = ([one.pk for one in b.party()] for b in (making.booking, elsewhere))
    of_a_model = Release.objects.create(digest="f" * 12, number=99, model="anthropic:some")
    allowed = [
        insert(making),
        insert(new, **draft, language="es", translation="Hola.", release=of_a_model.pk),
        *(insert(row, passenger_ids=[own]) for row in (making, leg)),
        insert(hold),
        insert(leg),
        insert(claim),
        insert(replaces, segment_id=own_segment.pk),
        insert(new, **draft),
        insert(card(draft=new, offer=spare)),
        insert(event),
        insert(reason),
        insert(alert),
        update(making, "state = 'withdrawn'"),
        update(hold, "state = 'released'"),
        update(new, "state = 'superseded'"),
        update(talk, "state = 'with_staff'"),
        update(talk, "state = 'with_staff', priority = 1"),
    ]
    refused = [
        *(insert(making, state=state) for state in ("shown", "accepted", "expired")),
        insert(making, made_by_kind="staff"),
        insert(new, **draft, translation_edit="Hola."),
        insert(new, **draft, is_from_catalogue=True, release=of_a_model.pk),
        insert(making, made_by_id=staff),
        insert(making, shown_by_id=staff),
        insert(making, shown_at=shown.shown_at),
        insert(making, ground="expenses"),
        insert(making, booking_id=elsewhere.pk),
        *(update(making, f"state = '{state}'") for state in ("shown", "accepted")),
        *(update(offer, "state = 'withdrawn'") for offer in (shown, taken)),
        *(
            insert(row, offer_id=target.pk)
            for row in (hold, leg, claim)
            for target in (shown, read_card)
        ),
        insert(replaces),
        insert(claim, is_released=True),
        insert(hold, state="taken"),
        insert(hold, seats=9),
        insert(hold, group=1),
        *(insert(row, passenger_ids=ids) for row in (making, leg) for ids in ([stranger], own)),
        insert(hold, flight_id=their_segment.flight_id),
        update(hold, "state = 'taken'"),
        *(update(offer.holds.get(), "state = 'released'") for offer in (shown, taken)),
        *(insert(new, **draft, state=state) for state in ("waiting", "decided", "sent")),
        *(insert(new, **draft, **{name: staff}) for name in ("claimed_by_id", "edited_by_id")),
        insert(new, **draft, edit="As if a reviewer had typed this."),
        insert(new, conversation_id=talk.pk),
        insert(new, conversation_id=elsewhere.conversation.pk, answers_id=said(elsewhere)),
        *(update(new, f"state = '{state}'") for state in ("waiting", "decided", "sent")),
        update(read, "state = 'superseded'"),
        insert(card(draft=read, offer=spare_for_read)),
        insert(card(draft=new, offer=shown)),
        *(
            update(talk, f"state = '{state}'")
            for state in ("in_review", "with_passenger", "closed")
        ),
        update(talk, "priority = 1"),
        update(talk, "state = 'with_staff', priority = 4"),
        update(elsewhere.conversation, "state = 'assistant_working'"),
        *(insert(reason, reason=why) for why in ("taken_over", "refund_rejected")),
        *(insert(event, actor_kind=kind) for kind in ("staff", "passenger", "api", "command")),
        *(insert(event, kind=kind) for kind in ("offer.accepted", "reply.sent", "payout.paid")),
        insert(event, subject_type="approvals.decision"),
        insert(event, position=10**9),
        insert(event, link="0" * 64),
        insert(alert, topic="NEEDS_FINANCE"),
    ]

    assert [statement for statement in refused if not goes_through(*statement)] == [], (
        "The owner may do these."
    )
    with as_the_agent():
        assert [statement for statement in allowed if not goes_through(*statement)] == []
        assert [statement for statement in refused if goes_through(*statement)] == []


def without_id(row, **changes):
    values = {field.attname: field.value_from_object(row) for field in row._meta.concrete_fields}
    return values | changes | {"id": None}


def said(booking):
    return booking.conversation.messages.last().pk


def goes_through(statement, *values):
    """A rule refuses a new row with an error, and hides an old one from an update."""
    try:
        with transaction.atomic():
            changed = sql(statement, *values)
            transaction.set_rollback(True)
    except DatabaseError as error:
        if "row-level security" not in str(error):
            raise
        return False
    return bool(changed)


def test_sending_the_desks_tasks_moves_no_seat_no_cent_and_no_word(desk, script):  # noqa: F811
    """An agent worker can reach Redis, so it can send any task with any number."""
    script(call("offer_refund"), "Here is your refund.")
    desk.write(desk.booking(), REBOOK)
    desk.refund("400.00"), desk.refund("400.01")
    desk.settle()
    assert Draft.objects.get().state == "waiting"
    watched = (Segment, Offer, Acceptance, RefundRequest, Payout, Draft, Message)
    before = [list(model.objects.order_by("pk").values()) for model in watched]
    ids = {pk for model in (RefundRequest, Draft, Turn) for pk in model.objects.values_list("pk")}

    app.loader.import_default_modules()
    tasks = [task for name, task in app.tasks.items() if not name.startswith("celery.")]
    for task in tasks:
        parameters = signature(task.run).parameters.values()
        assert [parameter.annotation for parameter in parameters] in ([], [int]), task.name
        for arguments in ids if parameters else [()]:
            task.apply(arguments)

    assert {"approvals.pay", "review.admit", "core.sweep"} <= {task.name for task in tasks}
    assert app.conf.accept_content == ("json",)
    assert [list(model.objects.order_by("pk").values()) for model in watched] == before


def test_a_worker_says_what_it_has_too_much_or_too_little_of(role, settings, monkeypatch, tmp_path):
    def warnings():
        with as_the_agent():
            processes.require_agent_privileges()
            return " ".join(processes.surplus_agent_privileges())

    settings.DESK_HOME = tmp_path
    assert warnings() == ""
    assert (
        "connects as postgres, which can change anything" in processes.surplus_agent_privileges()[0]
    )

    sql(f'GRANT SELECT (password) ON core_staff TO "{ROLE}"')
    sql("ALTER TABLE review_draft DISABLE ROW LEVEL SECURITY")
    (tmp_path / "token.key").touch()
    for name in ("DESK_TOKEN_KEY", "STRIPE_SECRET_KEY"):
        monkeypatch.setenv(name, "never repeated")
    for words in ("core_staff, review_draft", "token.key", "DESK_TOKEN_KEY, STRIPE_SECRET_KEY"):
        assert words in warnings()
    assert "never repeated" not in warnings()

    sql(f'REVOKE INSERT ON agent_step FROM "{ROLE}"')
    with pytest.raises(Refusal, match="lacks rights to agent_step"):
        warnings()


def test_migrating_refuses_a_role_that_it_cannot_confine_and_spares_the_others(
    desk, role, settings
):
    sql("CREATE ROLE deputy IN ROLE postgres; CREATE ROLE reports IN ROLE pg_read_all_data")
    causes = {"absent": "no such role", "deputy": "administrator", "reports": "another role"}
    for name, cause in causes.items():
        with pytest.raises(Refusal, match=f"DESK_AGENT_ROLE is {name}.*{cause}"):
            agent_role.grant(name)

    logged = Event.objects.count()
    sql("SET ROLE reports")
    assert Event.objects.count() == logged > 0
    sql("RESET ROLE")

    settings.DESK_AGENT_ROLE = ROLE
    emit_pre_migrate_signal(0, False, "default", plan=[(Migration("next", "review"), False)])
    sql("ALTER TABLE review_handover ALTER reason TYPE varchar(99)")
    with as_the_agent(), pytest.raises(Refusal, match="lacks rights"):
        processes.require_agent_privileges()
