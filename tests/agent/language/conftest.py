from functools import cache

import pytest

from agent.language import hub, loading
from agent.language.embeddings import EnglishEmbedder
from agent.language.reader import Reader, multilingual_classifier


@pytest.fixture(scope="session")
def embedder():
    return EnglishEmbedder(hub.fetch_model(None))


@pytest.fixture(scope="session")
def classifier():
    multilingual = cache(lambda: multilingual_classifier(loading.multilingual_embedder()))
    return Reader(hub.fetch_model(None), multilingual)
