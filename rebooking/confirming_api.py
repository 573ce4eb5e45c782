from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from rest_framework.request import Request
from rest_framework.response import Response

from rebooking import confirming
from rebooking.bookings import feed
from rebooking.core.errors import NotFound, Refusal
from rebooking.core.models import Scope
from rebooking.door import confirmations
from rebooking.integrations.api import Endpoint, ListEndpoint, PostEndpoint
from rebooking.models import Confirmation


class Changes(ListEndpoint):
    """List changes.

    With `state=confirming`, those that wait for your answer. There are none unless the policy
    `confirm_changes` is on.
    """

    scope = Scope.RESERVATIONS
    filters = confirming.ChangeFilter
    gives = confirming.ChangeOut

    def rows(self, **filters: Any) -> QuerySet[Confirmation]:
        if "booking" in filters:
            filters["booking__locator"] = filters.pop("booking")
        return confirming.with_terms().filter(**filters)


class OneChange(Endpoint):
    """Read a change."""

    scope = Scope.RESERVATIONS
    gives = confirming.ChangeOut
    statuses = {200: "The change."}

    def get(self, request: Request, change_id: int) -> Response:
        return self.answer(_change(change_id))


class Answers(PostEndpoint):
    """Confirm or refuse a change.

    An answer counts for as long as the change is `confirming`, however late. The same answer
    again changes nothing, nor does refusing a change that was withdrawn.
    """

    scope = Scope.RESERVATIONS
    takes = confirming.AnswerIn
    gives = confirming.ChangeOut
    statuses = {200: "The change, which agrees with your answer."}
    refusals = {
        409: "`already_settled`: it was settled the other way, and stays so. Staff are told. "
        "Report the booking as you have it."
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        change = confirmations.answer(_change(route["change_id"]), **body, actor=self.actor)
        if confirmations.contradicts(body["result"], change):
            raise Refusal(
                f"This change has already been {change.state}, and stays so. Staff have been told. "
                "Report the booking as you have it.",
                code="already_settled",
            )
        return self.answer(_change(change.pk))


class Heartbeat(PostEndpoint):
    """Say that the feed is up to date.

    Send it when there is nothing to report, and only when nothing is queued on your side. A
    reported flight or booking keeps the feed from going stale too. But bookings do not keep seat
    counts good, and after a silence a heartbeat saves the hour's wait for your backlog.
    """

    scope = Scope.RESERVATIONS
    gives = confirming.FeedOut
    statuses = {200: "It was heard."}

    @transaction.atomic
    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        feed.hear_heartbeat(actor=self.actor)
        return self.answer(feed.current())


def _change(change_id: int) -> Confirmation:
    if (change := confirming.with_terms().filter(pk=change_id).first()) is None:
        raise NotFound(f"There is no change {change_id}.")
    return change
