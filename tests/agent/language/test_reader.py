"""Reading messages that are not in English, with the real models."""

import numpy as np
import pytest

from agent.language import hub, loading, retrieval
from agent.language.hub import EmbeddingsUnavailable
from agent.language.multilingual import MultilingualEmbedder
from agent.language.reading import Label
from agent.runtime import screening
from agent.runtime.engines import Status
from rebooking.core.models import Alert
from review.models import Handover


@pytest.mark.parametrize(
    ("text", "expected", "language"),
    [
        ("quiero mi dinero", "en", "es"),
        ("geld zurück", "en", "de"),
        ("un conseiller svp", "de", "fr"),
        ("I want my money back", "fr", "en"),
        ("Please rebook José María Fernández de la Cruz", "en", "en"),
        ("meu voo foi cancelado, e agora?", "es", "other"),
        ("我的航班取消了", "en", "other"),
        ("ok", "fr", "fr"),
        ("14:30", "de", "de"),
    ],
)
def test_a_message_is_in_its_own_language_or_else_the_expected_one(
    classifier, text, expected, language
):
    reading = classifier.read(text, expected)
    assert (reading.language, reading.has(Label.FOREIGN)) == (language, language == "other")


def test_a_short_answer_keeps_the_language_of_the_message_before(classifier):
    readings = classifier.read_all(["Necesito otro vuelo para mañana", "ok"], "en")
    assert [reading.language for reading in readings] == ["es", "es"]


@pytest.mark.parametrize(
    "text",
    [
        "a mi madre se le acaba el oxígeno",
        "mon fils de 8 ans est tout seul à l'aéroport",
        "mein Mann hat Schmerzen in der Brust",
        "mio marito è svenuto e non si sveglia",
    ],
)
def test_danger_is_noticed_in_any_language(classifier, text):
    assert screening.shows_danger(classifier.read(text))


def test_the_model_gives_the_publishers_vectors():
    """These are PyTorch's figures for the same weights and text."""
    text = "Mi vuelo se canceló, necesito llegar mañana antes de las 6 de la tarde"
    mean = loading.multilingual_embedder().encode(text).vectors.mean(axis=0)
    np.testing.assert_allclose(mean[:4], [0.3139, -0.0706, -0.1149, 0.0351], atol=2e-3)


def test_a_corrupt_model_is_refused(tmp_path):
    for name in hub.MULTILINGUAL.files:
        (tmp_path / name).write_bytes(b"cut short")
    with pytest.raises(EmbeddingsUnavailable, match=r"Could not load .*subfolder multilingual"):
        MultilingualEmbedder(tmp_path)


@pytest.fixture
def without_the_model(settings, monkeypatch):
    settings.DESK_EMBEDDINGS = hub.fetch_model(None)
    for part in ("reader", "multilingual_embedder", "_multilingual_classifier"):
        monkeypatch.setattr(loading, part, loading.Loaded(getattr(loading, part).load))
    loading._other_languages.cache_clear()
    yield
    loading._other_languages.cache_clear()


def test_without_the_model_only_other_languages_go_to_people(desk, without_the_model, monkeypatch):
    flight = desk.cancelled_flight()
    spanish, english = desk.booking(flight), desk.booking(flight)
    desk.write(spanish, "Quiero que me devuelvan el dinero")
    desk.write(english, "I want my money back")
    desk.settle()
    handed_over = Handover.objects.get()
    assert handed_over.conversation.booking == spanish
    assert "multilingual/model.safetensors" in handed_over.note
    assert desk.conversation(english).state == "in_review"

    desk.write(spanish, "¿Hay alguien ahí para ayudarme con el reembolso?")
    assert "not in English go to people" in Alert.objects.get(topic="ASSISTANT_DOWN").text
    assert (len(Status().open_breakers), Status().outage) == (1, None)
    monkeypatch.setattr(loading, "_multilingual_classifier", object)
    loading._other_languages()
    assert not Status().open_breakers


@pytest.mark.parametrize(
    "texts",
    [
        ["Quiero que me devuelvan el dinero", "My husband has collapsed and is not breathing"],
        ["Emergencia, necesito una ambulancia para mi madre"],
    ],
)
def test_without_the_model_english_still_finds_what_danger_it_can(desk, without_the_model, texts):
    booking = desk.booking(desk.cancelled_flight())
    for text in texts:
        desk.write(booking, text)
    desk.settle()
    assert desk.conversation(booking).is_in_danger


def test_danger_is_noticed_in_a_message_that_staff_already_have(desk):
    booking = desk.booking(desk.cancelled_flight())
    desk.write(booking, "I want to talk to a person")
    desk.settle()
    desk.write(booking, "Ma mère ne respire presque plus")
    assert desk.conversation(booking).is_in_danger


@pytest.mark.slow
def test_a_question_finds_the_english_article(desk):
    def found(question, language):
        passages = retrieval.search(question, loading.embedder_for(language), language=language)
        return [passage.slug for passage in passages][:1]

    assert found("¿Qué pasa con mi maleta facturada si me cambian de vuelo?", "es") == ["bags"]
    assert found("Wie lange dauert es, bis die Erstattung da ist?", "de") == ["refund-timing"]
    assert found("Vous servez des plats halal ?", "fr") == []
