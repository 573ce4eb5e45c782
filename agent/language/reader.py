"""Works out a message's language, and has the classifier for that language read it.

English has a classifier of its own, which is five times as fast and needs a twentieth of the
download. The multilingual one is loaded only once a message needs it.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from agent.language import spelling
from agent.language.classifier import ENGLISH_WEIGHTS, MULTILINGUAL_WEIGHTS, Classifier
from agent.language.detector import Detector
from agent.language.embeddings import EnglishEmbedder
from agent.language.hub import EmbeddingsUnavailable
from agent.language.multilingual import MultilingualEmbedder
from agent.language.reading import Label, Mention, Reading
from rebooking.core import languages
from rebooking.core.languages import ENGLISH

_ODDS_OF_THE_SAME_LANGUAGE = 10
"""It takes this much evidence to change, since "OK" and "hotel" are in every language."""
_LEAST_ODDS_OF_ENGLISH = 0.02
_MAY_BE_ENGLISH = 0.05


def multilingual_classifier(model: MultilingualEmbedder) -> Classifier[MultilingualEmbedder]:
    return Classifier(MULTILINGUAL_WEIGHTS, model.adapted)


class Reader:
    """Reads messages in any language. Threads may share it."""

    def __init__(
        self, model_folder: Path, multilingual: Callable[[], Classifier[MultilingualEmbedder]]
    ) -> None:
        self._english = Classifier(ENGLISH_WEIGHTS, partial(EnglishEmbedder, model_folder))
        self._multilingual, self._detector = multilingual, Detector()

    def read(self, text: str, expected: str = ENGLISH) -> Reading:
        """Read a message that is probably in the language `expected`.

        One in a language that is not served has the label `FOREIGN`. Without the multilingual
        model, one that is not in English raises `EmbeddingsUnavailable`, as it could hide danger,
        unless the English classifier already finds danger in it.
        """
        text = text.replace("’", "'")
        as_english = self._english.read(spelling.respell(text, self._english.embedder.knows))
        odds = self._detector.chances(text)
        odds[expected] = odds.get(expected, 0) * _ODDS_OF_THE_SAME_LANGUAGE
        odds[ENGLISH] *= max(1 - as_english.chances[Label.FOREIGN], _LEAST_ODDS_OF_ENGLISH)
        language = max(odds, key=odds.__getitem__)
        try:
            reading = as_english if language == ENGLISH else self._multilingual().read(text)
        except EmbeddingsUnavailable:
            if not as_english.has(Label.DANGER):
                raise
            reading = as_english
        chances = {**reading.chances, Label.FOREIGN: float(language not in languages.served())}
        if odds[ENGLISH] >= _MAY_BE_ENGLISH * odds[language]:
            chances[Label.DANGER] = max(chances[Label.DANGER], as_english.chances[Label.DANGER])
        return replace(reading, chances=chances, language=language)

    def read_all(self, texts: Iterable[str], expected: str) -> list[Reading]:
        """Read a passenger's messages, oldest first. They probably keep to one language."""
        readings = []
        for text in texts:
            readings.append(self.read(text, expected))
            expected = readings[-1].language
        return readings

    def language_of(self, text: str) -> str:
        """Return the served language that a text is most like."""
        chances = self._detector.chances(text)
        chances[ENGLISH] *= _ODDS_OF_THE_SAME_LANGUAGE
        return max(languages.served(), key=lambda code: chances.get(code, 0))

    def mentions(self, reading: Reading, near: Collection[str] = ()) -> list[Mention]:
        classifier = self._english if reading.language == ENGLISH else self._multilingual()
        return classifier.mentions(reading, near)
