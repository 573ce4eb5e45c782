"""An article's Markdown, as HTML for people and as plain passages for quoting."""

import re
import textwrap
from collections.abc import Iterator
from itertools import groupby

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

LONGEST_PASSAGE = 700
_SHORT_PASSAGE = 160

# No HTML and no images: an article runs nothing, and loads nothing from another host. Images are
# parsed only to be dropped, since without the rule they would turn into links.
_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_markdown.add_render_rule("image", lambda *_: "")


def as_html(text: str) -> SafeString:
    tokens = _markdown.parse(text)
    for token in tokens:
        if token.tag == "h1":  # That one is the page's, for the title.
            token.tag = "h2"
    return SafeString(_markdown.renderer.render(tokens, _markdown.options, {}))


def split_title(text: str) -> tuple[str, str]:
    """The heading that the text opens with, if it is above all the others, and the rest."""
    blocks = _blocks(text)
    if not blocks or blocks[0].type != "heading" or not blocks[0].map:
        return "", text
    first, *others = (block for block in blocks if block.type == "heading")
    if first.tag != "h1" and any(other.tag <= first.tag for other in others):
        return "", text
    return _words(first), text.split("\n", blocks[0].map[1] - 1)[-1].partition("\n")[2]


def passages(text: str) -> list[tuple[str, str]]:
    """Each paragraph or so as plain text, after the headings that it stands under."""
    return [
        (heading, passage)
        for heading, section in groupby(_under_headings(text), key=lambda pair: pair[0])
        for paragraph in _joined([words for _, words in section])
        for passage in _cut(paragraph)
    ]


def _blocks(text: str) -> list[SyntaxTreeNode]:
    return SyntaxTreeNode(_markdown.parse(text)).children


def _under_headings(text: str) -> Iterator[tuple[str, str]]:
    above: dict[str, str] = {}
    for block in _blocks(text):
        if block.type == "heading":
            above = {tag: words for tag, words in above.items() if tag < block.tag}
            above[block.tag] = _words(block)
        elif words := "\n".join(filter(None, _lines(block))):
            yield " / ".join(filter(None, above.values())), words


def _lines(block: SyntaxTreeNode) -> list[str]:
    match block.type:
        case "paragraph" | "heading":
            return [_words(block)]
        case "fence" | "code_block":
            return [line.strip() for line in block.content.splitlines()]
        case "table":
            return _rows(block)
    lines = [line for child in block.children for line in _lines(child)]
    if block.type == "list_item" and any(lines):
        lines[0] = f"{_marker(block)} {lines[0]}"
    return lines


def _marker(item: SyntaxTreeNode) -> str:
    if item.parent is None or item.parent.type != "ordered_list":
        return "-"
    return f"{int(item.parent.attrs.get('start', 1)) + item.parent.children.index(item)}."


def _rows(table: SyntaxTreeNode) -> list[str]:
    """Every row names its columns, so that it can be read alone."""
    names, *rows = (
        [_words(cell) for cell in row.children] for part in table.children for row in part.children
    )
    named = (
        [f"{name}: {cell}" if name else cell for name, cell in zip(names, row, strict=True) if cell]
        for row in rows
    )
    return [f"- {'; '.join(cells)}" for cells in named if cells]


def _words(node: SyntaxTreeNode) -> str:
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


def _joined(blocks: list[str]) -> list[str]:
    """Keep a list with the words that lead up to it, and a short remark with its neighbour."""
    joined = blocks[:1]
    for block in blocks[1:]:
        last = joined[-1]
        is_short = min(len(last), len(block)) < _SHORT_PASSAGE
        if last.endswith(":") or (is_short and len(last) + len(block) < LONGEST_PASSAGE):
            joined[-1] = f"{last}\n{block}"
        else:
            joined.append(block)
    return joined


def _cut(paragraph: str) -> list[str]:
    """Divide what is too long between lines, or sentences, or at worst words."""
    if len(paragraph) <= LONGEST_PASSAGE:
        return [paragraph]
    lead_in, _, items = paragraph.partition(":\n")
    if items and len(lead_in) < LONGEST_PASSAGE // 2:  # Half a list means nothing without it.
        return [f"{lead_in}:\n{part}" for part in _pack(items, LONGEST_PASSAGE - len(lead_in) - 2)]
    return _pack(paragraph, LONGEST_PASSAGE)


def _pack(text: str, room: int) -> list[str]:
    parts: list[str] = []
    for line in text.split("\n"):
        sentences = [line] if len(line) <= room else re.split(r"(?<=[.!?]) (?=[A-Z])", line)
        gap = "\n"
        for piece in (piece for each in sentences for piece in textwrap.wrap(each, room)):
            if parts and len(parts[-1]) + len(piece) < room:
                parts[-1] += gap + piece
            else:
                parts.append(piece)
            gap = " "
    return parts
