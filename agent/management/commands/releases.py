"""The `releases` command, which does from a terminal what the Releases pages do."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from agent.models import Release
from agent.releases import drafting, rollouts, startup
from agent.runtime import catalogue
from rebooking.core.actors import COMMAND
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Refusal

_RELEASE = "Its number, its hash, or live."


class Command(DeskCommand):
    help = "Lists, exports, drafts, rolls out and rolls back releases of the assistant."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(title="actions")
        parser.set_defaults(action=self.list_all)

        def action(name: str, run: object, does: str) -> ArgumentParser:
            added = actions.add_parser(name, help=does, description=does)
            added.set_defaults(action=run)
            return added

        action("list", self.list_all, "Print every release. This is the default.")
        export = action("export", self.export, "Write a release's files into a new folder.")
        export.add_argument("release", help=_RELEASE)
        export.add_argument("folder", type=Path)
        draft = action("draft", self.draft, "Draft a release from a folder, and print its number.")
        draft.add_argument("folder", type=Path)
        draft.add_argument("--note", default="", help="What it is meant to change.")
        roll_out = action("roll-out", self.roll_out, "Begin to roll out one that passed the gate.")
        roll_out.add_argument("release", help=_RELEASE)
        roll_back = action("roll-back", self.roll_back, "Take a release from passengers at once.")
        roll_back.add_argument("release", help=_RELEASE)
        roll_back.add_argument("--reason", default="")
        action("switch", self.switch, "Until go-live, switch to a changed DESK_MODEL at once.")

    def handle(self, **options: Any) -> None:
        options["action"](**options)

    def list_all(self, **_: Any) -> None:
        catalogue.live()
        for release in Release.objects.defer("body").prefetch_related("rollouts"):
            about = release.note or release.get_origin_display()
            self.stdout.write(
                f"{release.number}\t{release.digest}\t{release.status}\t{release.model}\t{about}"
            )

    def export(self, *, release: str, folder: Path, **_: Any) -> None:
        drafting.write_folder(catalogue.find(release).content, folder)
        self.stdout.write(str(folder))

    def draft(self, *, folder: Path, note: str, **_: Any) -> None:
        live = catalogue.live()
        content = drafting.read_folder(folder, over=live.content)
        saved, is_new = drafting.draft(
            content, origin=Release.Origin.FILES, note=note, actor=COMMAND
        )
        parts = "; ".join(
            change.part for change in drafting.changes_between(live.content, saved.content)
        )
        said = f"{saved} is drafted." if is_new else f"{saved} has exactly this content already."
        self.stderr.write(f"{said} Against the live one: {parts or 'no change'}.", style_func=str)
        self.stdout.write(str(saved.number))

    def roll_out(self, *, release: str, **_: Any) -> None:
        rollout = rollouts.begin(catalogue.find(release), actor=COMMAND)
        self.stdout.write(f"{rollout.release} has {rollout.percent}% of new conversations.")

    def roll_back(self, *, release: str, reason: str, **_: Any) -> None:
        found = catalogue.find(release)
        if (rollout := found.rollouts.last()) is None:
            raise Refusal(f"{found} has never been rolled out.")
        rollouts.roll_back(rollout, reason=reason, actor=COMMAND)
        self.stdout.write(f"{found} is rolled back. {catalogue.live()} is live.")

    def switch(self, **_: Any) -> None:
        startup.start()
        live = startup.switch(actor=COMMAND)
        self.stdout.write(f"{live} is live, on {live.model}.")
