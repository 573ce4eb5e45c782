from datetime import date

from babel import localedata

from rebooking.core import browser_language, times
from rebooking.core.phrases import Phrase, in_language, phrase


def test_a_sentence_that_ends_in_an_abbreviation_has_one_full_stop():
    sentences = Phrase("{}. Oui... 1..2").format(times.short_day(date(2027, 2, 8)))
    assert in_language(sentences, "fr") == "8 févr. Oui... 1..2"
    assert in_language(sentences, "de") == "8. Feb. Oui... 1..2"


def test_a_name_stays_text_in_every_language():
    sentence = "{0} " + phrase("It is for {names}.", names="<b>{names.__class__}")
    assert in_language(sentence, "es").count("<b>{names.__class__}") == 1
    assert sentence.__html__() == "{0} It is for &lt;b&gt;{names.__class__}."


def test_a_browser_cannot_have_the_data_of_an_unserved_language_loaded(rf, monkeypatch):
    loaded, load = [], localedata.load
    monkeypatch.setattr(localedata, "load", lambda name, **how: loaded.append(name) or load(name))
    request = rf.get("/", headers={"Accept-Language": "is-IS"})
    assert (browser_language.choose(request), loaded) == ("en-gb", [])
