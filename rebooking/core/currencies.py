"""How many decimal places each currency has.

The table is fixed here because amounts are stored in minor units. Changing it needs a migration.
Babel's figures are no substitute, since they are for display and vary between its releases.
"""

# ISO 4217, list one, as published on 1 January 2026. Every other code has two places.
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
"""Their minor unit is out of everyday use, so a whole amount is written with no decimal places.

Never change this set: digests and the hashes of closed months cover amounts as they are written.
"""


def exponent(currency: str) -> int:
    return _EXPONENTS.get(currency, 2)


def usual_places(currency: str) -> int:
    """The decimal places with which a whole amount is written."""
    return 0 if currency in USUALLY_WHOLE else exponent(currency)
