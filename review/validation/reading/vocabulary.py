"""Lists of words, kept as text files beside this one."""

from functools import cache
from importlib.resources import files


def is_ordinary(word: str) -> bool:
    """An everyday word of a reply, even where it is also a name, an airport or a domain."""
    word, ordinary = word.lower(), _listed("ordinary_words")
    return word in ordinary or word.removesuffix("s") in ordinary


def is_given_name(word: str) -> bool:
    return word.lower() in _listed("given_names")


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(files(__package__).joinpath(f"{name}.txt").read_text().split())
