from django.apps import AppConfig


class RebookingConfig(AppConfig):
    name = "rebooking"

    def ready(self) -> None:
        from rebooking import offers, webhooks
        from rebooking.confirming import wiring as confirming
        from rebooking.core import triggers, work
        from rebooking.core.webhooks import catalogue
        from rebooking.fares import wiring as fares
        from rebooking.imports import wiring as imports
        from rebooking.privacy import wiring as privacy

        triggers.register(
            triggers.fixed_columns(
                "rebooking_offer",
                *("booking_id", "kind", "ground", "amount_minor", "currency", "party_size"),
                *("made_by_id", "release", "basis", "waiver_id"),
                *("return_departs", "return_segments"),
            ),
            *triggers.append_only("rebooking_leg"),
            *triggers.append_only("rebooking_acceptance"),
        )
        catalogue.register(*webhooks.TYPES)
        work.register_sweeps(offers.expire_due, offers.withdraw_where_flights_changed)
        work.register_chores(offers.withdraw_where_seats_were_cut)
        for area in (confirming, fares, imports, privacy):
            area.connect()
