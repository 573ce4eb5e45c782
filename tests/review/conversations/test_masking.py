"""Card and passport numbers are masked before storage, and other numbers are left alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review.conversations import masking
from review.conversations.masking import masked
from review.models import MAX_MESSAGE_LENGTH, Message

VISA = ("4012", "8888", "8888", "1881")
GAPS = ["", " ", "  ", "-", " - ", ".", "/", ", ", "_", "\n", "\r\n", "\t", "\xa0", "\u202f"]


@pytest.mark.parametrize("gap", [*GAPS, "\u200b", "\u2011", "\u2013"], ids=ascii)
def test_a_card_is_masked_whatever_is_between_its_digits(gap):
    assert masked(f"Use {gap.join(VISA)}, please") == "Use [card ending 1881], please"


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("5555 5555 5555 4444", "[card ending 4444]"),
        ("2223003122003222", "[card ending 3222]"),
        ("3782 822463 10005", "[card ending 0005]"),
        ("3782 8224 6310 005", "[card ending 0005]"),
        ("3056 930902 5904", "[card ending 5904]"),
        ("6205 5000 0000 0000 004", "[card ending 0004]"),
        ("visa 4222222222222", "visa [card ending 2222]"),
        ("40128 888 888818 81", "[card ending 1881]"),
        ("card 40128-888 888818.81", "card [card ending 1881]"),
        (" ".join("".join(VISA)), "[card ending 1881]"),
        ("4012-8888 8888-1881", "[card ending 1881]"),
        ("٤٠١٢ ٨٨٨٨ ٨٨٨٨ ١٨٨١", "[card ending 1881]"),
        ("cc4012888888881881exp", "cc[card ending 1881]exp"),
        ("4012 8888 8888 1882", "[card ending 1882]"),
        ("4012888888881882", "[card ending 1882]"),
        ("amex 3782 822463 10006", "amex [card ending 0006]"),
        ("4012 8888 8888 1881 12/28", "[card ending 1881] 12/28"),
        ("B6 2302 4012 8888 8888 1881", "B6 2302 [card ending 1881]"),
        ("B6 2301 4012 8888 8888 1881", "B6 [card ending 1881]"),  # Both readings pass the check.
        ("4012888888881881 5555555555554444", "[card ending 1881] [card ending 4444]"),
        ("refund my ticket: 4012 8888 8888 1881", "refund my ticket: [card ending 1881]"),
        (
            "CVV: 123, cvc456, security code is 7890",
            "CVV: [removed], cvc[removed], security code is [removed]",
        ),
    ],
)
def test_cards_are_masked_as_people_type_them(typed, stored):
    assert masked(typed) == stored


@pytest.mark.parametrize(
    ("words", "number"),
    [
        ("Mine is {}.", "A12345678"),
        ("mine is {}", "k1234567"),
        ("Mine is {}.", "AB123456"),
        ("Mine is {}.", "12AB34567"),
        ("My passport is {}, thanks", "533380006"),
        ("passport no {}", "12345678"),
        ("Passport#{}", "533380006"),
        ("passport{}", "533380006"),
        ("{} is my pasport", "533 380 006"),
        ("Reisepass: {}", "C01X00T47"),
        ("passaporte {}", "FZ 123456"),
        ("passport {}", "L898 9023"),
        ("passports: {0},{0} and {0}", "533380006"),
    ],
)
def test_passport_numbers_are_masked_as_people_type_them(words, number):
    assert masked(words.format(number)) == words.format("[passport number]")


@pytest.mark.parametrize(
    "also", ["", "I have my passport. ", "I paid by card last week, and that is done. "]
)
@pytest.mark.parametrize(
    "text",
    [
        "B6 1234, B61234, UA2301 or JBU1234",
        "flights 2301 2405 2519 2634",
        "2301, 2405, 2519, 2634",
        "2027-02-08 2027-02-09, 08/02/2027, 8.2.2027 or 08FEB2027",
        "at 0800 0930 1200 1500, or 14:30",
        "$1,234.56, 1234567.89 or ¥1250000",
        "+1 212 555 0123, (212) 555-0123, 2125550123 or 212-5550123",
        "+44 7700 900123, +34 612 345 678 or +4915123456789",
        "ticket 279-2345678901, 2792345678901 or 4222222222222",
        "booking ABC123, X7K9Q2 or 4U5678",
    ],
)
def test_other_numbers_are_left_alone(also, text):
    assert masked(also + text) == also + text


@given(st.dates(), st.dates(), st.integers(2 * 10**9, 10**10 - 1), st.integers(10**12, 10**13 - 1))
def test_no_dates_phone_or_ticket_are_taken_for_a_card_by_chance(out, back, number, ticket):
    phone = "{}{}{}-{}{}{}-{}{}{}{}".format(*str(number))
    text = f"{out} {back}; {out:%d/%m/%Y} {back:%d/%m/%Y}; {phone} {phone}; {ticket}"
    assert masked(text) == text


@pytest.mark.parametrize("unit", ["4", "4 ", "4444 ", "4012888888881881 ", "4 - "])
def test_the_work_grows_no_faster_than_the_message(monkeypatch, unit):
    read, digits = [], masking._digits
    monkeypatch.setattr(masking, "_digits", lambda text: read.append(text) or digits(text))
    masked((unit * MAX_MESSAGE_LENGTH)[:MAX_MESSAGE_LENGTH])
    assert 0 < sum(map(len, read)) < 40 * MAX_MESSAGE_LENGTH


@pytest.mark.slow
def test_part_of_a_pasted_address_is_not_taken_for_a_passport_number():
    address = "/trip/f8893216-1d66-4f29-b49f-8093ea13f9df/"
    assert masked(address) == address


def test_the_page_and_the_api_both_store_only_the_mask(desk):
    booking, said = desk.booking(), {"text": f"Card {' '.join(VISA)}, passport 533380006"}
    conversation = desk.conversation(booking).pk
    desk.passenger_browser(booking).post(f"/trip/{conversation}/write/", said)
    desk.api().post(f"/api/v1/conversations/{conversation}/messages/", said, "application/json")
    stored = list(Message.objects.values_list("text", flat=True))
    assert stored == ["Card [card ending 1881], passport [passport number]"] * 2
