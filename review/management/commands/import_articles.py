from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from rebooking.core.actors import COMMAND
from rebooking.core.commands import DeskCommand
from rebooking.core.errors import Invalid
from review.articles import editing, markup
from review.checks.pipeline import links_not_allowed
from review.models import MAX_ARTICLE_LENGTH


class Command(DeskCommand):
    help = (
        "Imports Markdown files as articles, all or none. A file with the name of an article "
        "becomes its next version, if the words differ. "
        f"At most {markup.MAX_FILES} files, of {MAX_ARTICLE_LENGTH:,} characters each."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE", type=Path)

    def handle(self, *, files: list[Path], **options: Any) -> None:
        found = markup.read_files([(str(file), _content(file)) for file in files])
        for saved in editing.import_all(found, actor=COMMAND):
            self.stdout.write(f"{saved.version.article.slug} {saved.outcome}.")
            for link in links_not_allowed(saved.version.text):
                warning = f"Warning: {link} is not in allowed_links, so no reply can quote it."
                self.stderr.write(warning, style_func=str)


def _content(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(markup.MAX_FILE_SIZE + 1)
    except OSError as error:
        raise Invalid(f"{file}: {error.strerror}. Nothing was imported.") from None
