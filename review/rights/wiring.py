from rebooking import money_offers
from rebooking.signals import offer_accepted


def connect() -> None:
    offer_accepted.connect(money_offers.withdraw_rivals)
