"""The passenger's side of the desk: their pages, the passenger API and e-mail.

To add a card to their page (`templates/review/portal/_thread.html` includes every card):

- A new kind of offer, which they can accept: add an `Offer.Kind` or `Offer.Ground`, create the
  offer in `rebooking.offers`, and word it in `templates/rebooking/_offer_money.html` or a new
  template that `_offer.html` includes. `_offer_card.html` here adds the buttons, and
  `serializers.CardOut` shows it in the API.
- A card that only informs: include its template in `_thread.html`, like `_request_card.html`, and
  add its data in `pages.render_trip`. An open page refreshes when its booking logs an event.
- A button that asks for an offer: answer it in `self_service`, list it in `MONEY_BUTTONS` there,
  show it in `_choices.html`, and give it an `api.Button` with a route in `review/urls.py`.
"""
