"""The names that travellers use for the places that airports serve.

`airportsdata` often gives the suburb where the runway lies, or a local spelling. Its list of
metropolitan areas has only cities with several airports, so the busy ones are corrected here.
A language's own names for cities are in its `cities.txt`.
"""

import re
from functools import cache, partial

from rebooking.core import languages
from rebooking.core.phrases import Phrase

_TABLE = """
BDL Hartford, CVG Cincinnati, CWA Wausau, EGE Vail, GSP Greenville-Spartanburg, GUM Guam,
HDN Steamboat Springs, ISP Islip, JAC Jackson Hole, MFE McAllen, OGG Maui, KOA Kona,
RDU Raleigh-Durham, SNA Orange County, SPN Saipan, STT St Thomas, STX St Croix, SUN Sun Valley,
SWF Newburgh, TRI Tri-Cities, VPS Destin-Fort Walton Beach, XNA Northwest Arkansas,

YHU Montreal, YKF Kitchener-Waterloo, YSB Sudbury, YUL Montreal, YVR Vancouver, YYT St John's,
YYZ Toronto,

ANU Antigua, AUA Aruba, BDA Bermuda, BGI Barbados, BJX León, CUR Curaçao, EZE Buenos Aires,
GCM Grand Cayman, GIG Rio de Janeiro, MDE Medellín, NAT Natal, NLU Mexico City, PLS Providenciales,
PTP Pointe-à-Pitre, PTY Panama City, SAL San Salvador, SAP San Pedro Sula, SDU Rio de Janeiro,
SJD Los Cabos, SLU St Lucia, SXM St Maarten, UPN Uruapan, UVF St Lucia,
ZIH Ixtapa-Zihuatanejo,

ACE Lanzarote, BEG Belgrade, BSL Basel, CFU Corfu, CHQ Chania, CIA Rome, CRL Charleroi,
EAS San Sebastián, EFL Kefalonia, EMA East Midlands, FAE Faroe Islands, FLR Florence, FRA Frankfurt,
FSC Figari, FUE Fuerteventura, GCI Guernsey, GMZ La Gomera, GOA Genoa, GWT Sylt, HUY Humberside,
IOM Isle of Man, IST Istanbul, JER Jersey, JMK Mykonos, JTR Santorini, KGS Kos, KIR Kerry,
KLU Klagenfurt, KRS Kristiansand, LCG A Coruña, LDE Lourdes, LPA Gran Canaria, MAH Menorca,
MLA Malta, MLH Mulhouse, MLN Melilla, MME Teesside, NAP Naples, NOC Knock, OVD Asturias,
PMI Palma de Mallorca, PRN Pristina, RHO Rhodes, RMU Murcia, SMI Samos, SPC La Palma, SVQ Seville,
SZZ Szczecin, TER Terceira, TFN Tenerife, TFS Tenerife, TRF Sandefjord, TRN Turin, VCE Venice,
VDE El Hierro, VIT Vitoria, XRY Jerez de la Frontera, ZTH Zakynthos,

BAH Bahrain, DMM Dammam, DSS Dakar, DWC Dubai, EBB Entebbe, MRU Mauritius, RUN Réunion,
SEZ Seychelles, ZNZ Zanzibar,

BLR Bengaluru, CEB Cebu, CJU Jeju, COK Kochi, CRK Clark, CTS Sapporo, DEL Delhi, DPS Bali, GOI Goa,
GOX Goa, KHH Kaohsiung, MFM Macau, NGO Nagoya, OKA Okinawa, TFU Chengdu, TSA Taipei, USM Koh Samui,
XIY Xi'an
"""
CORRECTED = dict(entry.strip().split(" ", 1) for entry in _TABLE.split(","))
_NAMESAKES = {"AEX", "AHN", "APF", "BLA", "ECP", "FLO", "PIE", "RME", "VLN", "VNC", "YQY", "YXU"}
"""Airports whose town only shares a translated city's name. London, Ontario is not "Londres"."""


def served_by(code: str, listed: str) -> Phrase:
    """Return an airport's city. Of several that are listed, as in "Lille/Lesquin", the first."""
    city = CORRECTED.get(code) or re.split(r"[/,(]", listed)[0].strip() or listed
    return Phrase(city, partial(str if code in _NAMESAKES else _local_name, city))


@cache
def names_in(language: str) -> dict[str, str]:
    """Return a language's names for cities, by their English ones, where the two differ."""
    return dict(line.split(" = ") for line in languages.data_lines(language, "cities.txt"))


def _local_name(city: str) -> str:
    return names_in(languages.base(languages.active())).get(city, city)
