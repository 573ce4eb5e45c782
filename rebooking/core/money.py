import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from babel.numbers import format_currency, get_currency_symbol, is_currency

from rebooking.core.currencies import USUALLY_WHOLE, exponent, usual_places
from rebooking.core.errors import Invalid

USD = "USD"
_TYPED_AMOUNT = re.compile(r"(\d{1,12}|[1-9]\d{0,2}(,\d{3}){1,3})(\.\d{1,6})?", re.ASCII)


def clean_currency(code: str) -> str:
    code = code.strip().upper()
    if not is_currency(code):
        raise Invalid(f"“{code}” is not a currency code. Use one such as USD or EUR.")
    return code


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
            raise Invalid(f"{currency} amounts have at most {places} decimal places.")
        return cls(int(minor), currency)

    @classmethod
    def parse(cls, text: str, currency: str = USD) -> Self:
        """Read an amount as a person types it: 1200, 1,200.50, $400.01 or 400.01 USD."""
        symbol = get_currency_symbol(currency, locale="en_US")
        digits = text.strip().upper().removeprefix(currency).removesuffix(currency)
        digits = digits.strip().removeprefix(symbol).strip()
        if not _TYPED_AMOUNT.fullmatch(digits):
            raise Invalid(f"“{text}” is not an amount in {currency}. Write it like 1250.00.")
        return cls.from_decimal(Decimal(digits.replace(",", "")), currency)

    @property
    def decimal(self) -> Decimal:
        """The amount in major units, as it is written in the API and in files."""
        return round(Decimal(self.minor).scaleb(-exponent(self.currency)), self._places)

    @property
    def digest_term(self) -> int | str:
        """What stands for the amount in a digest.

        Version 0.1.0 stored some currencies in whole units. Its digests are in tokens and in the
        event log, which no migration can rewrite, so a whole amount keeps that form.
        """
        if self.currency not in USUALLY_WHOLE:
            return self.minor
        return str(self.decimal) if self._places else int(self.decimal)

    def __str__(self) -> str:
        pattern = f"¤#,##{0:.{self._places}f}"
        return format_currency(self.decimal, self.currency, pattern, "en_US", currency_digits=False)

    @property
    def _places(self) -> int:
        has_fraction = self.minor % 10 ** exponent(self.currency)
        return exponent(self.currency) if has_fraction else usual_places(self.currency)
