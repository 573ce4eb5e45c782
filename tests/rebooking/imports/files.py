"""Small made-up files, and a short way to import them."""

import io
from datetime import datetime, timedelta

from rebooking.core.actors import COMMAND
from rebooking.imports import exports
from rebooking.imports.importing import PLANS
from rebooking.imports.options import Options
from rebooking.models import Flight

FLIGHTS = """\
carrier,number,origin,destination,departs,arrives,status,cause,seats_free
B6,507,EWR,FLL,2027-02-08T07:00:00-05:00,2027-02-08T10:05:00-05:00,cancelled,extraordinary,0
B6,509,EWR,FLL,2027-02-08T21:30:00-05:00,2027-02-09T00:35:00-05:00,scheduled,,12
B6,510,FLL,EWR,2027-02-14T09:00:00-05:00,2027-02-14T12:00:00-05:00,scheduled,,3
"""
BOOKINGS = """\
locator,first_name,last_name,email,carrier,number,origin,date,fare,currency
K7QX2M,Ada,Okafor,ada@example.com,B6,507,EWR,2027-02-08,212.50,USD
K7QX2M,Zoë,Okafor,ada@example.com,B6,507,EWR,2027-02-08,212.50,USD
P2LM9A,Mei,Na,mei@example.com,B6,510,FLL,2027-02-14,1340.00,EUR
"""


def plan(kind, content, **options):
    content = content.encode() if isinstance(content, str) else content
    return PLANS[kind](io.BytesIO(content), Options(**options), lambda _: None)


def load(kind, content, **options):
    read = plan(kind, content, **options)
    read.drop_unchanged()
    return read.save(actor=COMMAND)


def counts(report):
    assert not report.problems, report.problems.as_lines()
    return report.added, report.updated, report.unchanged


def exported(kind):
    return "".join(exports.lines(kind))


def schedule(*rows, to="FLL"):
    """B6 507, from rows like "09 00:45 delayed 08": its day and time, status and original day."""
    lines = ["carrier,number,origin,destination,departs,arrives,status,original_date,seats_free"]
    for row in rows:
        day, clock, status, original = [*row.split(), "", ""][:4]
        departs = datetime.fromisoformat(f"2027-02-{day} {clock}")
        times = f"{departs},{departs + timedelta(hours=3)}"
        lines.append(f"B6,507,EWR,{to},{times},{status},{original and '2027-02-' + original},9")
    return "\n".join(lines)


def timetable():
    """Each flight's original day, with the day and time at which it leaves."""
    flights = Flight.objects.order_by("departs", "date")
    return [(flight.date.day, f"{flight.local_departs:%d %H:%M}") for flight in flights]


def with_columns(text, **columns):
    header, *rows = text.splitlines()
    lines = [",".join([header, *columns]), *(",".join([row, *columns.values()]) for row in rows)]
    return "\n".join(lines)
