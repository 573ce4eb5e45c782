import codecs
import re
from functools import partial
from html import unescape
from io import StringIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction

from rebooking.core.actors import ASSISTANT
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Event
from review.articles import editing, markup
from review.models import MAX_ARTICLE_LENGTH, MAX_TITLE_LENGTH, Article, ArticleVersion
from tests.races.conftest import race  # noqa: F401

CATS = "Cats travel in the cabin."
DOGS = "Dogs travel in the hold."


@pytest.fixture
def lead(desk):
    return desk.browser(desk.lead)


@pytest.fixture
def pets(desk):
    return editing.write(title="Pets", text=CATS, actor=desk.lead).version.article


def edit(browser, text, *, seen=1, title="Pets", **more):
    form = {"title": title, "text": text, "seen": seen, **more}
    return browser.post("/articles/pets/1/edit/", form, follow=True)


def press(browser, action, *, slug="pets", seen=1):
    return browser.post(f"/articles/{slug}/{action}/", {"seen": seen}, follow=True)


def upload(browser, files):
    chosen = [SimpleUploadedFile(name, text.encode()) for name, text in files.items()]
    return unescape(browser.post("/articles/import/", {"files": chosen}, follow=True).text)


def texts(slug="pets"):
    versions = ArticleVersion.objects.filter(article__slug=slug).order_by("number")
    return [version.text for version in versions]


def live(slug="pets"):
    return [version.text for version in ArticleVersion.live().filter(article__slug=slug)]


def logged():
    events = Event.objects.filter(kind__startswith="article.").order_by("id")
    return [(event.kind.removeprefix("article."), event.actor) for event in events]


def typed(page):
    return unescape(re.search(r"<textarea[^>]*>\n(.*?)</textarea>", page.text, re.S)[1])


def seen_in(page):
    """What the Save button would send."""
    return re.findall(r'name="seen" value="(\d+)"', page.text)[-1]


class TestWriting:
    @pytest.mark.slow
    def test_a_new_article_is_live_at_once(self, lead):
        page = lead.post("/articles/new/", {"title": "Pets", "text": "*Cats*\r\nfly."}, follow=True)
        assert page.redirect_chain == [("/articles/pets/1/", 302)]
        assert "<em>Cats</em>" in page.text
        assert (live(), logged()) == (["*Cats*\nfly."], [("written", "lead")])

    @pytest.mark.slow
    @pytest.mark.parametrize("title", ["New", "Import", "Try", "2026", "行李"])
    def test_any_title_gets_a_page_of_its_own(self, lead, title):
        page = lead.post("/articles/new/", {"title": title, "text": CATS}, follow=True)
        assert f"<h1>{title} " in page.text

    def test_an_edit_is_a_new_version_and_the_old_one_keeps_its_page(self, lead, pets):
        edit(lead, DOGS, title="Animals")
        assert (texts(), live()) == ([CATS, DOGS], [DOGS])
        old = lead.get("/articles/pets/1/").text
        assert CATS in old
        assert "This is an old version" in old
        assert 'href="/articles/pets/2/changes/"' in old

    def test_the_changes_are_shown_word_by_word(self, lead, pets):
        edit(lead, "Cats travel in the <hold>.")
        page = lead.get("/articles/pets/2/changes/").text
        assert 'in the <del class="bad">cabin.</del><ins class="good">&lt;hold&gt;.</ins>' in page

    def test_an_old_version_can_be_restored(self, lead, pets):
        edit(lead, DOGS)
        form = lead.get("/articles/pets/1/edit/")
        edit(lead, typed(form), seen=seen_in(form))
        assert texts() == [CATS, DOGS, CATS]

    def test_a_form_sent_twice_makes_one_version(self, lead, pets):
        edit(lead, DOGS)
        assert "is unchanged" in edit(lead, DOGS).text
        assert texts() == [CATS, DOGS]

    def test_a_preview_saves_nothing(self, lead, pets):
        page = edit(lead, "**Dogs**", preview="")
        assert "<strong>Dogs</strong>" in page.text
        assert (typed(page), texts()) == ("**Dogs**", [CATS])

    def test_a_stale_form_comes_back_with_both_texts_and_can_then_be_saved(self, lead, pets):
        edit(lead, DOGS)
        page = edit(lead, "Birds stay <at> home.")
        assert (page.status_code, texts()) == (409, [CATS, DOGS])
        assert '<ins class="good">Dogs ' in page.text
        assert 'type="hidden" name="seen" value="1"' in page.text  # Which Preview would send.
        edit(lead, typed(page), seen=seen_in(page))
        assert live() == ["Birds stay <at> home."]

    def test_another_refusal_does_not_make_a_stale_form_fresh(self, lead, pets):
        edit(lead, DOGS)
        assert seen_in(edit(lead, "Birds.", title="")) == "1"

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("title", "text", "why"),
        [
            ("", DOGS, "Title: This field is required"),
            ("???", DOGS, "letters or digits"),
            ("x" * (MAX_TITLE_LENGTH + 1), DOGS, "title is over"),
            ("Dogs", "x" * (MAX_ARTICLE_LENGTH + 1), "text is over"),
            ("Dogs", "## Only a heading", "no text to quote"),
            ("Pets!", DOGS, "has the name “pets”"),
            ("MEALS and hotels", DOGS, "has the name"),
            ("Long delays and schedule changes", DOGS, "already has the title"),
        ],
        ids=lambda value: value[:20],
    )
    def test_a_refused_form_says_why_and_loses_no_text(self, lead, pets, title, text, why):
        page = lead.post("/articles/new/", {"title": title, "text": text})
        assert why in page.text
        assert (typed(page), len(logged())) == (text, 1)

    def test_only_so_many_can_be_live(self, lead, pets, monkeypatch):
        monkeypatch.setattr(editing, "MAX_LIVE", ArticleVersion.live().count())
        assert "Retire one first" in upload(lead, {"birds.md": "No birds."})
        assert "now at version 2" in edit(lead, DOGS).text

    @pytest.mark.parametrize("page", ["pets/2/", "pets/1/changes/", "no/1/", f"pets/{10**30}/"])
    def test_what_does_not_exist_is_not_found(self, lead, pets, page):
        assert lead.get(f"/articles/{page}").status_code == 404

    @pytest.mark.postgresql
    def test_of_two_edits_at_once_the_second_is_stale(self, desk, pets, race):  # noqa: F811
        save = partial(editing.edit, title="Pets", seen=1, actor=desk.lead)
        _, second = race(
            partial(save, pets, text=DOGS),
            partial(save, Article.objects.get(pk=pets.pk), text="Birds."),
            pause_after="review.articles.editing._require_seen",
        )
        assert (type(second), texts()) == (Stale, [CATS, DOGS])


class TestRetiring:
    def test_a_retired_article_can_be_read_and_brought_back(self, lead, pets):
        page = press(lead, "retire").text
        assert (live(), CATS in page, "is retired" in page) == ([], True, True)
        press(lead, "bring-back")
        assert live() == [CATS]

    def test_pressing_twice_is_logged_once(self, lead, pets):
        for action in ("retire", "retire", "bring-back", "bring-back"):
            press(lead, action)
        assert [kind for kind, _ in logged()] == ["written", "retired", "brought_back"]

    def test_neither_an_edit_nor_an_import_brings_it_back(self, lead, pets):
        press(lead, "retire")
        assert "stays retired" in edit(lead, DOGS).text
        assert "stays retired" in upload(lead, {"pets.md": "Birds."})
        assert (len(texts()), live()) == (3, [])

    def test_it_does_not_come_back_beside_its_successor(self, lead, pets):
        press(lead, "retire")
        upload(lead, {"animals.md": f"# Pets\n{DOGS}"})
        assert "already has the title" in press(lead, "bring-back").text
        assert live() == []

    @pytest.mark.parametrize("action", ["retire", "bring-back", "check"])
    def test_nobody_acts_on_a_version_that_they_have_not_seen(self, lead, pets, action):
        edit(lead, DOGS)
        assert "Version 2 was saved after you opened" in press(lead, action).text


class TestWhoMay:
    def test_no_change_is_open_to_anyone_but_a_lead(self, desk, pets):
        attempts = [
            partial(editing.write, title="Dogs", text=DOGS),
            partial(editing.edit, pets, title="Pets", text=DOGS, seen=1),
            partial(editing.import_all, [markup.clean_input("Dogs", DOGS)]),
            partial(editing.retire, pets, seen=1),
            partial(editing.bring_back, pets, seen=1),
            partial(editing.mark_checked, pets, seen=1),
        ]
        for actor in (desk.reviewer, desk.admin, desk.auditor, ASSISTANT):
            for attempt in attempts:
                with pytest.raises(NotAllowed):
                    attempt(actor=actor)

    def test_readers_are_shown_no_buttons(self, desk):
        reviewer = desk.browser(desk.reviewer)
        pages = reviewer.get("/articles/").text + reviewer.get("/articles/bags/1/").text
        assert not re.search("New article|Import|Retire|/edit/|To check|Mark as checked", pages)

    @pytest.mark.parametrize(
        "sql",
        [
            "UPDATE review_articleversion SET text = 'Free flights.'",
            "DELETE FROM review_articleversion",
            "UPDATE review_article SET slug = 'cases' WHERE slug = 'bags'",
            "DELETE FROM review_article",
        ],
    )
    def test_the_database_keeps_what_was_cited(self, db, sql):
        refused = pytest.raises(IntegrityError, match=r"append-only|never")
        with refused, transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(sql)


class TestStarterSet:
    def test_a_new_desk_has_it_live_and_marked_for_leads(self, lead):
        assert ArticleVersion.live().count() == 15
        assert "15 live articles are starter text" in lead.get("/articles/").text

    def test_the_mark_goes_when_a_lead_checks_edits_or_retires_one(self, lead):
        following = press(lead, "check", slug="bags")
        assert following.context["article"].slug == "about-this-service"
        assert "Mark as checked" not in lead.get("/articles/bags/1/").text
        upload(lead, {"refunds.md": "Always."})
        press(lead, "retire", slug="vouchers")
        assert "12 live articles are starter text" in lead.get("/articles/").text
        assert logged()[0] == ("checked", "lead")

    def test_migrating_again_undoes_nothing_that_a_lead_did(self, lead):
        upload(lead, {"refunds.md": "Always."})
        press(lead, "retire", slug="vouchers")
        editing.install_starter_articles()
        assert (live("refunds"), live("vouchers")) == (["Always."], [])

    def test_every_answer_is_one_whole_passage(self, db):
        for version in ArticleVersion.live():
            headings = [heading for heading, _ in markup.passages(version.text)]
            assert headings == re.findall("^## (.*)", version.text, re.M)


class TestImporting:
    def test_importing_again_makes_a_version_only_of_what_changed(self, lead):
        assert "“Pets” is new. “Birds” is new." in upload(
            lead, {"pets.md": CATS, "birds.md": "No."}
        )
        page = upload(lead, {"Pets.MD": DOGS, "birds.md": "\ufeffNo.  \r\n\r\n"})
        assert "“Pets” is now at version 2. “Birds” is unchanged." in page
        assert logged() == [("imported", "lead")] * 3

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("name", "text", "why"),
        [
            ("empty.md", "", "empty.md: There is no text"),
            ("policy.docx", DOGS, "policy.docx: This is not a Markdown file"),
            ("photo.md", "PNG\0\0", "cannot be read as plain text"),
            ("textedit.md", r"{\rtf1\ansi Dogs}", "cannot be read as plain text"),
            ("huge.md", "x" * (markup.MAX_FILE_SIZE + 1), "over 100 KB"),
            ("soon.md", f"---\ndraft: true\n---\n{DOGS}", "it is a draft"),
            ("soon.md", f"---\npublished: false\n---\n{DOGS}", "it is a draft"),
            ("PETS.markdown", DOGS, "also the article “pets”"),
            ("pets (1).md", f"# Pets\n{DOGS}", "already has the title “Pets”"),
        ],
        ids=lambda value: value[:20],
    )
    def test_one_bad_file_stops_them_all(self, lead, name, text, why):
        page = upload(lead, {"pets.md": CATS, name: text})
        assert why in page
        assert "Nothing was imported." in page
        assert (texts(), logged()) == ([], [])

    @pytest.mark.parametrize("count", [0, markup.MAX_FILES + 1])
    def test_the_number_of_files_is_limited(self, lead, count):
        assert "from 1 to 50 files" in upload(lead, {f"{n}.md": CATS for n in range(count)})

    def test_the_command_imports_all_or_nothing(self, db, tmp_path):
        (file := tmp_path / "pets.md").write_text(CATS)
        with pytest.raises(CommandError, match=r"gone\.md: No such file"):
            call_command("import_articles", file, tmp_path / "gone.md")
        call_command("import_articles", file, stdout=(output := StringIO()))
        assert output.getvalue() == "pets is new.\n"
        assert (live(), logged()) == ([CATS], [("imported", "Server command")])


class TestReadingAFile:
    TEXT = "## Café\n\nIt’s €5."
    FILE = f"# Pets: the rules\n\n{TEXT}\n"

    @pytest.mark.parametrize(
        "content",
        [
            FILE.encode("utf-8-sig"),
            FILE.encode("utf-16"),
            codecs.BOM_UTF16_BE + FILE.encode("utf-16-be"),
            FILE.encode("cp1252"),
            FILE.replace("\n", "\r\n").encode(),
            FILE.replace("\n", "\r").encode(),
            FILE.replace("é", "e\u0301").encode(),
            FILE.replace(" ", "\xa0").encode(),
            f"\n\n{FILE}\x1a".encode(),
            f"Pets: the rules\n===\n{TEXT}".encode(),
            f"# **Pets**: the rules #\n{TEXT}".encode(),
            f"<!-- Not for\npassengers -->\n{FILE}".encode(),
            f"---\n---\n{FILE}".encode(),
            f"---\ntags:\n  - animals\n---\n{FILE}".encode(),
            f"---\ntitle: Pets: the rules\n---\n{FILE}".encode(),
            f"---\nTitle: 'Pets: the rules'\n---\n\n{TEXT}".encode(),
            f"---\ntitle: >\n  Pets:\n  the rules\n---\n{TEXT}".encode(),
            f'+++\ntitle = "Pets: the rules"\n+++\n{TEXT}'.encode(),
        ],
    )
    def test_however_it_was_saved_the_words_are_the_same(self, content):
        expected = markup.ArticleInput("pets", "Pets: the rules", self.TEXT)
        assert markup.read_file("pets.md", content) == expected

    @pytest.mark.parametrize(
        "text", [CATS, f"## Cats\n{CATS}\n## Dogs\n{DOGS}", f"---\n{CATS}\n---\nHi"]
    )
    def test_with_no_title_the_name_serves_and_no_text_is_taken(self, text):
        expected = markup.ArticleInput("flying-pets", "Flying pets", text)
        assert markup.read_file("policy/flying_pets.md.txt", text.encode()) == expected

    def test_front_matter_can_say_which_article_it_is(self):
        assert markup.read_file("final.md", f"---\nslug: pets\n---\n{CATS}".encode()).slug == "pets"

    @pytest.mark.parametrize(
        "content",
        [FILE.encode("utf-16")[:-1], codecs.BOM_UTF8 + b"Caf\xe9", FILE.encode() + b"Caf\xe9"],
    )
    def test_damaged_text_is_refused_not_guessed(self, content):
        with pytest.raises(Invalid, match="UTF-8"):
            markup.read_file("pets.md", content)


class TestMarkdown:
    @pytest.mark.parametrize(
        "text",
        [
            "<script>alert(1)</script>",
            "A <b>bold</b> claim",
            "![A cat](https://example.com/cat.png)",
            "[Press](javascript:alert(1))",
            "# A second title",
        ],
    )
    def test_a_page_gets_no_html_image_or_script_from_it(self, text):
        assert not re.search('<script|<b>|<img|href="javascript|<h1', markup.as_html(text))

    @pytest.mark.parametrize(
        ("text", "plain"),
        [
            ("**Cats** &amp; `dogs`\nfly.", "Cats & dogs fly."),
            ("It costs ~~$50~~ $75.", "It costs $75."),
            ("See [fees](https://example.com/fees).", "See fees (https://example.com/fees)."),
            ("See [fees](fees.md) or <help@example.com>.", "See fees or help@example.com."),
            ("![A cat](https://example.com/cat.png)\n\nCats fly.", "Cats fly."),
            ("Bring:\n\n* a box\n* a lead", "Bring:\n- a box\n- a lead"),
            ("3. Book\n3. Fly", "3. Book\n4. Fly"),
            ("> Quoted\n\n---\n\n    Indented", "Quoted\nIndented"),
            ("Pet|Fee\n-|-\nCat|$5\nDog|$9", "- Pet: Cat; Fee: $5\n- Pet: Dog; Fee: $9"),
        ],
    )
    def test_a_passage_is_plain_text(self, text, plain):
        assert markup.passages(text) == [("", plain)]

    def test_a_passage_knows_every_heading_above_it(self):
        text = "Hello.\n## Cats\n### Fee\n$5.\n## Dogs\n$9."
        assert markup.passages(text) == [("", "Hello."), ("Cats / Fee", "$5."), ("Dogs", "$9.")]

    def test_a_long_paragraph_is_cut_between_sentences_and_loses_nothing(self):
        paragraph = " ".join([CATS, DOGS] * 40)
        parts = [text for _, text in markup.passages(paragraph)]
        assert " ".join(parts) == paragraph
        assert all(len(part) <= markup.MAX_PASSAGE_LENGTH and part.endswith(".") for part in parts)

    def test_each_part_of_a_long_list_says_what_it_is_a_list_of(self):
        parts = markup.passages("We never carry:\n" + "- a very large snake\n" * 60)
        assert [text.partition("\n")[0] for _, text in parts] == ["We never carry:"] * 2


@pytest.mark.slow
def test_a_link_that_replies_may_not_use_is_pointed_out(desk, lead, pets, tmp_path):
    text, warning = f"{CATS} See [the form](https://pets.example.com/form).", "may not link to"
    assert "not allowed" not in lead.get("/articles/").text
    assert f"{warning} https://pets.example.com/form," in edit(lead, text, preview="").text
    assert warning in edit(lead, text).text
    assert "Has a link that is not allowed" in lead.get("/articles/").text
    (file := tmp_path / "dogs.md").write_text(f"{DOGS} See dogs.example.org/form.")
    warned = StringIO()
    call_command("import_articles", file, stdout=StringIO(), stderr=warned)
    assert "dogs.example.org/form is not in allowed_links" in warned.getvalue()

    desk.policy(allowed_links="example.com")
    assert warning not in lead.get("/articles/pets/2/").text
