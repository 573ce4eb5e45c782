"""Searching the live articles, with the real embedding model."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from agent.language import loading, retrieval
from agent.language.hub import EmbeddingsUnavailable
from agent.language.retrieval import Passage
from review.articles import editing
from review.models import Article

FERRETS = "Ferrets travel in the cabin, in a closed box under the seat."
ABOUT_FERRETS = "Can I bring my ferret in the cabin?"


class Watched:
    """The real embedder, with a note of what it is asked to read."""

    def __init__(self):
        self.read = []
        self.meanwhile = lambda: None

    def embed(self, texts):
        self.read += texts
        self.meanwhile()
        return loading.embedder().embed(texts)


@pytest.fixture
def embedder(db):
    retrieval.warm_up(loading.embedder())
    return Watched()


@pytest.fixture
def search(embedder):
    return lambda query, **options: retrieval.search(query, embedder, **options)


@pytest.fixture
def pets(desk, embedder):
    return editing.write(
        title="Pets", text=f"## Ferrets\n{FERRETS}", actor=desk.lead
    ).version.article


@pytest.mark.parametrize(
    ("question", "slug"),
    [
        ("do you refund for weather cancellations", "refunds"),
        ("when will the refund hit my debit card", "refund-timing"),
        ("i'm going to miss my connecting flight what happens", "rebooking"),
        ("how long will you hold the seat", "offers-and-held-seats"),
        ("hotel?", "meals-and-hotels"),
        ("can I get my uber reimbursed", "receipts-and-expenses"),
        ("EU261", "eu-and-uk-compensation"),
        ("delayed out of Toronto, do I get compensation", "canadian-compensation"),
        ("how long is the voucher good for", "vouchers"),
        ("my suitcase never arrived", "bags"),
        ("my mom needs a wheelchair", "children-and-assistance"),
    ],
)
def test_a_question_finds_its_starter_article_first(search, question, slug):
    assert search(question)[0].slug == slug


@pytest.mark.parametrize(
    "question",
    ["write me a poem", "do I need a visa for Brazil", ABOUT_FERRETS, "thanks", " ", "?", "\ud83d"],
    ids=ascii,
)
def test_nothing_fits_a_question_that_no_article_answers(search, question):
    assert search(question) == []


def test_the_price_of_a_bag_is_not_taken_for_its_refund(search):
    assert "cost" in search("what does an extra checked bag cost")[0].heading


def test_a_passage_says_where_it_is_from(search, pets):
    assert search(ABOUT_FERRETS) == [Passage("pets", 1, "Pets", "Ferrets", FERRETS)]


def test_meaning_finds_what_shares_no_word(embedder):
    [best] = retrieval.closest("I am hungry, is lunch provided", embedder, limit=1)
    assert (best.passage.slug, best.keywords) == ("meals-and-hotels", 0)


def test_a_keyword_in_any_of_its_forms_adds_to_the_score(embedder):
    [best] = retrieval.closest("itemising", embedder, limit=1)
    assert "itemised" in best.passage.text
    assert best.keywords == pytest.approx(1)
    assert best.score > best.meaning


def test_words_that_no_article_uses_count_against_a_match(embedder):
    [best] = retrieval.closest("wheelchair basketball tournament", embedder, limit=1)
    assert 0 < best.keywords < 0.5


def test_no_more_passages_come_back_than_were_asked_for(search):
    assert [len(search("refund", limit=most)) for most in (1, 2)] == [1, 2]
    assert len(search("refund")) == 3


def test_a_clear_answer_is_not_padded_with_weaker_ones(search):
    assert len(search("Can I get my checked bag fee back?")) == 1


def test_the_next_search_follows_an_edit_a_retirement_and_a_return(desk, search, pets):
    def found():
        return [(passage.version, passage.text) for passage in search(ABOUT_FERRETS)]

    assert found() == [(1, FERRETS)]
    editing.edit(pets, title="Pets", text="No ferrets in the cabin.", seen=1, actor=desk.lead)
    assert found() == [(2, "No ferrets in the cabin.")]
    editing.retire(pets, seen=2, actor=desk.lead)
    assert found() == []
    editing.bring_back(pets, seen=2, actor=desk.lead)
    assert found() == [(2, "No ferrets in the cabin.")]


def test_an_article_retired_while_it_is_being_read_is_not_returned(desk, embedder, search, pets):
    def retire_once_it_is_read():
        if any(FERRETS in text for text in embedder.read):
            editing.retire(pets, seen=1, actor=desk.lead)

    embedder.meanwhile = retire_once_it_is_read
    assert search(ABOUT_FERRETS) == []


def test_a_version_number_used_again_after_a_restore_is_read_again(desk, search):
    for text in (FERRETS, "No ferrets in the cabin."):
        with transaction.atomic():
            editing.write(title="Pets", text=text, actor=desk.lead)
            assert search(ABOUT_FERRETS)[0].text == text
            transaction.set_rollback(True)


def test_with_every_article_retired_nothing_fits(search):
    Article.objects.update(retired=True)
    assert search("refund") == []


@pytest.mark.slow
def test_a_search_writes_nothing(search, pets, django_assert_max_num_queries):
    with django_assert_max_num_queries(3) as queries:
        search(ABOUT_FERRETS)
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_threads_see_a_commit_elsewhere_and_read_only_the_new_version_once(
    transactional_db, embedder, search, pets
):
    def ask(_):
        try:
            return search(ABOUT_FERRETS)[0].text
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(ask, range(6))) == {FERRETS}
    articles_read = [text for text in embedder.read if text != ABOUT_FERRETS]
    assert articles_read == [f"Pets. Ferrets\n{FERRETS}", "Ferrets"]


class TestTryingAQuestion:
    def ask(self, desk, question):
        return desk.browser(desk.lead).get("/articles/try/", {"q": question})

    def test_a_lead_sees_what_the_assistant_would_be_given(self, desk, search):
        given, _, left_out = self.ask(desk, "refund").text.partition("left out")
        assert given.count('class="passage"') == left_out.count('class="passage"') == 3
        assert all(f"/articles/{passage.slug}/1/" in given for passage in search("refund"))

    def test_it_says_when_nothing_fits(self, desk):
        assert "Nothing fits" in self.ask(desk, "write me a poem").text

    def test_it_says_when_the_model_is_missing(self, desk, monkeypatch):
        def missing():
            raise EmbeddingsUnavailable("No model.")

        monkeypatch.setattr(loading, "embedder", missing)
        page = self.ask(desk, "refund")
        assert (page.status_code, "No model." in page.text) == (503, True)
