from rebooking.core import triggers


def connect() -> None:
    """Called once, when the app is ready."""
    terms = ("name", "first_day", "last_day", "rebook_by", "published_by_id", "airports")
    triggers.register(triggers.fixed_columns("rebooking_waiver", *terms))
