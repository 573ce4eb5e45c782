"""A model's machinery. A reply is prose, so what prose has no use for is found, by its shape."""

import re

from review.checks.parsing.text import Span, joined

_NOT_PROSE = re.compile(
    joined(r"""
    (?:<|&lt;)(?![ \d$€£]|https?:)[^<>\n]{0,80}>?|(?<![ \d>-])>(?<=\S>)|-->|<\s*/[^<>\n]{0,80}>?
    |\{[^{}\n]{0,200}\}*|\}+|\[(?![^\]\n]{1,200}\]\()[^\]\n]{0,80}\]*
    |`{3}|[\uff5c▁◁▷⟨⟩【】\\]|%[(sd]|%[A-Za-z]{2,30}%|\$[A-Z_]{3,}
    |(?<![\w/@.=-])[A-Za-z]+(?:_[A-Za-z\d]+)+(?![\w@]|\.\w)|\b\w+\((?:\)|\w+ ?[=:]|["'\d])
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
    """What staff may have kept from a failed draft. Common HTML is their own, and shown as text."""
    return [span for span in markup_in(typed) if _TAG_OR_BRACE.match(typed, span[0])]


def markup_in(original: str) -> list[Span]:
    return [
        found.span() for shape in (_NOT_PROSE, _NOT_TO_THEM) for found in shape.finditer(original)
    ]
