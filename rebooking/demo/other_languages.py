"""Made-up passengers who write in Spanish, French and German, once the demo is serving.

Reading them takes the multilingual model, whose download the demo's start must not wait for.
"""

import threading
import time
from contextlib import suppress

from django.conf import settings
from django.db import connection

from agent.language import hub
from rebooking.core.actors import PASSENGER
from rebooking.core.money import Money
from rebooking.demo.airline import DemoPassenger
from review.conversations import messaging

WRITERS = (
    DemoPassenger(
        "Mateo", "Ibarra", ("EWR", "IAH"), Money(212_00),
        "Hola, cancelaron mi vuelo. ¿Me pueden poner en el próximo?",
        language="es",
    ),
    DemoPassenger(
        "Camille", "Tremblay", ("LGA", "ATL"), Money(178_00),
        "Mon vol est annulé. Je voudrais être remboursée.",
        language="fr-CA",
    ),
    DemoPassenger(
        "Jonas", "Brandt", ("JFK", "LAS"), Money(305_00),
        "Mein Flug wurde annulliert. Bitte buchen Sie mich auf den nächsten Flug um.",
        language="de",
    ),
)  # fmt: skip

_SECONDS_BETWEEN_LOOKS = 10


def write_in_later() -> None:
    """Start a thread in which they write, as soon as the model is on disk."""
    threading.Thread(target=_wait_and_write, daemon=True).start()


def _wait_and_write() -> None:
    with suppress(hub.EmbeddingsUnavailable):  # DESK_EMBEDDINGS lacks it, as start-up has said.
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        while not hub.find_model(settings.DESK_EMBEDDINGS, hub.MULTILINGUAL):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        for writer in WRITERS:
            # With a form key, a restart does not send it again.
            conversation = writer.booking().conversation
            messaging.receive(conversation, writer.line, form_key="demo", actor=PASSENGER)
        connection.close()
