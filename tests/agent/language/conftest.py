import pytest

from agent.language.classifier import Classifier
from agent.language.embeddings import Embedder, fetch_model


@pytest.fixture(scope="session")
def embedder():
    return Embedder(fetch_model(None))


@pytest.fixture(scope="session")
def classifier():
    return Classifier(fetch_model(None))
