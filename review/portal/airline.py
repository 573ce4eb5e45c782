from functools import cached_property

from rebooking.core import airline


class Airline:
    """Who the passenger is dealing with. Each part costs its queries only where it is shown."""

    @cached_property
    def name(self) -> str:
        return airline.AIRLINE_NAME.get()

    @cached_property
    def phone(self) -> str:
        return airline.AIRLINE_PHONE.get()

    @property
    def dialling_link(self) -> str:
        return airline.dialling_link(self.phone)
