"""The `webhooks` command."""

from argparse import ArgumentParser
from typing import Any

from rebooking.core.actors import COMMAND
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import NotFound
from rebooking.core.models import WebhookDelivery, WebhookEndpoint
from rebooking.integrations.webhooks import catalogue, endpoints


class Command(DeskCommand):
    help = "Adds, lists, moves and removes the endpoints that webhooks go to."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action")
        parser.set_defaults(action="list")
        add = actions.add_parser("add", help="Prints its secret, once, as the last line.")
        add.add_argument("name")
        add.add_argument("url")
        add.add_argument(
            "--type",
            dest="types",
            required=True,
            action="extend",
            nargs="+",
            help="Such as message.sent, or 'booking.*'.",
        )
        rotate = actions.add_parser("rotate", help="Prints a new secret, once, as the last line.")
        rotate.add_argument("name")
        rotate.add_argument(
            "--no-overlap", action="store_true", help="The old secret stops now, not in 24 hours."
        )
        move = actions.add_parser("move", help="Changes its address, and prints a new secret.")
        move.add_argument("name")
        move.add_argument("url")
        actions.add_parser("remove", help="With its log and whatever waits.").add_argument("name")
        actions.add_parser("list", help="Name, address, state, how many wait, and types.")
        actions.add_parser("types", help="What an endpoint can subscribe to.")

    def handle(self, *, action: str, name: str = "", **options: Any) -> None:
        match action:
            case "add":
                self._show(endpoints.add(name, options["url"], options["types"], actor=COMMAND)[1])
            case "rotate":
                found, overlap = _named(name), not options["no_overlap"]
                self._show(endpoints.rotate(found, overlap=overlap, seen=found.salt, actor=COMMAND))
            case "move":
                self._show(endpoints.move(_named(name), options["url"], actor=COMMAND))
            case "remove":
                endpoints.remove(_named(name), actor=COMMAND)
                self.stdout.write(f"Removed {name}.")
            case "list":
                for endpoint in WebhookEndpoint.objects.all():
                    self.stdout.write(_line(endpoint))
            case "types":
                for kind in catalogue.every_type():
                    self.stdout.write(f"{kind.name}\t{kind.summary}")

    def _show(self, secret: str) -> None:
        self.stderr.write("Keep this secret now. It is not shown again.", style_func=str)
        self.stdout.write(secret)


def _named(name: str) -> WebhookEndpoint:
    if endpoint := WebhookEndpoint.objects.filter(name=name).first():
        return endpoint
    raise NotFound(f"There is no endpoint called {name}. See `webhooks list`.")


def _line(endpoint: WebhookEndpoint) -> str:
    state = "paused" if endpoint.pause else "failing" if endpoint.failing_since else "active"
    waiting = endpoint.deliveries.filter(state=WebhookDelivery.State.WAITING).count()
    return f"{endpoint.name}\t{endpoint.url}\t{state}\t{waiting}\t{' '.join(endpoint.types)}"
