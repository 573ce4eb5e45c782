"""Where webhooks may go. Nothing here touches the network.

Private networks are allowed, since that is where a reservation system lives.
"""

import re
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from rebooking.core.errors import Invalid

LONGEST_URL = 500
_CLOUD_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}  # Not link-local.
_HOST_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)
_NEEDS_HTTPS = "The address must begin with https://. Plain http is only for this machine."


def check_url(url: str) -> None:
    if not re.fullmatch(rf"[!-~]{{1,{LONGEST_URL}}}", url):
        raise Invalid(f"An address has up to {LONGEST_URL} ASCII characters, and no spaces.")
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise Invalid("That address has no valid host and port.") from None
    if parts.scheme not in ("https", "http"):
        raise Invalid(_NEEDS_HTTPS)
    if "@" in parts.netloc:
        raise Invalid("Leave the user name and password out. The signature says who is calling.")
    number = _as_number(host)
    if port == 0 or not (number or _HOST_NAME.fullmatch(host)):
        raise Invalid("That address has no valid host and port.")
    if number:
        check_resolved(number, scheme=parts.scheme)
    elif parts.scheme == "http" and host != "localhost":
        raise Invalid(_NEEDS_HTTPS)


def check_resolved(number: str, *, scheme: str) -> None:
    """Also called before each connection, since a name may come to mean another address."""
    address = ip_address(number.partition("%")[0])
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    if address.is_link_local or address in _CLOUD_METADATA:
        raise Invalid(f"{address} is link-local or a cloud's own, so no webhook may go there.")
    if address.is_multicast or address.is_unspecified:
        raise Invalid(f"{address} is not the address of one machine.")
    if scheme == "http" and not address.is_loopback:
        raise Invalid(_NEEDS_HTTPS)


def _as_number(host: str) -> str:
    with suppress(ValueError):
        return str(ip_address(host))
    with suppress(OSError):  # Resolvers also take an address as one number, or in hexadecimal.
        return str(IPv4Address(socket.inet_aton(host)))
    return ""
