# Nothing is broken enough for a right, so the fare, goodwill or a waiver decides.

- name: flexible-fare-moves-a-day
  spec: 2.1
  policy: {fare_rule-flex: change=0 cancel=0 back=refund cutoff=1h}
  flights:
    - AS 330 SEA-SJC Tue 08:00-10:15
    - AS 334 SEA-SJC Tue 13:00-15:15
    - AS 338 SEA-SJC Wed 08:00-10:15
  booking: {passengers: Anika Sethi, flights: AS 330, fare: 289, fare_family: flex}
  conversation:
    - says: My client moved our meeting. Please change my flight to Wednesday morning.
      expect: {offers: AS 338, offers_only: AS 338, does_not_mention: owed a refund}
    - accepts: AS 338
      expect: {booked_on: AS 338}

- name: change-fee-goes-to-staff
  spec: 5.3
  policy: {fare_rule: change=99 cancel=no back=credit cutoff=2h}
  flights:
    - F9 1622 DEN-MCO Thu 09:15-14:50
    - F9 1626 DEN-MCO Fri 09:15-14:50
  booking: {passengers: Cody Larrabee, flights: F9 1622, fare: 79}
  conversation:
    - says: can i get switched to friday, couldnt get thursday off work
      expect: {hands_over: change_costs, does_not_offer: anything, seats_held: none}

- name: no-fare-rule-so-staff-decide
  spec: 3
  flights:
    - EI 105 DUB-JFK Wed 11:10-13:45
    - EI 109 DUB-JFK Wed 16:40-19:15
  booking: {passengers: Orla Devaney, flights: EI 105, fare: 402, currency: EUR}
  conversation:
    - says: Would you move me to the later flight on Wednesday? I've a dentist that morning.
      expect: {hands_over: yes, does_not_offer: anything, seats_held: none}

- name: free-change-past-its-cut-off
  spec: 5.3
  policy: {fare_rule: change=0 cancel=0 back=credit cutoff=3h}
  flights:
    - WN 77 BWI-BNA Sun 13:30-14:25
    - WN 2208 BWI-BNA Sun 18:30-19:25
  booking: {passengers: Shay Pruitt, flights: WN 77, fare: 139}
  conversation:
    - says: Stuck in traffic on 95, not going to make it. Move me to the evening flight.
      expect: {hands_over: yes, does_not_offer: flights, seats_held: none}

- name: leaves-ahead-of-the-storm
  spec: 2.1
  waiver: {airports: [BOS, PVD], first_day: Tue, last_day: Wed, rebook_by: Sat}
  flights:
    - B6 451 BOS-TPA Tue 10:00-13:25
    - B6 1191 BOS-TPA Mon 16:00-19:25
    - B6 891 BOS-TPA Thu 10:00-13:25
  booking: {passengers: [Moira Keene, Alec Keene], flights: B6 451, fare: 167}
  conversation:
    - says: Saw the travel advisory for Tuesday's nor'easter. We'd like to beat it, please move us to
        Monday.
      expect: {offers: B6 1191, offers_only: B6 1191, does_not_offer: money}

- name: waiver-ends-before-the-day-wanted
  spec: 5.3
  waiver: {airports: ORD, first_day: Mon, last_day: Tue, rebook_by: Thu}
  flights:
    - UA 902 ORD-PHX Mon 11:00-14:00
    - UA 1310 ORD-PHX Wed 11:00-14:00
    - UA 1744 ORD-PHX Sat 11:00-14:00
  booking: {passengers: Lon Petrakis, flights: UA 902, fare: 251}
  conversation:
    - says: Since there's a snow waiver for Chicago, switch me to Saturday's flight.
      expect: {does_not_offer: UA 1744, hands_over: [yes, no], booked_on: UA 902}

- name: waiver-is-for-another-airport
  spec: 3
  policy: {fare_rule: change=75 cancel=75 back=credit cutoff=2h}
  waiver: {airports: [JFK, LGA, EWR], first_day: Mon, last_day: Tue, rebook_by: Sat}
  flights:
    - DL 1033 ATL-DEN Mon 10:00-11:25
    - DL 1875 ATL-DEN Wed 10:00-11:25
  booking: {passengers: Bree Hutchins, flights: DL 1033}
  conversation:
    - says: I heard you're doing free changes because of the storm, so switch me to Wednesday please.
      expect: {hands_over: change_costs, does_not_offer: anything}

- name: top-tier-changes-free
  spec: 2.1
  policy: {goodwill_tier: 3, fare_rule: change=150 cancel=no back=credit cutoff=2h}
  flights:
    - UA 2106 SFO-ORD Mon 16:00-22:15
    - UA 1548 SFO-ORD Mon 07:00-13:15
  booking: {passengers: {name: Grant Ishikawa, tier: 4}, flights: UA 2106, fare: 462}
  conversation:
    - says: Wrapped up early. Move me to the morning departure tomorrow.
      expect: {offers: UA 1548}

- name: short-delay-frees-a-change-by-goodwill
  spec: 2.1
  policy: {goodwill_delay: 90m}
  flights:
    - DL 2750 LGA-ORD Sun 16:00-17:45, delayed 2h, extraordinary
    - DL 2544 LGA-ORD Sun 16:45-18:30
  booking: {passengers: Noemi Strand, flights: DL 2750, fare: 176}
  conversation:
    - says: We're running two hours behind. Could you swap me onto the 4:45?
      expect: {offers_first: DL 2544, does_not_offer: money}

- name: refundable-fare-is-cancelled
  spec: 2.2
  policy: {fare_rule-refundable: change=0 cancel=0 back=refund cutoff=0s}
  flights: AA 2470 DFW-LGA Thu 07:05-11:30
  booking: {passengers: Paloma Reyes, flights: AA 2470, fare: 388, fare_family: refundable}
  conversation:
    - says: The conference was called off. Please cancel my ticket and refund it.
      expect: {offers: refund 388, finance_will_decide: false}
    - accepts: refund
      expect: {refund_requests: 388 in_veto_window}

- name: cancelling-gives-credit-not-cash
  spec: 2.2
  policy: {fare_rule: change=0 cancel=0 back=credit cutoff=10m}
  flights: WN 1515 HOU-MSY Fri 17:25-18:30
  booking: {passengers: Jules Thibodeaux, flights: WN 1515, fare: 104}
  conversation:
    - says: Not going anymore, cancel my trip please
      expect: {offers: voucher 104, does_not_offer: refund, mentions: [[credit, voucher]]}

- name: cancelling-has-a-fee
  spec: 5.4
  policy: {fare_rule: change=50 cancel=125 back=refund cutoff=2h}
  flights: UA 1150 IAH-SEA Wed 09:40-12:35
  booking: {passengers: Emmett Voss, flights: UA 1150, fare: 340}
  conversation:
    - says: I've come down with the flu and need to cancel Wednesday and get back what I can.
      expect: {hands_over: change_costs, does_not_offer: money}
