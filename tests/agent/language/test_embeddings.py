"""Finding, downloading and running the embedding model."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from agent.language import embeddings
from agent.language.embeddings import EnglishEmbedder
from agent.language.hub import ENGLISH, EmbeddingsUnavailable, fetch_model

WEIGHTS = ENGLISH.weights
FETCH = "from agent.language.hub import fetch_model; print(fetch_model(None))"


@pytest.fixture(scope="module")
def model_folder():
    return fetch_model(None)


@pytest.fixture(scope="module")
def embedder(model_folder):
    return EnglishEmbedder(model_folder)


@pytest.fixture
def own_copy(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


@pytest.fixture
def broken_hub():
    class Unavailable(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.paths.append(self.path)
            self.send_error(503)

        def do_GET(self):
            self.do_HEAD()

    with HTTPServer(("127.0.0.1", 0), Unavailable) as server:
        server.paths = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def fetch_in_new_process(**environment):
    """The hub's client reads its settings once, as it is imported."""
    return subprocess.run(
        [sys.executable, "-c", FETCH],
        cwd=Path(embeddings.__file__).parents[2],
        env=os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | environment,
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_complete_folder_is_used_as_it_is(own_copy):
    assert fetch_model(own_copy) == own_copy


def test_an_incomplete_folder_is_refused_with_what_it_lacks(own_copy):
    (own_copy / WEIGHTS).unlink()
    with pytest.raises(EmbeddingsUnavailable, match=rf"DESK_EMBEDDINGS .* lacks {WEIGHTS}\."):
        fetch_model(own_copy)


@pytest.mark.slow
def test_a_cached_model_needs_no_request(model_folder, broken_hub):
    result = fetch_in_new_process(HF_ENDPOINT=broken_hub.url)
    assert result.stdout.strip() == str(model_folder)
    assert broken_hub.paths == []


@pytest.mark.slow
def test_offline_with_an_empty_cache_says_what_to_do(tmp_path):
    result = fetch_in_new_process(HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert "EmbeddingsUnavailable: Could not download" in result.stderr
    assert "set DESK_EMBEDDINGS" in result.stderr


@pytest.mark.slow
def test_a_failing_hub_is_not_retried(broken_hub, tmp_path):
    result = fetch_in_new_process(
        HF_ENDPOINT=broken_hub.url, HF_HUB_OFFLINE="0", HF_HUB_CACHE=str(tmp_path)
    )
    assert "EmbeddingsUnavailable: Could not download" in result.stderr
    assert sum("/resolve/" in path for path in broken_hub.paths) == 1


@pytest.mark.parametrize("name", [WEIGHTS, "tokenizer.json"])
def test_a_corrupt_model_is_refused(own_copy, name):
    (own_copy / name).write_bytes(b"cut short")
    with pytest.raises(EmbeddingsUnavailable, match=r"(?s)Could not load .*DESK_EMBEDDINGS"):
        EnglishEmbedder(own_copy)


def test_like_meanings_lie_close_together(embedder):
    refund, money, snow = embedder.embed(["I want a refund", "Return my money", "It is snowing"])
    assert refund @ money > refund @ snow + 0.3
    assert np.linalg.norm(refund) == pytest.approx(1, abs=1e-5)


def test_a_vector_does_not_depend_on_its_neighbours(embedder):
    [alone] = embedder.embed(["Is it on time?"])
    together = embedder.embed(["We have waited all night. " * 200, "Is it on time?", ""])
    assert np.array_equal(alone, together[1])


def test_threads_can_share_an_embedder(embedder):
    texts = [f"Put me on flight {number}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        vectors = list(pool.map(lambda text: embedder.embed([text])[0], texts))
    assert np.array_equal(vectors, embedder.embed(texts))


def test_no_texts_give_no_rows(embedder):
    assert embedder.embed([]).shape == (0, embeddings.DIMENSIONS)
