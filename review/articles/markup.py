"""Articles' Markdown: reading it from forms and files, rendering it, and splitting it up."""

import codecs
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePath

from anyascii import anyascii
from django.utils.safestring import SafeString
from django.utils.text import slugify
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from rebooking.core.errors import Invalid
from review.models import MAX_ARTICLE_LENGTH, MAX_SLUG_LENGTH, MAX_TITLE_LENGTH, ArticleVersion

STARTER_FILES = sorted((Path(__file__).parent / "starter").glob("*.md"))

MAX_PASSAGE_LENGTH = 700
_SHORT_PASSAGE = 160

# No HTML and no images, so that an article can run nothing and load nothing from another host.
# Images are parsed and then dropped, because with the rule disabled they would turn into links.
_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])

MAX_FILES = 50
MAX_FILE_SIZE = 100 * 1024
ENDINGS = (".md", ".markdown", ".txt")
_PROBLEMS_LISTED = 5

_FRONT_MATTER = re.compile(r"(?:---|\+\+\+) *\n(.*?\n)??(?:---|\+\+\+|\.\.\.) *(?:\n|\Z)", re.S)
_FIELD = re.compile(r"^([\w-]+) *[:=](.*(?:\n +\S.*)*)", re.M)
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\u200b\ufeff\ud800-\udfff]")

_markdown.add_render_rule("image", lambda *_: "")


def as_html(text: str, translations: Mapping[str, str] | None = None) -> SafeString:
    """Render an article as safe HTML.

    With `translations`, a heading or paragraph that is among them is replaced, and every other
    block is marked as English.
    """
    tokens = _markdown.parse(text)
    for at, token in enumerate(tokens):
        if token.tag == "h1":  # The page's own h1 is the title.
            token.tag = "h2"
        if translations is None or token.level or token.nesting < 0:
            continue
        is_prose = token.type in ("heading_open", "paragraph_open")
        if is_prose and (words := translations.get(" ".join(tokens[at + 1].content.split()))):
            tokens[at + 1].children = [Token("text", "", 0, content=words)]
        else:
            token.attrSet("lang", "en")
    return SafeString(_markdown.renderer.render(tokens, _markdown.options, {}))


# Reading forms and files


@dataclass(frozen=True)
class ArticleInput:
    """An article's cleaned slug, title and text, not yet saved."""

    slug: str
    title: str
    text: str

    @property
    def digest(self) -> str:
        return ArticleVersion.digest_of(self.title, self.text)


def clean_input(title: str, text: str, *, name: str = "") -> ArticleInput:
    """Normalise and validate an article. Its slug comes from `name`, or else from the title."""
    title, text = " ".join(_tidy(title).split()), _tidy(text)
    slug = slugify(anyascii(name or title).replace("_", "-"))[:MAX_SLUG_LENGTH].strip("-")
    if not slug or not title:
        raise Invalid("It needs a name and a title with letters or digits in them.")
    if len(title) > MAX_TITLE_LENGTH:
        raise Invalid(f"The title is over {MAX_TITLE_LENGTH} characters.")
    if len(text) > MAX_ARTICLE_LENGTH:
        raise Invalid(f"The text is over {MAX_ARTICLE_LENGTH:,} characters. Split it by topic.")
    if not passages(text):
        raise Invalid("There is no text to quote, apart from any headings.")
    return ArticleInput(slug, title, text)


def read_files(files: Sequence[tuple[str, bytes]]) -> list[ArticleInput]:
    """Read pairs of file name and content.

    If any is invalid, refuse all and name those at fault.
    """
    if not 1 <= len(files) <= MAX_FILES:
        raise Invalid(f"Choose from 1 to {MAX_FILES} files at a time.")
    found: dict[str, ArticleInput] = {}
    problems = []
    for name, content in files:
        try:
            one = read_file(name, content)
            if found.setdefault(one.slug, one) is not one:
                raise Invalid(f"Another of these files is also the article “{one.slug}”.")
        except Invalid as refusal:
            problems.append(f"{name}: {refusal}")
    if problems:
        more = len(problems) - _PROBLEMS_LISTED
        listed = " ".join(problems[:_PROBLEMS_LISTED]) + (f" And {more} more." if more > 0 else "")
        raise Invalid(f"{listed} Nothing was imported.")
    return list(found.values())


def read_file(name: str, content: bytes) -> ArticleInput:
    """Read one Markdown file. Its title comes from its front matter, first heading or file name."""
    if not name.lower().endswith(ENDINGS):
        raise Invalid("This is not a Markdown file. Save it with a name that ends in .md.")
    if len(content) > MAX_FILE_SIZE:
        raise Invalid(f"The file is over {MAX_FILE_SIZE // 1024} KB.")
    stem = re.sub(r"(?i)\.md$", "", PurePath(name).stem)  # Notepad saves “bags.md.txt”.
    # Drop HTML comments. Other viewers hide them, so they were not meant for passengers.
    fields, text = _split_front_matter(_tidy(_COMMENT.sub("", _decode(content))))
    if fields.get("draft", "").lower() == "true" or fields.get("published", "").lower() == "false":
        raise Invalid("Its front matter says that it is a draft, and an import goes live at once.")
    heading, rest = split_title(text)
    from_name = re.sub("[-_]+", " ", stem).strip()
    title = fields.get("title") or heading or from_name[:1].upper() + from_name[1:]
    text = rest if heading.casefold() == title.casefold() else text
    return clean_input(title, text, name=fields.get("slug") or stem)


def split_title(text: str) -> tuple[str, str]:
    """Return the opening heading and the rest, if that heading outranks all others.

    Otherwise return "" and the whole text.
    """
    blocks = _blocks(text)
    if not blocks or blocks[0].type != "heading" or not blocks[0].map:
        return "", text
    first, *others = (block for block in blocks if block.type == "heading")
    if first.tag != "h1" and any(other.tag <= first.tag for other in others):
        return "", text
    return _plain_text(first), text.split("\n", blocks[0].map[1] - 1)[-1].partition("\n")[2]


def _decode(content: bytes) -> str:
    """Decode UTF-16, UTF-8 or Windows-1252, and refuse anything that is not plain text."""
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
    """Normalise whitespace and Unicode, so that the text is the same whichever editor saved it."""
    lines = [_INVISIBLE.sub("", line).rstrip() for line in text.replace("\xa0", " ").splitlines()]
    return unicodedata.normalize("NFC", "\n".join(lines)).strip("\n")


def _split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """Return the front matter's fields, and the text after it.

    No YAML parser is used, since people write `title: Bags: lost or late`, which is not valid YAML.
    """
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


# Plain-text passages


def passages(text: str) -> list[tuple[str, str]]:
    """Split an article into plain-text passages of about a paragraph, for search and quotation.

    Each is returned as a pair: the headings that it is under, and its text.
    """
    return [
        (heading, passage)
        for heading, section in groupby(_under_headings(text), key=lambda pair: pair[0])
        for paragraph in _join_short([words for _, words in section])
        for passage in _split_long(paragraph)
    ]


def _blocks(text: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(_markdown.parse(text)).children


def _under_headings(text: str) -> Iterator[tuple[str, str]]:
    """Yield each block as plain text, paired with the headings that it is under."""
    above: dict[str, str] = {}
    for block in _blocks(text):
        if block.type == "heading":
            above = {tag: words for tag, words in above.items() if tag < block.tag}
            above[block.tag] = _plain_text(block)
        elif words := "\n".join(filter(None, _lines(block))):
            yield " / ".join(filter(None, above.values())), words


def _lines(block: SyntaxTreeNode) -> list[str]:
    match block.type:
        case "paragraph" | "heading":
            return [_plain_text(block)]
        case "fence" | "code_block":
            return [line.strip() for line in block.content.splitlines()]
        case "table":
            return _table_rows(block)
    lines = [line for child in block.children for line in _lines(child)]
    if block.type == "list_item" and any(lines):
        lines[0] = f"{_marker(block)} {lines[0]}"
    return lines


def _marker(item: SyntaxTreeNode) -> str:
    if item.parent is None or item.parent.type != "ordered_list":
        return "-"
    return f"{int(item.parent.attrs.get('start', 1)) + item.parent.children.index(item)}."


def _table_rows(table: SyntaxTreeNode) -> list[str]:
    """Return a table as lines of text. Each names its columns, so that it can be quoted alone."""
    names, *rows = (
        [_plain_text(cell) for cell in row.children]
        for part in table.children
        for row in part.children
    )
    named = (
        [f"{name}: {cell}" if name else cell for name, cell in zip(names, row, strict=True) if cell]
        for row in rows
    )
    return [f"- {'; '.join(cells)}" for cells in named if cells]


def _plain_text(node: SyntaxTreeNode) -> str:
    return " ".join(_inline(node).split())


def _inline(node: SyntaxTreeNode) -> str:
    if node.type in ("image", "s"):  # Struck-out text would read as if it still held.
        return ""
    if node.type in ("softbreak", "hardbreak"):
        return " "
    words = "".join(map(_inline, node.children)) if node.children else ""
    if node.type == "link":
        address = re.sub("^(mailto|tel):", "", str(node.attrs["href"]))
        is_useful = ":" in str(node.attrs["href"]) and address != words
        return f"{words} ({address})" if is_useful else words
    return node.content if node.type in ("text", "code_inline") else words


def _join_short(blocks: list[str]) -> list[str]:
    """Join a list to the text that introduces it, and a short block to its neighbour."""
    joined = blocks[:1]
    for block in blocks[1:]:
        last = joined[-1]
        is_short = min(len(last), len(block)) < _SHORT_PASSAGE
        if last.endswith(":") or (is_short and len(last) + len(block) < MAX_PASSAGE_LENGTH):
            joined[-1] = f"{last}\n{block}"
        else:
            joined.append(block)
    return joined


def _split_long(paragraph: str) -> list[str]:
    """Split a passage that is too long: between lines, or else sentences, or at worst words."""
    if len(paragraph) <= MAX_PASSAGE_LENGTH:
        return [paragraph]
    lead_in, _, items = paragraph.partition(":\n")
    if items and len(lead_in) < MAX_PASSAGE_LENGTH // 2:  # Each part of a list repeats its lead-in.
        return [
            f"{lead_in}:\n{part}" for part in _pack(items, MAX_PASSAGE_LENGTH - len(lead_in) - 2)
        ]
    return _pack(paragraph, MAX_PASSAGE_LENGTH)


def _pack(text: str, room: int) -> list[str]:
    """Pack `text` into as few parts as fit in `room` characters each."""
    parts: list[str] = []
    for line in text.split("\n"):
        sentences = [line] if len(line) <= room else re.split(r"(?<=[.!?]) (?=[A-Z])", line)
        gap = "\n"
        for piece in (piece for sentence in sentences for piece in textwrap.wrap(sentence, room)):
            if parts and len(parts[-1]) + len(piece) < room:
                parts[-1] += gap + piece
            else:
                parts.append(piece)
            gap = " "
    return parts
