"""`Money`, each currency's decimal places, and rough reference exchange rates."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Self

from babel import Locale
from babel.numbers import format_currency, get_currency_symbol, is_currency

from rebooking.core import languages
from rebooking.core.errors import Invalid
from rebooking.core.phrases import Phrase, phrase

# ISO 4217, list one, as published on 1 January 2026. Every other code has two places. Amounts are
# stored in minor units, so changing this table needs a migration. Babel's figures are no
# substitute, since they are for display and vary between its releases.
_CODES_BY_EXPONENT = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
# ISO gives no minor unit for a withdrawn currency. These are stored in whole units.
_WITHDRAWN = "ADP BYR ESP ITL LUF MGF MRO SLL STD TMM TRL ZMK ZWD"
_EXPONENTS = dict.fromkeys(_WITHDRAWN.split(), 0) | {
    code: exponent for exponent, codes in _CODES_BY_EXPONENT.items() for code in codes.split()
}

USUALLY_WHOLE = frozenset(
    "AFN ALL COP HUF IDR IQD IRR KPW LAK LBP MGA MMK SOS SYP YER".split()  # noqa: SIM905
)
"""Currencies whose minor unit is out of use, so whole amounts are written with no decimals.

Never change this set: stored digests and closed months' hashes cover amounts as they are written.
"""

USD = "USD"
_TYPED_AMOUNT = re.compile(r"(\d{1,12}|[1-9]\d{0,2}(,\d{3}){1,3})(\.\d{1,6})?", re.ASCII)


@dataclass(frozen=True)
class Money:
    """An amount in a currency's ISO 4217 minor unit, such as cents."""

    minor: int
    currency: str = USD

    @classmethod
    def from_decimal(cls, amount: Decimal, currency: str = USD) -> Self:
        places = exponent(currency)
        minor = amount.scaleb(places)
        if minor != minor.to_integral_value():
            problem = phrase("{currency} amounts have at most {places} decimal places.")
            raise Invalid(problem.format(currency=currency, places=places))
        return cls(int(minor), currency)

    @classmethod
    def parse(cls, text: str, currency: str = USD) -> Self:
        """Read an amount as a person types it: 1200, 1,200.50, $400.01 or 400.01 USD."""
        symbol = get_currency_symbol(currency, locale="en_US")
        digits = text.strip().upper().removeprefix(currency).removesuffix(currency)
        digits = digits.strip().removeprefix(symbol).strip()
        if not _TYPED_AMOUNT.fullmatch(digits):
            problem = phrase("“{text}” is not an amount in {currency}. Write it like 1250.00.")
            raise Invalid(problem.format(text=text, currency=currency))
        return cls.from_decimal(Decimal(digits.replace(",", "")), currency)

    @property
    def decimal(self) -> Decimal:
        """The amount in major units, as it is written in the API and in files."""
        return round(Decimal(self.minor).scaleb(-exponent(self.currency)), self._places)

    @property
    def digest_term(self) -> int | str:
        """The amount as it is written into a digest.

        Version 0.1.0 stored some currencies in whole units. Its digests are in tokens and in the
        event log, which no migration can rewrite, so a whole amount keeps that form.
        """
        if self.currency not in USUALLY_WHOLE:
            return self.minor
        return str(self.decimal) if self._places else int(self.decimal)

    def __str__(self) -> Phrase:
        return _formatted(self.decimal, self.currency, self._places)

    @property
    def _places(self) -> int:
        has_fraction = self.minor % 10 ** exponent(self.currency)
        return exponent(self.currency) if has_fraction else usual_places(self.currency)


def clean_currency(code: str) -> str:
    """Return a currency code in upper case, or raise Invalid if it is not one."""
    code = code.strip().upper()
    if not is_currency(code):
        problem = phrase("“{code}” is not a currency code. Use one such as USD or EUR.")
        raise Invalid(problem.format(code=code))
    return code


def exponent(currency: str) -> int:
    """Return the number of decimal places in a currency's minor unit."""
    return _EXPONENTS.get(currency, 2)


def usual_places(currency: str) -> int:
    """Return the number of decimal places with which a whole amount is written."""
    return 0 if currency in USUALLY_WHOLE else exponent(currency)


# Reference rates


REFERENCE_RATES_DATE = datetime(2026, 9, 1, tzinfo=UTC)


FALLING_CURRENCIES = {
    *("AOA", "ARS", "BOB", "EGP", "ETB", "GHS", "LAK", "LBP"),
    *("MMK", "MWK", "NGN", "SLE", "SRD", "TRY", "YER", "ZWG"),
}
"""Currencies that have fallen steeply of late, so their reference rate may be far too high."""


# Units to the dollar, to two figures, after github.com/fawazahmed0/exchange-api. Currencies with no
# steady market rate are left out: CUP, IRR, KPW, SDG, SSP, SYP, VED and VES.
_UNITS_PER_DOLLAR = """
    AED=3.7 AFN=64 ALL=81 AMD=360 AOA=920 ARS=1500 AUD=1.4 AWG=1.8 AZN=1.7 BAM=1.7 BBD=2 BDT=120
    BHD=0.38 BIF=3000 BMD=1 BND=1.3 BOB=12 BRL=5.2 BSD=1 BTN=96 BWP=14 BYN=3 BZD=2 CAD=1.4 CDF=2300
    CHF=0.83 CLP=970 CNY=6.7 COP=3400 CRC=460 CVE=97 CZK=21 DJF=180 DKK=6.6 DOP=58 DZD=130 EGP=52
    ERN=15 ETB=160 EUR=0.88 FJD=2.2 FKP=0.76 GBP=0.76 GEL=2.6 GHS=12 GIP=0.76 GMD=74 GNF=8800
    GTQ=7.6 GYD=210 HKD=7.8 HNL=27 HTG=130 HUF=320 IDR=18000 ILS=3.1 INR=96 IQD=1300 ISK=120 JMD=160
    JOD=0.71 JPY=160 KES=130 KGS=87 KHR=4100 KMF=430 KRW=1400 KWD=0.31 KYD=0.83 KZT=440 LAK=22000
    LBP=90000 LKR=330 LRD=170 LSL=16 LYD=6.4 MAD=9.6 MDL=18 MGA=4400 MKD=54 MMK=2100 MNT=3600
    MOP=8.1 MRU=40 MUR=48 MVR=15 MWK=1700 MXN=18 MYR=4.1 MZN=64 NAD=16 NGN=1300 NIO=37 NOK=9.5
    NPR=150 NZD=1.8 OMR=0.38 PAB=1 PEN=3.4 PGK=4.5 PHP=63 PKR=280 PLN=3.8 PYG=5900 QAR=3.6 RON=4.6
    RSD=100 RUB=85 RWF=1500 SAR=3.8 SBD=8 SCR=14 SEK=10 SGD=1.3 SHP=0.76 SLE=23 SOS=570 SRD=38
    STN=22 SVC=8.8 SZL=16 THB=34 TJS=9.2 TMT=3.5 TND=3 TOP=2.4 TRY=49 TTD=6.8 TWD=32 TZS=2600 UAH=45
    UGX=3900 UYU=40 UZS=12000 VND=26000 VUV=120 WST=2.8 XAF=580 XCD=2.7 XCG=1.8 XOF=580 XPF=110
    YER=240 ZAR=16 ZMW=20 ZWG=27
"""


REFERENCE_RATES = {
    currency: 1 / Decimal(units)
    for currency, units in (pair.split("=") for pair in _UNITS_PER_DOLLAR.split())
}
"""Approximate dollars per unit, for catching mistakes in rates, and converting the airline's sums.

No payment is ever held to a limit by this table. Refresh it for each release.
"""


def has_reference_rate(currency: str) -> bool:
    return currency == USD or currency in REFERENCE_RATES


def at_reference(amount: Money, currency: str) -> Decimal:
    """Return roughly how many units of a currency an amount is worth, by the reference rates."""
    old, new = (1 if code == USD else REFERENCE_RATES[code] for code in (amount.currency, currency))
    return round(amount.decimal * old / new, 9)  # Or a whole 22 could come out as 21.999….


def round_equivalent(amount: Money, currency: str, rounding: str) -> Money:
    """Convert at the reference rates to a figure that could be a price: 4.40, 22, 132 or 4,170."""
    if amount.currency == currency:
        return amount
    units = at_reference(amount, currency)
    power = max(units.adjusted() - 2, min(units.adjusted() - 1, 0), -usual_places(currency))
    return Money.from_decimal(units.quantize(Decimal(1).scaleb(power), rounding), currency)


@lru_cache(maxsize=1_024)  # Babel is slow, and a page or a check names the same sum many times.
def _formatted(amount: Decimal, currency: str, places: int) -> Phrase:
    pattern = f"¤#,##{0:.{places}f}"
    english = format_currency(amount, currency, pattern, "en_US", currency_digits=False)

    def translate() -> str:
        if languages.is_english():
            return english
        return _formatted_for(languages.locale(), amount, currency, places)

    return Phrase(english, translate)


@lru_cache(maxsize=1_024)
def _formatted_for(locale: Locale, amount: Decimal, currency: str, places: int) -> str:
    """Write a sum by a locale's pattern, but with our decimal places, so that none is rounded."""
    pattern = locale.currency_formats["standard"].pattern.replace("0.00", f"{0:.{places}f}")
    return format_currency(amount, currency, pattern, locale, currency_digits=False)
