"""Django's `makemessages`, which here also collects the messages marked by `core.phrases`."""

from typing import Any

from django.core.management.commands import makemessages


class Command(makemessages.Command):
    xgettext_options = [
        *makemessages.Command.xgettext_options,
        "--keyword=phrase",
        "--keyword=phrase_in:1c,2",
        "--keyword=plural:1,2",
    ]

    def handle(self, *args: Any, **options: Any) -> None:
        """Read the product's own files, and leave out line numbers, which would always change."""
        options["extensions"] = options["extensions"] or ["html", "txt", "py"]
        options["ignore_patterns"] += ["tests", "training", "benchmarks"]
        super().handle(*args, **options | {"no_obsolete": True, "add_location": "file"})
