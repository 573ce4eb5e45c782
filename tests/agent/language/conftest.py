import pytest

from agent.language.embeddings import Embedder, fetch_model
from agent.language.intents import IntentClassifier


@pytest.fixture(scope="session")
def embedder():
    return Embedder(fetch_model(None))


@pytest.fixture(scope="session")
def classifier(embedder):
    return IntentClassifier(embedder)
