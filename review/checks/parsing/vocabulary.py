"""Lists of words, kept as text files beside this one."""

import re
from functools import cache, lru_cache
from importlib.resources import files

from py_rust_stemmers import SnowballStemmer  # type: ignore[import-untyped]

_IRREGULAR = """add:added bring:brought buy:bought choose:chose,chosen do:did,done find:found
    fly:flew,flown get:got give:gave,given go:went,gone have:had,has hear:heard hold:held keep:kept
    know:knew,known leave:left lose:lost make:made mean:meant meet:met pay:paid repay:repaid
    say:said see:saw,seen send:sent show:shown speak:spoke,spoken spend:spent stick:stuck
    take:took,taken tell:told think:thought understand:understood withdraw:withdrew,withdrawn
    write:wrote,written put:put set:set"""
_BASE_FORMS = {
    form: entry.partition(":")[0]
    for entry in _IRREGULAR.split()
    for form in entry.partition(":")[2].split(",")
}
_NO_VERB = re.compile(
    r"(?:no|every|any|some)(?:thing|one|body)?|none|each|other|through|back|there|onto|like|between"
    r"|without|during|since|until|per|plus|right|now|then|anyway|too|sorry"
)
_stemmer = SnowballStemmer("english")


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """What every form of a word has in common. British and American spellings agree."""
    return str(_stemmer.stem_word(_BASE_FORMS.get(word, word).replace("iz", "is")))


@cache
def stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


def could_be_a_verb(word: str) -> bool:
    is_grammar = is_filler(word) and word not in ("get", "give", "need", "note", "receive", "say")
    return bool(word) and not (is_grammar or _NO_VERB.fullmatch(word))


def is_past_form(word: str) -> bool:
    return word in _BASE_FORMS or (word.endswith("ed") and word not in ("need", "proceed", "speed"))


def is_plain(word: str) -> bool:
    """A word of grammar, of courtesy or about the page, which alone claims nothing."""
    return is_filler(word) or not _plain_stems().isdisjoint((word, stem(word)))


def is_ordinary(word: str) -> bool:
    """An everyday word of a reply, even where it is also a name, an airport or a domain."""
    word, ordinary = word.lower(), _listed("ordinary_words")
    return word in ordinary or word.removesuffix("s") in ordinary


def is_given_name(word: str) -> bool:
    return word.lower() in _listed("given_names")


def is_abbreviation(word: str) -> bool:
    """Three capitals that are more often something else than an airport."""
    return word.lower() in _listed("abbreviations")


def is_filler(word: str) -> bool:
    """It says nothing about what a claim is about."""
    return word in _listed("filler_words")


def is_foreign(word: str) -> bool:
    """A common word of another language that is written in the same letters."""
    return word.lower() in _listed("foreign_words")


@cache
def _plain_stems() -> frozenset[str]:
    return frozenset(map(stem, _listed("plain_words")))


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(files(__package__).joinpath(f"{name}.txt").read_text().split())
