"""Finds the parts of a reply that are not English prose: other languages, and a model's markup."""

import re
from collections.abc import Iterator

from review.checks.parsing.lexicon import is_foreign, is_ordinary, joined
from review.checks.parsing.text import Edit, Span, Text

# Other languages


_WORD = re.compile(r"\b[A-Za-z]{2,}\b")
_SIGN = r"(?:[$€£¥₹]|\b(?:USD|CAD|EUR|GBP|CHF)\b|\b[A-Z]{3}(?=\d))"
_NUMBER = r"\d{1,9}(?:[.,]\d{1,3}| \d{3}\b){0,4}"
_FIGURE = re.compile(
    joined(rf"""(?<![A-Z\d])(?:[A-Z][A-Z\d] ?\d{{1,4}})(?![\d:]|[.,]\d)
    |(?<![\d:])\d\d?[:h]\d\d(?: ?(?:AM|PM|pm)\b)?
    |(?P<amount>{_SIGN} ?{_NUMBER}|(?<![\d:]){_NUMBER} ?{_SIGN})""")
)
_LONG_ENOUGH_TO_TELL = 7


def foreign_sentences(original: str, text: Text) -> list[Span]:
    """Return the spans of the sentences that are not in English."""
    return [span for span in text.sentences() if _is_foreign(original, text, span)]


def only_figures(text: Text, sentences: list[Span]) -> Text:
    """Reduce these sentences to their figures, one on each line.

    Read as English, the German "611 am Montag" would be a time.
    """
    return text.rewritten(edit for span in sentences for edit in _between_figures(text, *span))


def _is_foreign(original: str, text: Text, span: Span) -> bool:
    words = list(_WORD.finditer(text.plain, *span))
    others = [word for word in words if not _looks_english(word[0])]
    english = len(words) - len(others)
    telling = sum(is_foreign(word[0]) for word in others)
    # Counted by letter, since some scripts have no spaces.
    accented = sum(
        letter.isalpha() and not letter.isascii()
        for word in others
        for letter in original[slice(*text.in_original(word.span()))]
    )
    if len(words) >= _LONG_ENOUGH_TO_TELL and english * _LONG_ENOUGH_TO_TELL <= len(words):
        return True
    is_mostly_other = len(others) > english
    return is_mostly_other and telling + accented >= max(1, english)


def _looks_english(word: str) -> bool:
    return is_ordinary(word) or word.endswith(("ed", "ing", "ly"))


def _between_figures(text: Text, start: int, end: int) -> Iterator[Edit]:
    for found in _FIGURE.finditer(text.plain, start, end):
        if found.start() > start:
            yield start, found.start(), "\n"
        if found["amount"]:
            yield *found.span(), found[0].replace(" ", "")
        start = found.end()
    if end > start:
        yield start, end, "\n"


# A model's markup


_NOT_PROSE = re.compile(
    joined(r"""
    (?:<|&lt;)(?![ \d$€£]|https?:)[^<>\n]{0,80}>?|(?<![ \d>-])>(?<=\S>)|-->|<\s*/[^<>\n]{0,80}>?
    |\{[^{}\n]{0,200}\}*|\}+|\[(?![^\]\n]{1,200}\]\()[^\]\n]{0,80}\]*
    |`{3}|[\uff5c▁◁▷⟨⟩【】\\]|%[(sd]|%[A-Za-z]{2,30}%|\$[A-Z_]{3,}
    |(?<![\w/@.=-])[A-Za-z]+(?:_[A-Za-z\d]+)+(?![\w@]|\.\w)
    |\b(?!\d+\()\w+\((?:\)|\w+ ?[=:]|["'\d])
    |\b\w+ ?= ?["'\w](?<![\d=]\d)(?<!= \d)|"\w+": ?["\d\[tfn]|\b(?:null|undefined|NaN|TODO|TBD
    |X{3,})\b
    """)
)
# A turn's label, or words about the passenger that are not addressed to them.
_NOT_TO_THEM = re.compile(
    joined(r"""
    (?:^|(?<=[.!?] ))[#*( ]{0,6}(?:(?:final |draft |internal |my )?(?:assistant|user|system|human|ai
    |model|tool|function|thought|thinking|reasoning|analysis|action(?: input)?|observation|answer
    |response|reply|draft|output|instructions?|scratchpad|plan|critique)
    |draft \d(?: \(.{0,60}\))?|note to \w+|internal note)\**:
    |^(?:assistant|user|system|model|analysis)$|assistantfinal|\bsystem prompt\b
    |\bthe (?:user|passenger|customer)(?:'s)? (?:is|was|has|\w+s|\w+ed|wrote
    |said)\b(?<! address)(?<! does)|\bto the (?:customer|user)\b
    |\b(?:i|we) (?:should|must|need to) (?:not |first |probably )?(?:respond|mention|avoid|call
    |keep)\b
    """),
    re.IGNORECASE | re.MULTILINE,
)

_TAG_OR_BRACE = re.compile(r"\{|<(?!/?(?:[abipu]|br|em|strong|h\d|div|span|img|script)\b)")


def left_over_in(typed: str) -> list[Span]:
    """Return the markup that staff may have kept from a failed draft.

    Common HTML is taken to be their own, and is shown as text.
    """
    return [span for span in markup_in(typed) if _TAG_OR_BRACE.match(typed, span[0])]


def markup_in(original: str) -> list[Span]:
    """Return the spans of tags, JSON, placeholders and a model's notes to itself."""
    return [
        found.span() for shape in (_NOT_PROSE, _NOT_TO_THEM) for found in shape.finditer(original)
    ]
