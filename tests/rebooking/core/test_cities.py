from django.utils import translation

from rebooking.core import cities, languages
from rebooking.core.airports import airport, table
from rebooking.core.phrases import local


def test_each_translated_city_has_an_airport():
    known = {airport(code).city for code in table()}
    for language in languages.served()[1:]:
        assert len(cities.names_in(language)) > 100
        assert cities.names_in(language).keys() - known == set()


def test_a_town_that_shares_a_citys_name_keeps_its_own():
    with translation.override("es"):
        names = [local(airport(code).label) for code in ("LHR", "YXU")]
    assert names == ["Londres (LHR)", "London (YXU)"]


def test_an_airport_is_named_for_the_place_that_it_serves():
    names = [airport(code).city for code in ("RMU", "EAS", "XRY", "NOC", "YSB")]
    assert names == ["Murcia", "San Sebastián", "Jerez de la Frontera", "Knock", "Sudbury"]
