"""An article's words before they are saved, from a form or from a file as people really save it."""

import codecs
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from anyascii import anyascii
from django.utils.text import slugify

from rebooking.core.errors import Invalid
from review.articles import markup
from review.models import LONGEST_ARTICLE, LONGEST_SLUG, LONGEST_TITLE, ArticleVersion

MOST_FILES = 50
LARGEST_FILE = 100 * 1024
ENDINGS = (".md", ".markdown", ".txt")
_PROBLEMS_LISTED = 5

_FRONT_MATTER = re.compile(r"(?:---|\+\+\+) *\n(.*?\n)??(?:---|\+\+\+|\.\.\.) *(?:\n|\Z)", re.S)
_FIELD = re.compile(r"^([\w-]+) *[:=](.*(?:\n +\S.*)*)", re.M)
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\u200b\ufeff\ud800-\udfff]")


@dataclass(frozen=True)
class Manuscript:
    slug: str
    title: str
    text: str

    @property
    def digest(self) -> str:
        return ArticleVersion.digest_of(self.title, self.text)


def manuscript(title: str, text: str, *, name: str = "") -> Manuscript:
    """Tidy and check an article's words. Its slug comes from `name`, or else from the title."""
    title, text = " ".join(_tidy(title).split()), _tidy(text)
    slug = slugify(anyascii(name or title).replace("_", "-"))[:LONGEST_SLUG].strip("-")
    if not slug or not title:
        raise Invalid("It needs a name and a title with letters or digits in them.")
    if len(title) > LONGEST_TITLE:
        raise Invalid(f"The title is over {LONGEST_TITLE} characters.")
    if len(text) > LONGEST_ARTICLE:
        raise Invalid(f"The text is over {LONGEST_ARTICLE:,} characters. Split it by topic.")
    if not markup.passages(text):
        raise Invalid("There is no text to quote, apart from any headings.")
    return Manuscript(slug, title, text)


def read_all(files: Sequence[tuple[str, bytes]]) -> list[Manuscript]:
    """Read every named file, or refuse them all and name those at fault."""
    if not 1 <= len(files) <= MOST_FILES:
        raise Invalid(f"Choose from 1 to {MOST_FILES} files at a time.")
    found: dict[str, Manuscript] = {}
    problems = []
    for name, content in files:
        try:
            one = read(name, content)
            if found.setdefault(one.slug, one) is not one:
                raise Invalid(f"Another of these files is also the article “{one.slug}”.")
        except Invalid as refusal:
            problems.append(f"{name}: {refusal}")
    if problems:
        more = len(problems) - _PROBLEMS_LISTED
        listed = " ".join(problems[:_PROBLEMS_LISTED]) + (f" And {more} more." if more > 0 else "")
        raise Invalid(f"{listed} Nothing was imported.")
    return list(found.values())


def read(name: str, content: bytes) -> Manuscript:
    if not name.lower().endswith(ENDINGS):
        raise Invalid("This is not a Markdown file. Save it with a name that ends in .md.")
    if len(content) > LARGEST_FILE:
        raise Invalid(f"The file is over {LARGEST_FILE // 1024} KB.")
    stem = re.sub(r"(?i)\.md$", "", PurePath(name).stem)  # Notepad saves “bags.md.txt”.
    # A comment is hidden wherever else the file is read, so it was not meant for passengers.
    fields, text = _split_front_matter(_tidy(_COMMENT.sub("", _decode(content))))
    if fields.get("draft", "").lower() == "true" or fields.get("published", "").lower() == "false":
        raise Invalid("Its front matter says that it is a draft, and an import goes live at once.")
    heading, rest = markup.split_title(text)
    from_name = re.sub("[-_]+", " ", stem).strip()
    title = fields.get("title") or heading or from_name[:1].upper() + from_name[1:]
    text = rest if heading.casefold() == title.casefold() else text
    return manuscript(title, text, name=fields.get("slug") or stem)


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    else:  # A file that is only partly UTF-8 would be garbled by either reading, so it fails.
        encoding = "cp1252" if content.decode(errors="ignore").isascii() else "utf-8"
    with suppress(UnicodeDecodeError):
        text = content.decode(encoding)
        if "\0" not in text and not text.startswith(("{\\rtf", "%PDF")):
            return text
    raise Invalid("It cannot be read as plain text. Save it as Markdown in UTF-8.")


def _tidy(text: str) -> str:
    """The same words should be the same text, whichever program saved them."""
    lines = [_INVISIBLE.sub("", line).rstrip() for line in text.replace("\xa0", " ").splitlines()]
    return unicodedata.normalize("NFC", "\n".join(lines)).strip("\n")


def _split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """Read by pattern, since people write `title: Bags: lost or late`, which is not YAML."""
    block = _FRONT_MATTER.match(text)
    fields = _FIELD.findall(block[1] or "") if block else []
    if not block or (block[1] and not fields):
        return {}, text
    return {name.lower(): _unquoted(value) for name, value in fields}, text[block.end() :]


def _unquoted(value: str) -> str:
    value = " ".join(re.sub(r"^ *[>|][+-]?\n", "", value).split())
    if quoted := re.fullmatch(r"""(["'])(.*)\1( #.*)?""", value):
        return quoted[2].replace("''", "'").replace('\\"', '"')
    return value.partition(" # ")[0]
