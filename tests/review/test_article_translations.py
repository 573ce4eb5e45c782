import re
from html import unescape

import pytest

from agent.builtin import replies
from rebooking.core import languages
from rebooking.core.phrases import in_language
from review.articles import editing, markup, translating
from review.checks import Backing, translations
from review.checks.records import Records
from review.checks.report import Translation
from review.models import Article
from tests.languages import OTHERS, english_in

HOTELS = "meals-and-hotels"


def outline(file):
    """Each block's heading level, and the figures and currencies in each of its sentences."""
    levels = re.findall(r"(?:\A|\n\n)(#*)", file.read_text())
    return [
        (level, list(map(figures, translating.sentences(block))))
        for level, block in zip(levels, translating.blocks_of(file), strict=True)
    ]


def figures(sentence):
    ungrouped = re.sub(r"(?<=\d)[,.\N{NARROW NO-BREAK SPACE}](?=\d{3})", "", sentence)
    return re.findall(r"\d+", ungrouped), re.findall(r"[€£$%]", sentence)


def passages_of(slug):
    version = Article.objects.get(slug=slug).newest
    return [{"title": version.title, "text": text} for _, text in markup.passages(version.text)]


def test_each_starter_article_has_the_same_paragraphs_sentences_and_figures_in_every_language():
    for language in languages.served()[1:]:
        folder = translating.folder_for(language)
        assert {file.name for file in folder.iterdir()} == {f.name for f in markup.STARTER_FILES}
        for starter in markup.STARTER_FILES:
            assert outline(folder / starter.name) == outline(starter), (language, starter.name)


@pytest.mark.slow
def test_every_starter_passage_is_quoted_in_every_language_and_passes_the_check(desk):
    records = Records(desk.conversation(desk.booking()), Backing())
    for starter in markup.STARTER_FILES:
        for quoted in map(replies.quotation, passages_of(starter.stem)):
            for tag in (*OTHERS, "fr-ca"):
                words = in_language(quoted, tag)
                findings, _ = translations.compare(quoted, Translation(words, tag), records)
                assert (english_in(words), findings) == ([], []), words


def test_a_quotation_drops_the_same_laws_in_every_language(db):
    quoted = replies.quotation(passages_of("refund-timing")[0], ["APPR"])
    assert quoted.endswith("says: “Under Canadian rules, a refund is due within 30 days.”")
    assert in_language(quoted, "de") == (
        "In unserem Artikel „Wann und wie eine Erstattung gezahlt wird“ steht: „Nach kanadischen "
        "Regeln ist die Erstattung innerhalb von 30 Tagen fällig.“"
    )


def test_a_translation_with_other_sentences_is_not_cut_on_a_guess(monkeypatch):
    monkeypatch.setattr(translating, "_table", lambda: {"One. Two.": "Eins und zwei."})
    assert in_language(translating.excerpt("One. Two.", "Two.".__eq__), "de") == "Two."


@pytest.mark.slow
def test_what_a_lead_has_changed_is_shown_in_english_and_marked(desk):
    article = Article.objects.get(slug=HOTELS)
    text = article.newest.text.replace("keep the itemised receipt", "keep the <bill>")
    editing.edit(article, title="Food & beds", text=f"{text}\n\n- Tea", seen=1, actor=desk.lead)
    booking = desk.booking()
    conversation = desk.conversation(booking)
    desk.write(booking, "Will you pay for a hotel if I am stranded overnight?")
    desk.settle()
    desk.send(conversation.drafts.get())
    browser = desk.passenger_browser(booking)

    thread = browser.get(f"/trip/{conversation.pk}/", HTTP_ACCEPT_LANGUAGE="es").text
    link = re.search(rf'href="([^"]*{HOTELS}[^"]*)">[^<]*<span lang="en">Food &amp; beds<', thread)
    page = browser.get(link[1], HTTP_ACCEPT_LANGUAGE="es").text

    assert '<h1><span lang="en">Food &amp; beds</span></h1>' in page
    assert "<h2>¿Cómo consigo alojamiento o algo de comer?</h2>" in page
    assert "<p>Según las normas de la UE" in page
    assert re.search(r'<p lang="en">When you are owed .* keep the &lt;bill&gt;\.</p>', page)
    assert '<ul lang="en">' in page
    assert "recibo detallado" not in unescape(page)
    assert "keep the <bill>" in in_language(replies.quotation(passages_of(HOTELS)[2]), "es")
