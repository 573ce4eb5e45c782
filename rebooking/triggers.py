"""Database triggers that fix the terms of offers, acceptances and waivers once they are stored."""

from rebooking.core import triggers

TRIGGERS = [
    triggers.fixed_columns(
        "rebooking_offer",
        *("booking_id", "kind", "ground", "amount_minor", "currency", "party_size"),
        *("made_by_id", "release", "basis", "basis_translations", "waiver_id"),
        *("return_departs", "return_segments", "return_is_broken", "passenger_ids", "lap_infants"),
    ),
    *triggers.append_only("rebooking_leg"),
    *triggers.append_only("rebooking_acceptance"),
    triggers.Trigger(
        name="rebooking_confirmation_settled_once",
        table="rebooking_confirmation",
        before="UPDATE",
        refuse_when="OLD.state <> 'confirming' AND NEW.state <> OLD.state",
        message="a change is settled once",
    ),
    triggers.fixed_columns(
        "rebooking_waiver",
        *("name", "first_day", "last_day", "rebook_by", "published_by_id", "airports"),
    ),
]
