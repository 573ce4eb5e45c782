"""The passenger's side of the desk: their pages, the passenger API and e-mail.

To add a card to their page (`templates/review/portal/_thread.html` leads to every card):

- A new offer, which they can accept. Usually this is a new `Offer.Ground` (why they get it), with a
  migration. A new `Offer.Kind` (what they get) also needs the booking's door and a gateway to
  handle it. Create the offer in `rebooking.offers.money_offers`, and word it in
  `templates/rebooking/_offer_money.html`. `_offer_card.html` here adds the buttons, and
  `serializers.CardOut` shows it in the API.
- A new kind of care, like a meal voucher. Add its ground as above, list it in `Offer.CARE`, and add
  a `Head` of the same value. Give it an amount in `Records.vouchers`, and say when it is owed in
  `rebooking.entitlements.care`. The passenger's button and the assistant's `offer_care` tool then
  offer it. For the built-in engine, add a label and examples: see `training/examples/README.md`.
- A card that only informs: include its template in `_thread.html`, like `_request_card.html`, and
  add its data in `pages.render_trip`. An open page refreshes when its booking logs an event.
- A button that asks for an offer: answer it in `self_service`, list it in `MONEY_BUTTONS` there,
  show it in `_choices.html`, and give it an `api.Button` with a route in `review/urls.py`.

Sentences that name passengers are in `review.conversations.party_wording`.
"""
