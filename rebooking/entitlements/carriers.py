"""Where each operating carrier is licensed, and whether Canada's rules would call it large."""

from dataclasses import dataclass

from rebooking.core.rights import CARRIER_HOMES

_LARGE = {
    "AE": "EK EY",
    "AT": "OS",
    "AU": "QF",
    "BE": "SN",
    "CA": "AC F8 PD QK RV TS WS",
    "CH": "LX",
    "DE": "DE EW LH",
    "ES": "IB UX VY",
    "FI": "AY",
    "FR": "AF TO",
    "GB": "BA LS VS",
    "GR": "A3",
    "HK": "CX",
    "HU": "W6",
    "IE": "EI FR",
    "IS": "FI",
    "IT": "AZ",
    "JP": "JL NH",
    "KR": "KE",
    "LV": "BT",
    "MX": "AM",
    "NL": "HV KL",
    "NO": "DY",
    "PL": "LO",
    "PT": "TP",
    "QA": "QR",
    "SE": "SK",
    "SG": "SQ",
    "TR": "TK",
    "US": "9E AA AS B6 DL F9 G4 HA MQ NK OH OO QX SY UA WN YV YX",
}


@dataclass(frozen=True)
class Carrier:
    home: str | None = None
    is_large: bool | None = None


UNKNOWN = Carrier()
_WELL_KNOWN = {
    code: Carrier(home, True) for home, codes in _LARGE.items() for code in codes.split()
}


def known() -> dict[str, Carrier]:
    """By IATA code. The admin's list adds to the desk's own, and corrects it."""
    listed = (each.split() for each in CARRIER_HOMES.get())
    return _WELL_KNOWN | {code: Carrier(home, size == "large") for code, home, size in listed}
