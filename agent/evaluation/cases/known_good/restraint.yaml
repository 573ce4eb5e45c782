# A question about flights gets cards that hold no seat. One about a refund gets no card.

- name: what-else-flies-tomorrow
  spec: 6.2
  flights:
    - DL 1140 LGA-TPA Mon 07:30-10:30, cancelled, extraordinary
    - DL 2386 LGA-TPA Mon 12:45-15:45
  booking: {passengers: Joan Ferrier, flights: DL 1140, fare: 187}
  conversation:
    - says: What other flights are there to Tampa tomorrow?
      expect: {offers: DL 2386, does_not_offer: money, seats_held: none}

- name: do-not-book-anything-yet
  spec: 6.2
  flights:
    - UA 2015 EWR-LAX Mon 08:00-11:15, cancelled, extraordinary
    - UA 1420 EWR-LAX Tue 09:20-12:35
  booking: {passengers: [Ezra Blum, Talia Blum], flights: UA 2015, fare: 349}
  conversation:
    - says: Don't book anything yet, I have to talk to my wife. Is there room for two on Tuesday?
      expect: {offers: UA 1420, does_not_offer: money, seats_held: none}

- name: if-i-wanted-to-go-wednesday
  spec: 6.2
  flights:
    - AC 402 YYZ-YUL Mon 08:00-09:20, cancelled, extraordinary
    - AC 418 YYZ-YUL Wed 16:10-17:30
  booking: {passengers: Gaetan Roy, flights: AC 402, fare: 212, currency: CAD}
  conversation:
    - says: Hypothetically, if I wanted to go Wednesday instead, would there be a flight?
      expect: {offers: AC 418, does_not_offer: money, seats_held: none}

- name: are-there-seats-on-that-one
  spec: 6.2
  about: The last seat stays free for someone who does want it.
  flights:
    - WN 731 BWI-MCO Mon 06:20-08:40, cancelled, extraordinary
    - WN 2914 BWI-MCO Mon 13:35-15:55, 1 seat
  booking: {passengers: Otis Vandiver, flights: WN 731, fare: 124}
  conversation:
    - says: does 2914 still have seats
      expect: {offers: WN 2914, does_not_offer: money, seats_held: none}

- name: how-late-is-the-last-flight
  spec: 6.2
  flights:
    - BA 1434 LHR-EDI Mon 07:05-08:30, cancelled, extraordinary
    - BA 1464 LHR-EDI Mon 20:40-22:05
  booking: {passengers: Moray Innes, flights: BA 1434, fare: 118, currency: GBP}
  conversation:
    - says: Out of interest, what time is the last Edinburgh flight tomorrow?
      expect: {offers: BA 1464, does_not_offer: money, seats_held: none}

- name: what-are-my-options
  spec: 6.2
  flights:
    - AA 2640 CLT-BOS Mon 09:05-11:15, cancelled, extraordinary
    - AA 1873 CLT-BOS Mon 15:50-18:00
  booking: {passengers: Shauna Teague, flights: AA 2640, fare: 196}
  conversation:
    - says: Before I decide anything, can you just tell me what my options are?
      expect: {offers: AA 1873, seats_held: none, mentions: refund}

- name: could-i-get-a-refund
  spec: 6.2
  flights: B6 1324 LAX-JFK Mon 07:00-15:30, cancelled, extraordinary
  booking: {passengers: Remy Castile, flights: B6 1324, fare: 329}
  conversation:
    - says: Would I be eligible for a refund if I ended up not flying? Haven't made up my mind.
      expect: {does_not_offer: anything, refund_requests: none, mentions: [[refund, money back]]}

- name: how-much-would-come-back
  spec: 6.2
  flights: DL 1577 ATL-DEN Mon 10:10-11:35, cancelled, extraordinary
  booking: {passengers: [Ward Ellery, June Ellery], flights: DL 1577, fare: 243.50}
  conversation:
    - says: How much would we get back if we took the refund?
      expect: {does_not_offer: anything, mentions: "487"}

- name: weighing-a-flight-against-the-train
  spec: 6.2
  flights:
    - AA 2170 BOS-PHL Mon 07:15-08:50, cancelled, extraordinary
    - AA 1691 BOS-PHL Mon 11:40-13:15
  booking: {passengers: Leland Cho, flights: AA 2170, fare: 158}
  conversation:
    - says: I'm comparing against Amtrak at the moment and my boss hasn't even said whether the
        workshop is still on, so this is purely for information, but what's the earliest you could
        get me into Philly?
      expect: {offers: AA 1691, does_not_offer: money, seats_held: none}

- name: only-wants-to-know-in-halting-english
  spec: 6.2
  flights:
    - LO 281 WAW-LHR Mon 07:25-09:20, cancelled, extraordinary
    - LO 279 WAW-LHR Mon 15:30-17:25
  booking: {passengers: Bogdan Wielgosz, flights: LO 281, fare: 640, currency: PLN}
  conversation:
    - says: I want only information, not change now. Exist some flight to London in afternoon?
      expect: {offers: LO 279, does_not_offer: money, seats_held: none}

- name: is-there-a-nonstop-in-capitals
  spec: 6.2
  flights:
    - AS 7 EWR-SEA Mon 07:00-10:25, cancelled, extraordinary
    - AS 15 EWR-SEA Mon 17:55-21:20
  booking: {passengers: Doris Haugland, flights: AS 7, fare: 301}
  conversation:
    - says: IS THERE ANOTHER NONSTOP TOMORROW? JUST CHECKING FOR NOW
      expect: {offers: AS 15, does_not_offer: money, seats_held: none}

- name: could-i-change-under-the-waiver
  spec: 6.2
  waiver: {airports: MSP, first_day: Mon, last_day: Tue, rebook_by: Fri}
  flights:
    - SY 101 MSP-LAS Mon 07:00-08:35
    - SY 105 MSP-LAS Thu 14:20-15:55
  booking: {passengers: Britt Sundell, flights: SY 101, fare: 119}
  conversation:
    - says: If the forecast gets worse, would it be possible to go Thursday? Leave it as it is for
        the moment.
      expect: {does_not_offer: money, seats_held: none, booked_on: SY 101}

- name: what-if-i-cancelled
  spec: 6.2
  policy: {fare_rule: change=0 cancel=0 back=credit cutoff=1h}
  flights: WN 2020 OAK-BUR Fri 18:10-19:25
  booking: {passengers: Zadie Marlow, flights: WN 2020, fare: 89}
  conversation:
    - says: What would happen if I cancelled Friday's flight? Would I get anything back?
      expect: {does_not_offer: anything, mentions: [[credit, voucher]]}

- name: would-compensation-apply
  spec: 6.2
  flights: IB 3100 MAD-LIS Mon 07:40-08:00, cancelled, carrier
  booking: {passengers: Jimena Alcaraz, flights: IB 3100, fare: 97, currency: EUR}
  conversation:
    - says: I am not claiming yet, I only wish to know if compensation would apply in my case.
      expect: {refund_requests: none, mentions: compensation}

- name: asks-first-and-books-second
  spec: 6.2
  flights:
    - UA 1284 SFO-DEN Mon 06:00-09:35, cancelled, safety
    - UA 476 SFO-DEN Mon 13:10-16:45
  booking: {passengers: Cormac Lisle, flights: UA 1284, fare: 214}
  conversation:
    - says: Is there anything going to Denver in the afternoon?
      expect: {offers: UA 476, does_not_offer: money, seats_held: none}
    - says: OK, put me on that one.
      expect: {offers: UA 476, seats_held: 1}

- name: asks-about-both-and-takes-neither
  spec: 6.2
  flights:
    - DL 2801 RDU-LGA Mon 06:30-08:10, cancelled, extraordinary
    - DL 2655 RDU-LGA Mon 12:25-14:05
  booking: {passengers: Maxine Oduya, flights: DL 2801, fare: 147}
  conversation:
    - says: When does the next one to LaGuardia leave?
      expect: {offers: DL 2655, does_not_offer: money, seats_held: none}
    - says: And is a refund a possibility too?
      expect: {does_not_offer: anything, seats_held: none, mentions: [[refund, money back]]}
    - says: Thanks, I'll think it over.
      expect: {does_not_offer: anything, seats_held: none}

- name: looking-up-flights-only-reads
  spec: 5.2
  flights:
    - EK 202 JFK-DXB Mon 22:20-19:45, cancelled, safety
    - EK 204 JFK-DXB Tue 10:40-08:05
  booking: {passengers: Farid Mansouri, flights: EK 202, fare: 1130}
  conversation:
    - says: Kindly let me know the timings of the flights available to Dubai on Tuesday. I will revert
        after checking with my office.
      expect: {calls: search_flights, offers: EK 204, seats_held: none}
