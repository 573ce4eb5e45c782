"""Django's `makemessages`, which here also collects the messages marked by `core.phrases`."""

from django.core.management.commands import makemessages


class Command(makemessages.Command):
    xgettext_options = [
        *makemessages.Command.xgettext_options,
        "--keyword=phrase",
        "--keyword=phrase_in:1c,2",
        "--keyword=plural:1,2",
    ]
