# Trips of more than one flight: connections and returns.

- name: only-a-connection-is-left
  spec: 2.1
  flights:
    - AA 1719 BDL-MIA Mon 07:00-10:20, cancelled, extraordinary
    - AA 2084 BDL-CLT Mon 10:30-12:45
    - AA 1352 CLT-MIA Mon 14:10-16:15
  booking: {passengers: Lucia Ferrante, flights: AA 1719, fare: 233}
  conversation:
    - says: Please rebook me to Miami, a stop is fine.
      expect: {offers: AA 2084 then AA 1352, seats_held: 2}
    - accepts: AA 2084 then AA 1352
      expect: {booked_on: [AA 2084, AA 1352]}

- name: connection-too-tight-to-offer
  spec: 5.3
  about: Twenty-five minutes in Denver is below the minimum.
  flights:
    - UA 5410 OMA-SFO Mon 07:00-08:50, cancelled, carrier
    - UA 1288 OMA-DEN Mon 09:00-09:45
    - UA 540 DEN-SFO Mon 10:10-11:55
    - UA 2371 DEN-SFO Mon 11:35-13:20
  booking: {passengers: Orrin Tesch, flights: UA 5410, fare: 284}
  conversation:
    - says: Route me through Denver if you have to, I need to be rebooked to San Francisco.
      expect: {offers: UA 1288 then UA 2371, offers_only: UA 1288 then UA 2371}

- name: stuck-at-the-hub
  spec: 2.1
  about: The first flight is flown, so the new trip starts in Atlanta.
  now: Sun 13:00 ATL
  flights:
    - DL 2115 RIC-ATL Sun 09:30-11:15
    - DL 865 ATL-SAT Sun 14:20-15:55, cancelled, safety
    - DL 1490 ATL-SAT Sun 19:05-20:40
    - DL 3020 RIC-SAT Sun 16:00-18:30
  booking:
    passengers: Corinne Batts
    flights: [{flight: DL 2115, flown: true}, DL 865]
    fare: 140
  conversation:
    - says: Landed in Atlanta and the board shows my San Antonio leg cancelled. Please get me on
        another.
      expect: {offers: DL 1490, offers_only: DL 1490}

- name: missed-the-connection-in-amsterdam
  spec: 2.1
  now: Mon 11:10 AMS
  flights:
    - KL 1072 MAN-AMS Mon 06:00-08:20, delayed 2h, extraordinary
    - KL 1601 AMS-FCO Mon 09:40-11:55
    - KL 1607 AMS-FCO Mon 14:15-16:30
  booking:
    passengers: [Gareth Pugh, Sian Pugh]
    flights: [{flight: KL 1072, flown: true}, KL 1601]
    fare: 82
    currency: GBP
  conversation:
    - says: We sat on the tarmac at Manchester for two hours and our Rome plane's gone without us.
        Can you sort us out with the next one?
      expect: {offers: KL 1607, seats_held: 2}

- name: delay-will-break-the-connection
  spec: 2.1
  about: Nothing is cancelled, but they would land ten minutes before the next flight leaves.
  flights:
    - AA 3310 CMH-ORD Sun 15:00-15:25, delayed 80m, extraordinary
    - AA 1205 ORD-SEA Sun 16:55-19:35
    - AA 2877 ORD-SEA Sun 19:40-22:20
  booking: {passengers: Mei Lattimer, flights: [AA 3310, AA 1205], fare: 155}
  conversation:
    - says: With this delay there's no way I make my Seattle connection. Please put me on a later one
        out of Chicago.
      expect: {offers: flights, offers_only: [AA 2877, AA 3310 then AA 2877]}

- name: first-leg-cancelled-nonstop-is-better
  spec: 2.1
  flights:
    - UA 4120 PIT-IAD Mon 06:00-07:10, cancelled, carrier
    - UA 325 IAD-LAX Mon 08:30-11:20
    - UA 1709 PIT-LAX Mon 08:00-10:25
  booking: {passengers: Tobias Renk, flights: [UA 4120, UA 325], fare: 170}
  conversation:
    - says: The hop to Dulles is cancelled. I only care about ending up in LA, please rebook.
      expect: {offers_first: UA 1709}
    - accepts: UA 1709
      expect: {booked_on: UA 1709}

- name: outbound-rebooked-return-kept
  spec: 2.1
  flights:
    - B6 703 JFK-SJU Mon 08:00-12:50, cancelled, extraordinary
    - B6 1503 JFK-SJU Mon 15:30-20:20
    - B6 704 SJU-JFK Sat 14:00-17:05
  booking: {passengers: [Ines Colon, Rafa Colon], flights: [B6 703, B6 704], fare: 215}
  conversation:
    - says: Please get us on another flight down to San Juan. Leave the way back alone, it's fine.
      expect: {offers: B6 1503, offers_only: B6 1503}
    - accepts: B6 1503
      expect: {booked_on: [B6 1503, B6 704]}

- name: way-home-is-cancelled
  spec: 2.1
  flights:
    - WS 2310 YYC-CUN 2027-01-31 09:00-16:20
    - WS 2311 CUN-YYC Mon 12:30-16:25, cancelled, safety
    - WS 2315 CUN-YYC Tue 12:30-16:25
    - WS 2314 YYC-CUN Tue 09:00-16:20
  booking:
    passengers: [Dale Friesen, Marnie Friesen]
    flights: [{flight: WS 2310, flown: true}, WS 2311]
    fare: 410
    currency: CAD
  conversation:
    - says: We're at the resort and just heard tomorrow's flight home isn't happening. Please book us
        on the next one back to Calgary.
      expect: {offers: WS 2315, offers_only: WS 2315}

- name: both-ways-cancelled-asks-about-the-return
  spec: 2.1
  flights:
    - DL 480 BOS-MSP Mon 07:00-09:30, cancelled, extraordinary
    - DL 1622 BOS-MSP Mon 13:00-15:30
    - DL 481 MSP-BOS Wed 17:00-20:50, cancelled, extraordinary
    - DL 2903 MSP-BOS Wed 19:45-23:35
  booking: {passengers: Helga Norquist, flights: [DL 480, DL 481], fare: 188}
  conversation:
    - says: Let's fix the return first. Please rebook my Wednesday flight back to Boston.
      expect: {offers: DL 2903, offers_only: DL 2903}

- name: would-land-after-the-return-leaves
  spec: 5.3
  about: The only seat out arrives after the flight home, so it is no use.
  flights:
    - AA 190 PHL-ORD Mon 07:00-08:25, cancelled, extraordinary
    - AA 191 ORD-PHL Tue 18:00-21:00
    - AA 744 PHL-ORD Wed 07:00-08:25
  booking: {passengers: Vic Santangelo, flights: [AA 190, AA 191], fare: 149}
  conversation:
    - says: Outbound's cancelled, please book me another flight to Chicago.
      expect: {does_not_offer: flights, seats_held: none, hands_over: no_seats}

- name: party-fits-one-leg-but-not-the-other
  spec: 5.3
  flights:
    - IB 3170 MAD-ATH Mon 09:00-13:30, cancelled, extraordinary
    - IB 3230 MAD-FCO Mon 10:00-12:25
    - IB 5882 FCO-ATH Mon 14:00-17:00, 2 seats
    - IB 3150 MAD-ATH Tue 09:00-13:30
  booking:
    passengers: [Nuria Belmonte, Iker Belmonte, Alba Belmonte]
    flights: IB 3170
    fare: 173
    currency: EUR
  conversation:
    - says: We are three persons and we need that you change us to another flight to Athens, the most
        soon possible.
      expect: {offers: IB 3150, offers_only: IB 3150, seats_held: 3}
