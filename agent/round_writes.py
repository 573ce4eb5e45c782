"""The three writes that every round makes, in SQL that both databases take.

Building them through the ORM cost more than running them, and as much as asking the model.
"""

import json
from datetime import date, datetime

from agent.models import Step, Turn
from rebooking.core import prepared
from rebooking.core.policy import KILL_SWITCH
from review.models import Conversation

# The lease's own conditions stay outside the subqueries, because those are the only ones that
# PostgreSQL checks again after waiting for whoever is overtaking the turn.
_RENEW_LEASE = """
    UPDATE agent_turn SET leased_until = %s, wake_at = %s
    WHERE id = %s AND leases = %s AND wake_at IS NOT NULL
      AND EXISTS (
        SELECT 1 FROM review_message message
        JOIN review_conversation conversation ON conversation.id = message.conversation_id
        WHERE message.id = agent_turn.message_id AND conversation.state = %s
      )
      AND NOT EXISTS (SELECT 1 FROM core_policyvalue WHERE name = %s AND value = 1)
"""
_ADD_STEP = """
    INSERT INTO agent_step (turn_id, kind, name, content, details, started_at, milliseconds)
    VALUES (%s, %s, %s, %s, %s, %s, %s)
"""
_ADD_SPENDING = """
    INSERT INTO agent_spending (day, tokens, microdollars, unpriced_tokens) VALUES (%s, %s, %s, %s)
    ON CONFLICT (day) DO UPDATE SET
        tokens = agent_spending.tokens + excluded.tokens,
        microdollars = agent_spending.microdollars + excluded.microdollars,
        unpriced_tokens = agent_spending.unpriced_tokens + excluded.unpriced_tokens
"""


def renew_lease(turn: Turn, until: datetime) -> bool:
    """Only while the turn is this worker's, its reply is wanted, and the kill switch is off."""
    wanted = Conversation.State.ASSISTANT_WORKING
    mine = (turn.pk, turn.leases)
    return bool(prepared.change(_RENEW_LEASE, until, until, *mine, wanted, KILL_SWITCH.name))


def add_step(step: Step) -> None:
    what = (step.kind, str(step.name), step.content, json.dumps(step.details))
    prepared.change(_ADD_STEP, step.turn_id, *what, step.started_at, step.milliseconds)


def add_spending(day: date, *, tokens: int, microdollars: int, unpriced_tokens: int) -> None:
    prepared.change(_ADD_SPENDING, day, tokens, microdollars, unpriced_tokens)
