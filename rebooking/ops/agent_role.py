"""All that the role may do. A table that is not named here is closed to it.

Conditions are SQL on the row, which PostgreSQL enforces as row security policies.
"""

# MERGED: The PostgreSQL role that agent workers connect as, which can do only what a turn needs.

from collections.abc import Iterable
from dataclasses import dataclass

from review.models import Handover


@dataclass(frozen=True)
class Read:
    table: str
    columns: tuple[str, ...] = ()
    """All of them, if none is named."""


@dataclass(frozen=True)
class Insert:
    table: str
    only: str = ""


@dataclass(frozen=True)
class Update:
    table: str
    columns: tuple[str, ...]
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Delete:
    table: str


Privilege = Read | Insert | Update | Delete

_READ_WHOLE = (
    *("django_migrations", "core_policyvalue", "core_policytext"),
    *("rebooking_flight", "rebooking_booking", "rebooking_passenger", "rebooking_waiver"),
    *("rebooking_segment", "rebooking_segment_replaces", "rebooking_acceptance"),
    *("rebooking_offer", "rebooking_offer_segments", "rebooking_leg", "rebooking_hold"),
    *("rebooking_claim", "rebooking_ruling", "rebooking_causeruling", "rebooking_confirmation"),
    "rebooking_breakage",
    *("approvals_refundrequest", "approvals_exchangerate", "approvals_ratecheck"),
    *("review_conversation", "review_message", "review_draft", "review_draft_offers"),
    *("review_article", "review_articleversion"),
    *("agent_release", "agent_rollout", "agent_sighting"),
    *("agent_turn", "agent_turn_offers", "agent_step"),
    *("agent_breaker", "agent_spending", "agent_pulse"),
)
_READ_NEW_IDS = ("core_event", "core_alert", "review_handover")

_EVENTS = {
    "agent.turn": ("turn.ended", "guardian.allowed", "guardian.blocked"),
    "agent.breaker": ("assistant.breaker_opened", "assistant.breaker_closed"),
    "rebooking.offer": ("offer.made", "offer.withdrawn", "seats.held", "seats.released"),
    "review.draft": ("draft.written", "draft.superseded"),
    "review.handover": ("conversation.handed_to_staff",),
}
_REASONS = (
    Handover.Reason.ASKED_FOR_A_PERSON,
    Handover.Reason.UNSURE,
    Handover.Reason.OUT_OF_SCOPE,
    Handover.Reason.FRUSTRATED,
    Handover.Reason.NO_SEATS,
    Handover.Reason.ABOVE_CEILING,
    Handover.Reason.ASSISTANT_FAILED,
    Handover.Reason.KILL_SWITCH,
    Handover.Reason.RIGHTS,
    Handover.Reason.SPECIAL_CARE,
    Handover.Reason.CHANGE_COSTS,
    Handover.Reason.FEED_STALE,
)


def _among(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({', '.join(map(repr, map(str, values)))})"


def _a_reply_is_wanted(where: str) -> str:
    return f"""EXISTS (
        SELECT FROM review_conversation c WHERE c.state = 'assistant_working' AND {where})"""


def _offer_is_being_made(table: str, also: str = "true") -> str:
    """Once an offer is with a draft, a reviewer may have read its terms."""
    return f"""EXISTS (
        SELECT FROM rebooking_offer o
        WHERE o.id = {table}.offer_id AND o.state = 'unsent' AND o.made_by_kind = 'assistant'
          AND NOT EXISTS (SELECT FROM review_draft_offers card WHERE card.offer_id = o.id)
          AND {also})"""


_DRAFT_IS_WANTED = _a_reply_is_wanted("c.id = review_draft.conversation_id")

_OFFERS = (
    Insert(
        "rebooking_offer",
        only=f"""state = 'unsent' AND made_by_kind = 'assistant' AND ground <> 'expenses'
            AND made_by_id IS NULL AND shown_by_id IS NULL AND shown_at IS NULL
            AND {_a_reply_is_wanted("c.booking_id = rebooking_offer.booking_id")}""",
    ),
    Update(
        "rebooking_offer",
        ("state", "withdrawn_because"),
        before="shown_at IS NULL AND state IN ('unsent', 'expired')",
        after="state = 'withdrawn'",
    ),
    Insert(
        "rebooking_offer_segments",
        only=_offer_is_being_made(
            "rebooking_offer_segments",
            "o.booking_id = (SELECT booking_id FROM rebooking_segment WHERE id = segment_id)",
        ),
    ),
    Insert("rebooking_leg", only=_offer_is_being_made("rebooking_leg")),
    Insert("rebooking_claim", only=_offer_is_being_made("rebooking_claim", "NOT is_released")),
    Insert(
        "rebooking_hold",
        only=_offer_is_being_made(
            "rebooking_hold",
            """rebooking_hold.state = 'held' AND seats = o.party_size
            AND flight_id IN (SELECT flight_id FROM rebooking_leg WHERE offer_id = o.id)""",
        ),
    ),
    Update(
        "rebooking_hold",
        ("state",),
        before="""state = 'held' AND EXISTS (
            SELECT FROM rebooking_offer o WHERE o.id = offer_id AND o.shown_at IS NULL)""",
        after="state = 'released'",
    ),
)

_REPLIES = (
    Insert(
        "review_draft",
        only=f"""state = 'new' AND why = '' AND edit = '' AND dropped = ''
            AND num_nonnulls(claimed_by_id, claimed_until, edited_by_id, to_tell_id) = 0
            AND conversation_id = (SELECT conversation_id FROM review_message WHERE id = answers_id)
            AND {_DRAFT_IS_WANTED}""",
    ),
    Update(
        "review_draft",
        ("state",),
        before=f"state IN ('new', 'waiting', 'decided') AND {_DRAFT_IS_WANTED}",
        after="state = 'superseded'",
    ),
    Insert(
        "review_draft_offers",
        only="""EXISTS (
            SELECT FROM review_draft d
            JOIN review_conversation c ON c.id = d.conversation_id
            JOIN rebooking_offer o ON o.booking_id = c.booking_id
            WHERE d.id = draft_id AND d.state = 'new' AND o.id = offer_id)""",
    ),
    Update(
        "review_conversation",
        ("state", "waiting_since", "departs"),
        before="state = 'assistant_working'",
        after="state IN ('assistant_working', 'with_staff')",
    ),
    Insert("review_handover", only=_among("reason", _REASONS)),
)

_A_TURNS_EVENT = " OR ".join(
    f"subject_type = '{subject}' AND {_among('kind', kinds)}" for subject, kinds in _EVENTS.items()
)
_NEWS = (
    Insert(
        "core_event",
        only=f"""actor_kind IN ('assistant', 'desk') AND position IS NULL AND link = ''
            AND ({_A_TURNS_EVENT})""",
    ),
    Insert("core_alert", only="topic = 'ASSISTANT_DOWN'"),
)

_LEASE = ("wake_at", "leased_until", "leases", "overdue_since")
_ITS_OWN = (
    Insert("agent_turn"),
    Update(
        "agent_turn",
        (*_LEASE, "model", "rollout_id", "release", "sources", "outcome", "mode", "marked_mode"),
    ),
    Insert("agent_turn_offers"),
    Insert("agent_step"),
    Insert("agent_breaker"),
    Update("agent_breaker", ("failures", "cause", "opened_at", "retry_at")),
    Delete("agent_breaker"),
    Insert("agent_spending"),
    Update("agent_spending", ("tokens", "microdollars", "unpriced_tokens")),
    Insert("agent_pulse"),
    Update("agent_pulse", ("at",)),
)

PRIVILEGES: tuple[Privilege, ...] = (
    *(Read(table) for table in _READ_WHOLE),
    *(Read(table, ("id",)) for table in _READ_NEW_IDS),
    *_OFFERS,
    *_REPLIES,
    *_NEWS,
    *_ITS_OWN,
)
