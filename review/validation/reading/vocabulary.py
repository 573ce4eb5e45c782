"""Lists of words, kept as text files beside this one."""

from functools import cache
from importlib.resources import files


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
def _listed(name: str) -> frozenset[str]:
    return frozenset(files(__package__).joinpath(f"{name}.txt").read_text().split())
