"""Works out a message's language, and has the classifier for that language read it.

English has a classifier of its own, which is five times as fast and needs a twentieth of the
download. The multilingual one is loaded only once a message may need it.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from agent.language import spelling
from agent.language.classifier import ENGLISH_WEIGHTS, MULTILINGUAL_WEIGHTS, Classifier
from agent.language.embeddings import EnglishEmbedder
from agent.language.hub import EmbeddingsUnavailable
from agent.language.multilingual import MultilingualEmbedder
from agent.language.reading import Label, Mention, Reading
from rebooking.core import languages
from rebooking.core.languages import ENGLISH

_MAY_BE_FOREIGN = 0.01
_ODDS_OF_THE_SAME_LANGUAGE = 30
""""OK" and "hotel" are in every language, so it takes this much evidence to change."""


def multilingual_classifier(model: MultilingualEmbedder) -> Classifier[MultilingualEmbedder]:
    return Classifier(MULTILINGUAL_WEIGHTS, model.adapted)


class Reader:
    """Reads messages in any language. Threads may share it."""

    def __init__(
        self, model_folder: Path, multilingual: Callable[[], Classifier[MultilingualEmbedder]]
    ) -> None:
        self._english = Classifier(ENGLISH_WEIGHTS, partial(EnglishEmbedder, model_folder))
        self._multilingual = multilingual

    def read(self, text: str, expected: str = ENGLISH) -> Reading:
        """Read a message that is probably in the language `expected`.

        One in a language that is not served has the label `FOREIGN`. Without the multilingual
        model, one that is not in English raises `EmbeddingsUnavailable`, as it could hide danger.
        """
        text = text.replace("’", "'")
        as_english = self._english.read(spelling.respell(text, self._english.embedder.knows))
        if expected == ENGLISH and as_english.chances[Label.FOREIGN] < _MAY_BE_FOREIGN:
            return as_english
        try:
            classifier = self._multilingual()
        except EmbeddingsUnavailable:
            if as_english.has(Label.FOREIGN):
                raise
            return as_english
        chances = dict(classifier.language_chances(text))
        chances[expected] = chances.get(expected, 0) * _ODDS_OF_THE_SAME_LANGUAGE
        language = max(chances, key=chances.__getitem__)
        is_served = language in languages.served()
        reading = as_english if language == ENGLISH else classifier.read(text)
        labels = {**reading.chances, Label.FOREIGN: float(not is_served)}
        return replace(reading, chances=labels, language=language)

    def read_all(self, texts: Iterable[str], expected: str) -> list[Reading]:
        """Read a passenger's messages, oldest first. Each is probably in the last one's language."""
        readings = []
        for text in texts:
            readings.append(self.read(text, expected))
            expected = readings[-1].language
        return readings

    def mentions(self, reading: Reading, near: Collection[str] = ()) -> list[Mention]:
        classifier = self._english if reading.language == ENGLISH else self._multilingual()
        return classifier.mentions(reading, near)
