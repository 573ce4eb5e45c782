"""Links and e-mail addresses, however they are disguised."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from linkify_it.tlds import TLDS

from review.checks.parsing.text import Span, Text
from review.checks.parsing.vocabulary import is_ordinary

_ENDINGS = frozenset({*map(str.lower, TLDS), "test", "invalid", "local", "internal", "onion"})
_USUAL = "com|net|org|io|gov|edu|info|biz|co|ly|xyz|aero|example"
_DOT = re.compile(
    rf" ?[\[({{<] ?(?:\.|dot) ?[\])}}>] ?|(?<!\bthe)(?<!\ba) dot (?=\w)"
    rf"|(?<=\w)(?: \. ?|-dot-|_dot_)(?=(?:{_USUAL})\b)|(?<=\w)\. (?=(?:com|org)\b)"
)
_AT = re.compile(
    r" ?[\[({<] ?(?:at|@) ?[\])}>] ?| @ ?(?=[a-z])|@ (?=[a-z])"
    r"| at (?=(?:gmail|yahoo|hotmail|outlook|icloud|aol|proton\w{0,4})\b)"
    r"| at (?=[\w-]{1,40} ?[\[(]?dot\b)"
)
_EMAIL = re.compile(
    r"(?<![\w.+/:-])(?:mailto:)?([\w.+-]{1,64}@[a-z\d-]{1,63}(?:\.[a-z\d-]{1,63})*)"
)
_REST = r"[^\s<>\"]*"
_LINK = re.compile(
    rf"(?<![a-z])(?:[a-z]{{2,10}}:[/\\]{{2}}|www\.|(?:javascript|data|tel|sms"
    rf"|https?):(?=\S)){_REST}"
    rf"|(?<![\w.-])(?P<host>[a-z\d][\w-]*(?:\.[\w-]+)+)(?P<path>(?::\d+)?[/\\?#@](?=\S){_REST})?"
)
_IP = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")


@dataclass(frozen=True)
class Address:
    span: Span
    written: str


def undisguised(text: Text) -> Text:
    dots = ((*found.span(), ".") for found in _DOT.finditer(text.low))
    return text.rewritten([*dots, *((*found.span(), "@") for found in _AT.finditer(text.low))])


def emails_in(text: Text) -> list[Address]:
    found = _EMAIL.finditer(text.low) if "@" in text.low else ()
    return [Address(each.span(), each[1]) for each in found if not re.search(r"@\d+$", each[1])]


def links_in(text: Text) -> Iterator[Address]:
    for found in _LINK.finditer(text.low):
        written = text.plain[found.start() : found.end()].rstrip(".,;:!?)]}'")
        if not found["host"] or _is_a_host(written[: len(found["host"])], bool(found["path"])):
            yield Address((found.start(), found.start() + len(written)), written)


def is_under(link: str, allowed: Iterable[str]) -> bool:
    """Whether a browser would go to one of these hosts, or a subdomain, and stay in its path."""
    if (target := _parsed(link)) is None:
        return False
    host, path = target
    return any(
        f".{host}".endswith(f".{site}") and f"{path}/".startswith(f"{folder}/")
        for site, folder in filter(None, map(_parsed, allowed))
    )


def _parsed(link: str) -> tuple[str, str] | None:
    try:
        parts = urlsplit(link if re.match(r"https?://", link, re.I) else f"https://{link}")
        host = f"{parts.hostname or ''}{f':{parts.port}' if parts.port else ''}"
    except ValueError:
        return None
    rest = unquote(f"{parts.path}?{parts.query}#{parts.fragment}")
    if not host or "@" in parts.netloc or "\\" in link or re.search(r"\.\.|//|\]\(", rest):
        return None
    return host, parts.path.rstrip("/")


def _is_a_host(written: str, has_path: bool) -> bool:
    """A missing space makes “sorry.You” look like one, since so many words are now domains."""
    *labels, ending = written.split(".")
    if _IP.fullmatch(written) or re.fullmatch(_USUAL, ending.lower()):
        return True
    if ending.lower() not in _ENDINGS or labels[-1].isdigit():
        return False
    is_prose = is_ordinary(ending) and (ending.istitle() or is_ordinary(labels[-1]))
    return has_path or len(labels) > 1 or not is_prose
