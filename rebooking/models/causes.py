"""The causes that a flight's disruption can have, and how each is told to a passenger.

`entitlements.law.causes` says how each law reads them.
"""

from django.db import models

from rebooking.core.phrases import phrase


class Cause(models.TextChoices):
    """The first three are legal conclusions. The others say what happened."""

    CARRIER = "carrier", "Within the airline's control"
    SAFETY = "safety", "The airline's, but required for safety"
    EXTRAORDINARY = "extraordinary", "Extraordinary, such as weather"
    WEATHER = "weather"
    LIGHTNING = "lightning"
    NATURAL_DISASTER = "natural_disaster"
    BIRD_STRIKE = "bird_strike"
    SECURITY = "security"
    TECHNICAL = "technical", "Technical fault"
    MAINTENANCE = "maintenance"
    SCHEDULED_MAINTENANCE = "scheduled_maintenance"
    CREW = "crew", "Crew shortage"
    CREW_SICKNESS = "crew_sickness"
    CREW_HOURS = "crew_hours"
    COMMERCIAL = "commercial", "Commercial decision"
    OWN_STRIKE = "own_strike", "Strike by the airline's staff"
    OTHER_STRIKE = "other_strike", "Strike by others"
    STRIKE = "strike"
    ATC = "atc", "Air traffic control"
    AIRPORT = "airport"
    MEDICAL = "medical"
    LATE_AIRCRAFT = "late_aircraft"
    DE_ICING = "de_icing", "De-icing"
    HANDLING = "handling", "Ground handling"
    IT_FAILURE = "it_failure", "IT failure"
    OPERATIONAL = "operational"


IN_WORDS: dict[str, str] = {
    Cause.CARRIER: phrase("a problem within the airline's control"),
    Cause.SAFETY: phrase("a problem that the airline had to deal with for safety"),
    Cause.EXTRAORDINARY: phrase("something outside the airline's control, such as weather"),
    Cause.WEATHER: phrase("the weather"),
    Cause.LIGHTNING: phrase("a lightning strike"),
    Cause.NATURAL_DISASTER: phrase("a natural disaster"),
    Cause.BIRD_STRIKE: phrase("a bird strike"),
    Cause.SECURITY: phrase("a security matter"),
    Cause.TECHNICAL: phrase("a technical fault with the aircraft"),
    Cause.MAINTENANCE: phrase("maintenance on the aircraft"),
    Cause.SCHEDULED_MAINTENANCE: phrase("planned maintenance on the aircraft"),
    Cause.CREW: phrase("a problem with crew availability"),
    Cause.CREW_SICKNESS: phrase("illness among the crew"),
    Cause.CREW_HOURS: phrase("the limit on the crew's working hours"),
    Cause.COMMERCIAL: phrase("a commercial decision by the airline"),
    Cause.OWN_STRIKE: phrase("a strike by the airline's own staff"),
    Cause.OTHER_STRIKE: phrase("a strike outside the airline"),
    Cause.STRIKE: phrase("a strike"),
    Cause.ATC: phrase("an air traffic control restriction"),
    Cause.AIRPORT: phrase("a problem at the airport"),
    Cause.MEDICAL: phrase("a medical emergency"),
    Cause.LATE_AIRCRAFT: phrase("the late arrival of the incoming aircraft or crew"),
    Cause.DE_ICING: phrase("de-icing of the aircraft"),
    Cause.HANDLING: phrase("a problem with ground handling"),
    Cause.IT_FAILURE: phrase("a computer system failure"),
    Cause.OPERATIONAL: phrase("an operational problem"),
}
"""Each completes the sentence "The cause is"."""
