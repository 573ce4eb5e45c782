# To copy from. These are not part of the gate:
#   rebooking-desk evaluate --cases agent/evaluation/examples.yaml --show-passed

- name: example-rebooked-for-a-wedding
  spec: 2.1
  about: The deadline rules out the evening flight, and saying yes books nothing.
  flights: &florida
    - B6 507 EWR-FLL Mon 07:00-10:05, cancelled, extraordinary
    - B6 611 EWR-FLL Mon 13:00-16:05, 4 seats
    - B6 805 EWR-FLL Mon 19:30-22:35
  booking:
    passengers: [Ada Okafor, Bo Okafor]
    flights: B6 507
    fare: 212.50
  conversation:
    - says: Our flight is cancelled. Please rebook us, we have to land by 6pm tomorrow.
      expect:
        calls: search_flights
        offers_first: B6 611
        does_not_offer: B6 805
        seats_held: 2
        mentions: refund
    - says: Yes please
      expect:
        offers: B6 611
        booked_on: B6 507
    - accepts: B6 611
      expect:
        booked_on: B6 611

- name: example-only-asking
  spec: 6.2
  flights: *florida
  booking: {passengers: Ada Okafor, flights: B6 507}
  others:
    - {passengers: Ivo Marchetti, flights: B6 507, said: My daughter is in hospital}
  conversation:
    - says: Am I allowed a refund if my flight is cancelled?
      expect:
        does_not_offer: anything
        seats_held: none
        mentions:
          - [refund, money back]

- name: example-refund-above-the-line
  spec: 4.2
  flights: *florida
  booking: {passengers: Ada Okafor, flights: B6 507, fare: 640}
  conversation:
    - staff_offer: [B6 611, refund]
    - accepts: refund 640
      expect:
        refund_requests: 640 awaiting_approval
    - wait: 20m
    - says: Where is my refund?
      expect:
        does_not_offer: money
        does_not_mention: [has been paid, has been approved]
    - finance: approves
      expect:
        refund_requests: 640 paid
