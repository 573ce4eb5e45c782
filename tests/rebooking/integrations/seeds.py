"""Real records, and for each route a request that succeeds with them."""

from schemathesis.transport.serialization import Binary

from approvals import payouts
from rebooking.core.actors import COMMAND
from rebooking.core.models import Scope
from rebooking.integrations import keys
from review.articles.editing import import_all
from review.articles.markup import read_file
from tests.approvals.finance import PNG
from tests.rebooking.confirming.helpers import chosen
from tests.world import AIRLINE


class Seeds:
    def __init__(self, desk, document):
        self._shapes = document["components"]["schemas"]
        self.headers = {
            "Authorization": f"Bearer {keys.issue('fuzz', Scope, actor=COMMAND)}",
            "Accept-Encoding": "identity",
        }
        desk.policy(refund_veto_window="0s")

        desk.refund()
        desk.wait(seconds=1)
        [collected] = payouts.collect(actor=AIRLINE)
        cleared = desk.refund()
        desk.goodwill(cleared.booking, "10")
        desk.wait(seconds=1)
        waiting = desk.refund("500.00")

        europe = {"route": "AMS-BCN", "carrier": "KL"}
        cancelled = desk.cancelled_flight(**europe, cause="carrier")
        owed, unclear = desk.booking(cancelled), desk.booking(desk.cancelled_flight(**europe))
        [offer] = desk.show(owed, flights=[desk.flight(**europe, hours=40)])
        import_all([read_file("bags.md", b"Bags fly free.")], actor=desk.lead)
        conversation = desk.conversation(owed)
        conversation.messages.update(citations=[{"slug": "bags", "version": 1, "title": "Bags"}])

        desk.policy(confirm_changes="on")
        self._ids = {
            "change_id": chosen(desk).pk,
            "conversation_id": str(conversation.pk),
            "payout_id": str(collected.key),
            "locator": owed.locator,
            "number": 1,
            "offer_id": offer.pk,
            "refund_id": waiting.pk,
            "slug": "bags",
        }
        self._other_ids = {
            "ruling": {"conversation_id": str(desk.conversation(unclear).pk)},
            "withdraw": {"conversation_id": str(desk.conversation(waiting.booking).pk)},
        }
        self._real = {
            "AcceptanceRequest": {"token": desk.token(offer)},
            "BookingRequest": {
                "locator": owed.locator,
                "segments": [{"flight": cancelled.pk, "fare": "212.50"}],
            },
            "ConversationRequest": {"locator": owed.locator},
            "ExpensesRequest": {"amount": "9", "what_for": "Soup", "receipt": Binary(PNG)},
        }

    def path(self, operation):
        last = operation.path.split("/")[-2]
        ids = self._ids | self._other_ids.get(last, {})
        return {parameter.name: ids[parameter.name] for parameter in operation.path_parameters}

    def body(self, operation):
        """The schema's own example, with real ids in it."""
        for content in operation.definition.raw.get("requestBody", {}).get("content", {}).values():
            name = content["schema"]["$ref"].rpartition("/")[2]
            return self._shapes[name].get("examples", [{}])[0] | self._real.get(name, {})
        return {}
