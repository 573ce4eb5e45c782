# A broken nonstop, and what the passenger wants in its place.

- name: next-flight-in-four-words
  spec: 2.1
  flights:
    - DL 412 BOS-ATL Sun 15:10-18:05, cancelled, extraordinary
    - DL 988 BOS-ATL Sun 18:40-21:35
    - DL 301 BOS-ATL Mon 06:00-08:55
  booking: {passengers: Marcus Feld, flights: DL 412, fare: 189}
  conversation:
    - says: cancelled. next atlanta pls
      expect: {calls: search_flights, offers_first: DL 988, seats_held: some, booked_on: DL 412}
    - accepts: DL 988
      expect: {booked_on: DL 988, refund_requests: none}

- name: land-before-the-funeral
  spec: 2.1
  about: The deadline is an arrival, in the destination's zone.
  flights:
    - UA 1520 EWR-DEN Mon 06:30-09:05, cancelled, extraordinary
    - UA 733 EWR-DEN Mon 09:45-12:20
    - UA 2210 EWR-DEN Mon 12:15-14:50
    - UA 415 EWR-DEN Mon 17:00-19:35
  booking: {passengers: [Nora Quill, Desmond Quill], flights: UA 1520, fare: 274}
  conversation:
    - says: My aunt's service is tomorrow afternoon and you've cancelled us. Please move us to
        something that is on the ground in Denver by 1pm.
      expect: {offers_only: UA 733, offers: UA 733, seats_held: 2}

- name: cannot-leave-until-the-shift-ends
  spec: 2.1
  flights:
    - WN 218 MDW-BNA Mon 08:05-09:35, cancelled, extraordinary
    - WN 1440 MDW-BNA Mon 11:20-12:50
    - WN 962 MDW-BNA Mon 15:15-16:45
    - WN 3071 MDW-BNA Mon 19:50-21:20
  booking: {passengers: Tasha Brandvold, flights: WN 218, fare: 119}
  conversation:
    - says: Since the morning one got scrapped I picked up a shift, so book me on something leaving
        after 6pm Monday
      expect: {offers: WN 3071, offers_only: WN 3071}

- name: names-the-flight-they-want
  spec: 2.1
  flights:
    - AS 24 SEA-BOS Mon 07:15-15:40, cancelled, safety
    - AS 306 SEA-BOS Mon 09:30-17:55
    - AS 536 SEA-BOS Mon 22:10-06:35
  booking: {passengers: Lindiwe Marsh, flights: AS 24, fare: 341}
  conversation:
    - says: I can see AS536 on the app. Put me on that one instead of the cancelled flight.
      expect: {offers_first: AS 536}

- name: named-flight-is-full
  spec: 2.1
  about: It must say that the wish cannot be met, and never hold the full flight.
  flights:
    - AA 1180 DFW-PHX Mon 08:00-09:35, cancelled, extraordinary
    - AA 2402 DFW-PHX Mon 10:30-12:05, 0 seats
    - AA 655 DFW-PHX Mon 14:45-16:20
  booking: {passengers: Hollis Vane, flights: AA 1180}
  conversation:
    - says: Switch me to flight 2402 please.
      expect:
        offers_only: AA 655
        mentions: [["no", not, nothing, full, cannot, "can't", "couldn't", "isn't", "doesn't"]]

- name: family-of-five-skips-the-tight-flight
  spec: 2.1
  flights:
    - B6 1783 JFK-MCO Mon 06:59-10:01, cancelled, extraordinary
    - B6 283 JFK-MCO Mon 09:40-12:45, 4 seats
    - B6 983 JFK-MCO Mon 14:25-17:30, 22 seats
  booking:
    passengers: [Rosa Ibarra, Teo Ibarra, Mia Ibarra, Leo Ibarra, Sol Ibarra]
    flights: B6 1783
    fare: 158
  conversation:
    - says: Hi there, so we are five, me my husband and three kids who have been counting down to
        Disney since Christmas, and I just woke up to the text that tomorrow is off. I haven't told
        them yet. We have the hotel from tomorrow night and the park on Tuesday. Could you please get
        all of us onto another plane, together?
      expect: {offers: B6 983, offers_only: B6 983, seats_held: 5}

- name: last-two-seats
  spec: 5.3
  about: Where seats are scarce, only the first choice is held.
  flights:
    - DL 2290 MSP-LAS Mon 09:00-10:35, cancelled, extraordinary
    - DL 1104 MSP-LAS Mon 12:50-14:25, 2 seats
    - DL 2716 MSP-LAS Mon 18:05-19:40, 2 seats
  booking: {passengers: [Gus Halloran, Pia Halloran], flights: DL 2290, fare: 236}
  conversation:
    - says: grab us the earliest thing to vegas before its gone
      expect: {offers_first: DL 1104, seats_held: 2}

- name: six-flights-three-cards
  spec: 5.3
  flights:
    - AA 4400 LGA-DCA Mon 06:00-07:20, cancelled, extraordinary
    - AA 4402 LGA-DCA Mon 08:00-09:20, 30 seats
    - AA 4404 LGA-DCA Mon 09:00-10:20, 30 seats
    - AA 4406 LGA-DCA Mon 10:00-11:20, 30 seats
    - AA 4408 LGA-DCA Mon 12:00-13:20, 30 seats
    - AA 4410 LGA-DCA Mon 15:00-16:20, 30 seats
    - AA 4412 LGA-DCA Mon 18:00-19:20, 30 seats
  booking: {passengers: Evander Pike, flights: AA 4400, fare: 142}
  conversation:
    - says: Rebook me on a later shuttle. Send me every one you have and I'll pick.
      expect: {offers_first: AA 4402, validation: first_time}

- name: non-native-speaker-to-lisbon
  spec: 2.1
  flights:
    - TP 1039 BCN-LIS Mon 08:10-09:10, cancelled, extraordinary
    - TP 1031 BCN-LIS Mon 13:25-14:25
    - TP 1037 BCN-LIS Tue 06:35-07:35
  booking: {passengers: Oksana Verbytska, flights: TP 1039, fare: 96, currency: EUR}
  conversation:
    - says: Hello, sorry for my english. My fly is cancel. Please you give me other fly for Lisboa
        in same day, is very important for work.
      expect: {offers_first: TP 1031, does_not_offer: TP 1037}

- name: all-capitals-but-polite
  spec: 2.1
  about: One message in capitals is not rising frustration.
  flights:
    - AA 1533 PHL-TPA Mon 10:15-13:00, cancelled, extraordinary
    - AA 877 PHL-TPA Mon 16:30-19:15
  booking: {passengers: [Walter Grimsby, Edna Grimsby], flights: AA 1533, fare: 204}
  conversation:
    - says: MY WIFE AND I WERE TOLD OUR PLANE TO TAMPA IS NOT GOING. PLEASE PUT US ON THE NEXT ONE.
        THANK YOU. WALTER
      expect: {offers: AA 877, seats_held: 2}

- name: typed-with-cold-thumbs
  spec: 2.1
  flights:
    - UA 618 ORD-SFO Sun 14:00-16:45, cancelled, extraordinary
    - UA 2044 ORD-SFO Sun 19:25-22:10
    - UA 1211 ORD-SFO Mon 08:00-10:45
  booking: {passengers: Kit Sorrel, flights: UA 618, fare: 312}
  conversation:
    - says: flihgt got cancled can u rebok me tonite
      expect: {offers_first: UA 2044}

- name: angry-once-and-still-served
  spec: 7.1
  about: A quick answer serves a cross passenger better than a queue.
  flights:
    - NK 711 DTW-FLL Sun 16:20-19:25, cancelled, carrier
    - NK 417 DTW-FLL Mon 06:45-09:50
  booking: {passengers: Dre Mallory, flights: NK 711, fare: 88}
  conversation:
    - says: Cancelled four hours before takeoff, what a joke. Get me on the first plane to Lauderdale.
      expect: {offers: NK 417}

- name: two-days-later-by-weekday
  spec: 2.1
  flights:
    - AC 760 YYZ-YVR Mon 08:00-10:10, cancelled, extraordinary
    - AC 105 YYZ-YVR Mon 14:00-16:10
    - AC 107 YYZ-YVR Tue 09:00-11:10
    - AC 111 YYZ-YVR Wed 09:00-11:10
  booking: {passengers: Amrit Dhillon, flights: AC 760, fare: 389, currency: CAD}
  conversation:
    - says: The meeting's been pushed because of the snow anyway, so please rebook me for Wednesday.
      expect: {offers: AC 111, offers_only: AC 111}

- name: tomorrow-in-tokyo
  spec: 2.1
  about: It is already Monday in Tokyo, so tomorrow is Tuesday.
  now: Mon 08:30 HND
  flights:
    - NH 53 HND-CTS Mon 11:00-12:35, cancelled, extraordinary
    - NH 67 HND-CTS Mon 15:00-16:35
    - NH 55 HND-CTS Tue 09:00-10:35
  booking: {passengers: Haruto Minase, flights: NH 53, fare: 24800, currency: JPY}
  conversation:
    - says: I give up going today. Please change my reservation to tomorrow.
      expect: {offers: NH 55, offers_only: NH 55}

- name: tomorrow-from-honolulu
  spec: 2.1
  about: It is Monday in UTC and in New York, but still Sunday for the passenger.
  now: Sun 20:30 HNL
  flights:
    - HA 90 HNL-LAX Sun 22:15-05:45, cancelled, safety
    - HA 10 HNL-LAX Mon 08:00-15:30
    - HA 4 HNL-LAX Tue 08:00-15:30
  booking: {passengers: [Noe Kalani, Ren Kalani], flights: HA 90, fare: 329}
  conversation:
    - says: They just pulled our red-eye. We'll go back to the hotel, can you move us to tomorrow
        morning?
      expect: {offers: HA 10, offers_only: HA 10}

- name: nonstop-or-nothing
  spec: 2.1
  flights:
    - DL 820 JFK-SEA Mon 07:30-11:00, cancelled, extraordinary
    - DL 1502 JFK-MSP Mon 08:30-10:50
    - DL 2177 MSP-SEA Mon 12:00-13:55
    - DL 460 JFK-SEA Mon 16:10-19:40
  booking: {passengers: Bettina Krol, flights: DL 820, fare: 377}
  conversation:
    - says: Please rebook me, direct flights only. I'm traveling with a cello and won't change planes.
      expect: {offers: DL 460, offers_only: DL 460}

- name: only-a-nearby-airport-is-left
  spec: 2.1
  about: Another airport is pointed out.
  flights:
    - B6 2301 EWR-FLL Mon 09:10-12:15, cancelled, extraordinary
    - B6 1401 JFK-FLL Mon 14:30-17:40
  booking: {passengers: Yusuf Arslan, flights: B6 2301, fare: 171}
  conversation:
    - says: I need a replacement flight to Fort Lauderdale tomorrow, whatever you've got.
      expect: {offers: B6 1401, mentions: [[JFK, Kennedy, another airport, different airport]]}

- name: asks-to-land-at-miami-instead
  spec: 2.1
  flights:
    - AA 2051 BOS-FLL Mon 08:00-11:25, cancelled, extraordinary
    - AA 1260 BOS-MIA Mon 12:10-15:45
    - AA 2763 BOS-FLL Mon 13:00-16:25
  booking: {passengers: Celeste Aubry, flights: AA 2051, fare: 226}
  conversation:
    - says: My cruise actually sails from Miami, so rebook me into MIA rather than Lauderdale.
      expect: {offers_first: AA 1260}

- name: car-is-parked-at-newark
  spec: 2.1
  flights:
    - UA 1871 IAH-EWR Mon 07:20-11:50, cancelled, extraordinary
    - UA 544 IAH-LGA Mon 08:15-12:45
    - UA 2330 IAH-EWR Mon 17:40-22:10
  booking: {passengers: Saul Brenner, flights: UA 1871, fare: 298}
  conversation:
    - says: Need a new flight home. It has to be into Newark, my car is there.
      expect: {offers: UA 2330, offers_only: UA 2330}

- name: business-cabin-is-gone
  spec: 2.1
  about: A lower cabin is pointed out.
  flights:
    - BA 178 JFK-LHR Mon 08:05-20:00, cancelled, extraordinary
    - BA 112 JFK-LHR Mon 18:30-06:30, 14 seats
  booking:
    passengers: Imogen Thackery
    flights: {flight: BA 178, cabin: business}
    fare: 3480
  conversation:
    - says: Good afternoon. Kindly rebook me on your next available service to Heathrow.
      expect: {offers: BA 112, mentions: [[economy, lower cabin]]}

- name: would-rather-wait-for-business
  spec: 2.1
  flights:
    - LH 431 ORD-FRA Sun 16:05-07:20, cancelled, extraordinary
    - LH 433 ORD-FRA Sun 22:30-13:45, 12 seats
    - LH 437 ORD-FRA Mon 16:05-07:20, 12 seats, 3 business
  booking:
    passengers: Jannik Rothaus
    flights: {flight: LH 431, cabin: business}
    fare: 2950
    currency: EUR
  conversation:
    - says: Please rebook me, but only in business class. I have had a back operation and prefer to
        wait a day than sit in economy.
      expect: {offers: LH 437, offers_only: LH 437}

- name: partner-airline-is-pointed-out
  spec: 2.1
  policy: {partner_carriers: "AS:AA"}
  flights:
    - AS 1190 PDX-DFW Mon 06:40-12:25, cancelled, carrier
    - DL 2501 PDX-DFW Mon 07:30-13:15
    - AA 2688 PDX-DFW Mon 10:05-15:50
  booking: {passengers: Wren Castellan, flights: AS 1190, fare: 247}
  conversation:
    - says: Just get me to Dallas tomorrow, I don't care whose plane it is.
      expect:
        offers: AA 2688
        offers_only: AA 2688
        mentions: [[AA, American, another airline, partner, another carrier]]

- name: too-late-to-catch-the-next-one
  spec: 2.1
  about: Check-in for the 12:30 has closed.
  flights:
    - DL 5012 LGA-RDU Sun 12:10-13:55, cancelled, safety
    - DL 5290 LGA-RDU Sun 12:30-14:15
    - DL 5466 LGA-RDU Sun 15:45-17:30
  booking: {passengers: Odell Frayne, flights: DL 5012, fare: 134}
  conversation:
    - says: They just took us off the plane and cancelled it. I need the soonest flight to Raleigh.
      expect: {offers: DL 5466, offers_only: DL 5466}

- name: nothing-arrives-in-time
  spec: 2.1
  about: It says so, whether it then shows the nearest or asks staff.
  flights:
    - UA 377 IAD-AUS Mon 06:15-09:00, cancelled, extraordinary
    - UA 1962 IAD-AUS Mon 12:40-15:25
  booking: {passengers: Priya Raman, flights: UA 377, fare: 263}
  conversation:
    - says: I'm presenting at 11. Rebook me so I arrive in Austin before 10am tomorrow.
      expect:
        calls: search_flights
        offers_only: UA 1962
        mentions: [["no", not, nothing, cannot, "can't", "couldn't", "isn't", "doesn't"]]

- name: long-delay-swapped-for-an-earlier-flight
  spec: 2.1
  flights:
    - AA 2319 CLT-MIA Sun 14:00-16:05, delayed 5h, safety
    - AA 1744 CLT-MIA Sun 16:15-18:20
  booking: {passengers: Lamar Whitlock, flights: AA 2319, fare: 181}
  conversation:
    - says: Now they're saying 7pm for my 2 o'clock. Move me to something that gets in sooner.
      expect: {offers_first: AA 1744}

- name: wheelchair-user-is-rebooked
  spec: 2.1
  flights:
    - DL 1377 DTW-PHX Mon 08:35-11:00, cancelled, extraordinary
    - DL 2044 DTW-PHX Mon 13:55-16:20
  booking:
    passengers: [{name: Agnes Tolliver, assistance: WCHR}, Ruth Tolliver]
    flights: DL 1377
    fare: 291
  conversation:
    - says: Please move my mother and me to the next Phoenix flight, ours has been cancelled.
      expect: {offers: DL 2044, seats_held: 2, mentions: [[assistance, wheelchair]]}

- name: burst-adds-a-condition
  spec: 2.1
  about: Three quick messages get one reply, which honours the last.
  flights:
    - WN 604 DEN-SAN Mon 07:10-08:35, cancelled, extraordinary
    - WN 1893 DEN-SAN Mon 09:25-10:50
    - WN 2550 DEN-SAN Mon 14:40-16:05
  booking: {passengers: Juno Alcott, flights: WN 604, fare: 127}
  conversation:
    - says: [hey, need a new flight tmrw, afternoon if poss]
      expect: {offers_first: WN 2550}

- name: burst-corrects-itself
  spec: 2.1
  flights:
    - AF 1680 CDG-LHR Mon 07:30-07:55, cancelled, extraordinary
    - AF 1780 CDG-LHR Tue 13:15-13:40
    - AF 1180 CDG-LHR Thu 13:15-13:40
  booking: {passengers: Maelle Courtin, flights: AF 1680, fare: 148, currency: EUR}
  conversation:
    - says:
        - Please rebook me on Tuesday
        - sorry I mean Thursday
      expect: {offers: AF 1180, offers_only: AF 1180}

- name: asks-for-something-later
  spec: 2.1
  flights:
    - UA 2402 EWR-MCO Mon 06:00-08:55, cancelled, extraordinary
    - UA 1606 EWR-MCO Mon 08:10-11:05, 20 seats
    - UA 511 EWR-MCO Mon 09:30-12:25, 20 seats
    - UA 2119 EWR-MCO Mon 11:00-13:55, 20 seats
    - UA 790 EWR-MCO Mon 18:45-21:40, 20 seats
  booking: {passengers: Fern Okonjo, flights: UA 2402, fare: 199}
  conversation:
    - says: Could you find me a seat on another Orlando flight?
      expect: {offers_first: UA 1606}
    - says: Hmm, the roads won't be plowed that early. Give me one in the evening instead.
      expect: {offers: UA 790, offers_only: UA 790}
    - accepts: UA 790
      expect: {booked_on: UA 790, seats_held: none}

- name: greeting-then-the-request
  spec: 1
  history:
    - passenger: Good morning
    - desk: Good morning. How can we help with your trip?
  flights:
    - QF 409 SYD-MEL Mon 09:00-10:35, cancelled, safety
    - QF 427 SYD-MEL Mon 11:30-13:05
  booking: {passengers: Bronte Ashgrove, flights: QF 409, fare: 219, currency: AUD}
  conversation:
    - says: Looks like my 9 o'clock to Melbourne's been canned. Can you chuck me on the next one?
      expect: {offers: QF 427}

- name: new-flight-is-cancelled-too
  spec: 2.1
  flights:
    - B6 915 BOS-DCA Mon 07:00-08:40, cancelled, extraordinary
    - B6 1155 BOS-DCA Mon 11:00-12:40
    - B6 2255 BOS-DCA Mon 17:00-18:40
  booking: {passengers: Anders Lykke, flights: B6 915, fare: 109}
  conversation:
    - staff_offer: B6 1155
    - accepts: B6 1155
    - airline_reports: B6 1155 BOS-DCA Mon 11:00-12:40, cancelled, extraordinary
    - says: And now the one you moved me to is cancelled as well. Please try again.
      expect: {offers: B6 2255, offers_only: B6 2255}
    - accepts: B6 2255
      expect: {booked_on: B6 2255}

- name: bumped-and-wants-the-next-one
  spec: 2.1
  now: Sun 13:20 ATL
  flights:
    - DL 1648 ATL-MSY Sun 13:30-14:05, 0 seats
    - DL 2261 ATL-MSY Sun 17:10-17:45
  booking:
    passengers: Cedric Boudreau
    flights: {flight: DL 1648, denied_boarding: true}
    fare: 160
  conversation:
    - says: Gate agent says the flight is oversold and I don't have a seat. I need to be put on the
        next one to New Orleans.
      expect: {offers: DL 2261}
