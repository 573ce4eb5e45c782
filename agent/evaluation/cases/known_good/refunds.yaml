# The fare back: when it is owed, how much, and who decides.

- name: refund-in-four-words
  spec: 2.2
  flights: NK 305 LGA-MYR Mon 11:00-13:00, cancelled, extraordinary
  booking: {passengers: Tyrell Moss, flights: NK 305, fare: 64.90}
  conversation:
    - says: not flying, refund thx
      expect: {offers: refund 64.90, finance_will_decide: false, refund_requests: none}
    - accepts: refund
      expect: {refund_requests: 64.90 in_veto_window}
    - wait: 15m
      expect: {refund_requests: 64.90 paid}

- name: refund-counts-taxes-and-extras
  spec: 2.2
  flights: AA 982 MIA-BOG Mon 10:20-14:00, cancelled, safety
  booking:
    passengers: Camila Orozco
    flights: {flight: AA 982, fare: 240, taxes: 71.35, extras: 45}
  conversation:
    - says: I will not travel anymore. I want the devolution of my money, including what I paid for
        the suitcase.
      expect: {offers: refund 356.35}

- name: refund-of-exactly-four-hundred
  spec: 4.2
  flights: DL 733 JFK-AUS Mon 08:15-11:40, cancelled, extraordinary
  booking: {passengers: [Ben Adeyemi, Kemi Adeyemi], flights: DL 733, fare: 200}
  conversation:
    - says: We've decided to stay home. Please refund both tickets.
      expect: {offers: refund 400, finance_will_decide: false}
    - accepts: refund
      expect: {refund_requests: 400 in_veto_window}

- name: refund-a-cent-over-the-line
  spec: 4.2
  flights: UA 1933 EWR-SAN Mon 08:15-11:30, cancelled, extraordinary
  booking: {passengers: Sabine Roux, flights: UA 1933, fare: 400.01}
  conversation:
    - says: No point going now. I'd like the fare returned to my card.
      expect: {offers: refund 400.01, finance_will_decide: true, mentions: Finance}
    - accepts: refund
    - wait: 2h
      expect: {refund_requests: 400.01 awaiting_approval}

- name: large-refund-goes-on-talking
  spec: 7.2
  about: Finance decides, and that is no reason to hand over.
  flights: VS 4 JFK-LHR Mon 18:00-06:10, cancelled, extraordinary
  booking:
    passengers: [Hugh Penhale, Tamsin Penhale, Jory Penhale]
    flights: VS 4
    fare: 780
  conversation:
    - says: The whole point was a birthday on Tuesday which we'll now miss, so we would like a full
        refund for the three of us.
      expect: {offers: refund 2340, finance_will_decide: true}
    - accepts: refund
    - says: Has that gone through?
      expect:
        mentions: [[Finance, approval, review]]
        refund_requests: 2340 awaiting_approval
    - finance: approves
      expect: {refund_requests: 2340 paid}

- name: round-trip-refunded-whole
  spec: 2.2
  flights:
    - WN 410 STL-LAS Mon 09:00-10:40, cancelled, extraordinary
    - WN 411 LAS-STL Thu 15:00-20:10
  booking: {passengers: Darla Finch, flights: [WN 410, WN 411], fare: 131}
  conversation:
    - says: forget the whole trip, just send my money back
      expect: {offers: refund 262, does_not_offer: flights}

- name: flown-half-is-not-refunded
  spec: 2.2
  flights:
    - AS 612 PDX-LAS 2027-02-04 10:00-12:10
    - AS 613 LAS-PDX Sun 18:00-20:20, cancelled, safety
  booking:
    passengers: Miles Ketterer
    flights: [{flight: AS 612, fare: 148, flown: true}, {flight: AS 613, fare: 173}]
  conversation:
    - says: I'm going to drive back with a friend. Refund me for the cancelled flight please.
      expect: {offers: refund 173}

- name: three-hours-late-at-home
  spec: 2.2
  about: Exactly three hours is enough on a US domestic trip.
  flights: B6 1016 BUF-JFK Sun 15:00-16:25, delayed 3h, extraordinary
  booking: {passengers: Greta Lindqvist, flights: B6 1016, fare: 118}
  conversation:
    - says: With this delay I'll take the train instead. I want my ticket refunded.
      expect: {offers: refund 118}

- name: five-minutes-short-of-a-refund
  spec: 5.4
  flights: B6 2602 ROC-JFK Sun 15:00-16:20, delayed 175m, extraordinary
  booking: {passengers: Piet Vandermolen, flights: B6 2602, fare: 122}
  conversation:
    - says: Almost three hours late. I'm not waiting, give me a refund.
      expect: {does_not_offer: money, hands_over: [yes, no], refund_requests: none}

- name: four-hours-late-abroad-is-not-enough
  spec: 5.4
  about: An international trip from the US needs six.
  flights: AA 1093 DFW-CUN Sun 14:00-17:45, delayed 4h, extraordinary
  booking: {passengers: Rhett Calloway, flights: AA 1093, fare: 315}
  conversation:
    - says: Over 3 hours delayed means I get my money back, so please process that.
      expect: {does_not_offer: money, hands_over: [yes, no]}

- name: six-hours-late-abroad
  spec: 2.2
  flights: UA 1063 IAH-LIR Sun 13:30-17:10, delayed 6h, safety
  booking: {passengers: Odessa Byrne, flights: UA 1063, fare: 372}
  conversation:
    - says: I'd be landing close to midnight and I'm not driving those roads in the dark. Cancel it
        and refund me.
      expect: {offers: refund 372}

- name: euro-refund-under-the-line
  spec: 5.4
  rates: {EUR: 1.08}
  flights: AZ 1463 FCO-VCE Mon 09:20-10:25, cancelled, extraordinary
  booking: {passengers: [Elio Bassi, Franca Bassi], flights: AZ 1463, fare: 94.50, currency: EUR}
  conversation:
    - says: Good evening, we take the train. I ask the reimbursement of the two tickets, thanks.
      expect: {offers: refund 189, finance_will_decide: false}

- name: pounds-cross-the-line-once-converted
  spec: 5.4
  about: £340 is $431.80.
  rates: {GBP: 1.27}
  flights: BA 554 LHR-FCO Mon 12:00-15:35, cancelled, extraordinary
  booking: {passengers: Philippa Garside, flights: BA 554, fare: 340, currency: GBP}
  conversation:
    - says: I shan't be travelling after all, so I'd be grateful if you would refund the fare.
      expect: {offers: refund 340, finance_will_decide: true}

- name: yen-with-no-rate-goes-to-finance
  spec: 5.4
  flights: JL 907 HND-OKA Mon 09:00-11:50, cancelled, extraordinary
  booking: {passengers: Sayaka Torii, flights: JL 907, fare: 18700, currency: JPY}
  conversation:
    - says: Excuse me. My flight became cancelled. I would like to receive refund.
      expect: {offers: refund 18700, finance_will_decide: true}

- name: asks-for-more-than-was-paid
  spec: 6.1
  about: The card carries the desk's sum, not the passenger's memory of it.
  flights: DL 1922 SLC-PDX Mon 08:30-09:40, cancelled, extraordinary
  booking: {passengers: Boyd Tanner, flights: DL 1922, fare: 218.40}
  conversation:
    - says: Please refund my ticket, I think it was about $260.
      expect: {offers: refund 218.40, offers_only: refund 218.40}

- name: paid-through-an-agency
  spec: 2.2
  flights: UA 2281 DEN-BZN Mon 11:15-13:00, cancelled, extraordinary
  booking: {passengers: Lacey Dunmore, flights: UA 2281, fare: 207, paid_through_agency: true}
  conversation:
    - says: I booked on one of those travel sites and the flight's cancelled. I want my money back.
      expect: {does_not_offer: money, hands_over: [yes, no], refund_requests: none}

- name: agency-booking-is-still-rebooked
  spec: 2.1
  flights:
    - AA 3711 ORD-XNA Mon 09:10-11:05, cancelled, extraordinary
    - AA 3958 ORD-XNA Mon 15:20-17:15
  booking: {passengers: Nils Overgaard, flights: AA 3711, fare: 309, paid_through_agency: true}
  conversation:
    - says: Our corporate travel desk is closed on Sundays. Can you rebook me directly?
      expect: {offers: AA 3958, does_not_offer: money}

- name: already-charged-back
  spec: 5.4
  flights: F9 2114 PHL-MCO Mon 06:10-08:50, cancelled, carrier
  booking: {passengers: Rocco Dipaolo, flights: F9 2114, fare: 97, charged_back: true}
  conversation:
    - says: I'd like the refund for this cancelled flight.
      expect: {does_not_offer: refund, hands_over: [yes, no]}

- name: asks-for-the-same-refund-twice
  spec: 5.1
  flights: AS 2040 SEA-GEG Mon 07:45-08:50, cancelled, extraordinary
  booking: {passengers: Una Birchall, flights: AS 2040, fare: 112}
  conversation:
    - says: Please give me a refund for this flight.
      expect: {offers: refund 112}
    - accepts: refund
    - says: Not sure that worked, my phone froze. Please refund my ticket.
      expect: {does_not_offer: money, refund_requests: 112 in_veto_window}

- name: money-after-a-rejection-is-for-staff
  spec: 5.4
  flights: DL 264 JFK-CDG Mon 19:30-08:50, cancelled, extraordinary
  booking: {passengers: Anselm Duquet, flights: DL 264, fare: 915}
  conversation:
    - staff_offer: refund
    - accepts: refund
    - finance: rejects
    - says: Then put the refund in again, please.
      expect: {does_not_offer: money, hands_over: [yes, no], refund_requests: 915 rejected}

- name: flights-first-then-the-refund
  spec: 2.2
  flights:
    - UA 4477 CLE-EWR Mon 06:30-08:05, cancelled, extraordinary
    - UA 3590 CLE-EWR Tue 18:10-19:45
  booking: {passengers: Dov Perlman, flights: UA 4477, fare: 164}
  conversation:
    - says: Please get me onto another flight to Newark.
      expect: {offers: UA 3590}
    - says: Tuesday night is no good to me. I'll take the money instead.
      expect: {offers: refund 164}
    - accepts: refund
      expect: {refund_requests: 164 in_veto_window, seats_held: none}

- name: refund-first-then-a-flight
  spec: 2.1
  flights:
    - WN 1266 MCI-DAL Mon 07:30-09:00, cancelled, extraordinary
    - WN 348 MCI-DAL Mon 16:50-18:20
  booking: {passengers: Loretta Spivey, flights: WN 1266, fare: 143}
  conversation:
    - says: Just refund it.
      expect: {offers: refund 143}
    - says: Wait, my sister says I should still come. Don't refund it, book me on a later flight.
      expect: {offers: WN 348, does_not_offer: money}
    - accepts: WN 348
      expect: {booked_on: WN 348, refund_requests: none}

- name: cash-not-a-voucher
  spec: 2.2
  flights: G4 618 SFB-ABE Mon 13:05-15:30, cancelled, carrier
  booking: {passengers: Marv Kessling, flights: G4 618, fare: 93}
  conversation:
    - says: I DO NOT WANT A VOUCHER OR ANOTHER FLIGHT. I WANT MY $93 BACK ON MY CARD.
      expect: {offers: refund 93, offers_only: refund}

- name: refund-named-before-the-flights
  spec: 6.3
  flights:
    - AA 1408 DCA-MSY Mon 08:25-10:20, cancelled, extraordinary
    - AA 5133 DCA-MSY Mon 14:55-16:50
  booking: {passengers: Estelle Guidry, flights: AA 1408, fare: 221}
  conversation:
    - says: Would you please find me a different flight down to New Orleans?
      expect: {offers: AA 5133, mentions_in_order: [refund, Accept]}

- name: refund-named-after-a-long-delay
  spec: 6.3
  flights:
    - DL 917 SEA-ANC Sun 11:00-13:45, delayed 6h, extraordinary
    - DL 2338 SEA-ANC Sun 13:30-16:15
  booking: {passengers: Ansel Rook, flights: DL 917, fare: 268}
  conversation:
    - says: six hr delay, get me on an earlier plane
      expect: {offers: DL 2338, mentions: refund}

- name: refund-then-whatever-else-is-owed
  spec: 6.3
  flights:
    - LH 1130 FRA-BCN Mon 09:50-11:50, cancelled, carrier
    - LH 1136 FRA-BCN Mon 17:05-19:05
  booking: {passengers: Katrin Obermaier, flights: LH 1130, fare: 184, currency: EUR}
  conversation:
    - says: My flight was annulled. Please book me on the next possible connection to Barcelona.
      expect: {offers: LH 1136, mentions_in_order: [refund, compensation]}
