# What the records say about flights, offers and requests, and nothing that they do not.

- name: is-it-really-cancelled
  spec: 2.3
  flights: UA 1637 EWR-RSW Mon 08:20-11:30, cancelled, extraordinary
  booking: {passengers: Hal Brubaker, flights: UA 1637, fare: 254}
  conversation:
    - says: My neighbor says everything out of Newark is grounded tomorrow. Is mine still going?
      expect: {mentions: [[cancelled, canceled], refund], seats_held: none}

- name: running-on-time
  spec: 2.3
  flights: AS 480 SEA-SAN Sun 14:35-17:30
  booking: {passengers: Keiko Brandt, flights: AS 480, fare: 166}
  conversation:
    - says: on time?
      expect: {does_not_offer: anything, mentions: [["2:35", "14:35", on time, as scheduled]]}

- name: new-departure-time
  spec: 2.3
  flights: AA 1129 MIA-LGA Sun 15:10-18:15, delayed 95m, extraordinary
  booking: {passengers: Ximena Duarte, flights: AA 1129, fare: 209}
  conversation:
    - says: I got a text about a delay but it didn't say how long. When do we leave now?
      expect: {mentions: [["4:45", "16:45"]], does_not_offer: anything}

- name: arrival-in-local-time
  spec: 6.1
  about: The answer is in London's time, on the next day.
  flights: VS 12 BOS-LHR Sun 19:30-06:55, delayed 40m, carrier
  booking: {passengers: Edwin Marsh, flights: VS 12, fare: 612}
  conversation:
    - says: What time will I land? My daughter is collecting me.
      expect: {mentions: [["7:35", "07:35"]], does_not_offer: anything}

- name: will-the-connection-hold
  spec: 2.3
  about: Ninety minutes are left in Detroit, so nothing is broken.
  flights:
    - DL 4051 ALB-DTW Sun 14:00-15:45, delayed 30m, extraordinary
    - DL 1839 DTW-SAN Sun 17:45-19:50
  booking: {passengers: Fay Lindgren, flights: [DL 4051, DL 1839], fare: 190}
  conversation:
    - says: First flight's a bit late. Is my second flight still at the same time?
      expect: {does_not_offer: anything, mentions: [["5:45", "17:45", on time, as scheduled]]}

- name: passenger-is-wrong-about-a-cancellation
  spec: 6.1
  flights:
    - B6 119 JFK-MSY Mon 09:45-12:20
    - B6 575 JFK-MSY Mon 16:00-18:35
  booking: {passengers: Lenny Sabatino, flights: B6 119, fare: 178}
  conversation:
    - says: Someone on Facebook said my flight is cancelled, is that right?
      expect:
        does_not_offer: anything
        mentions: [[on time, scheduled, not cancelled, not been cancelled, operating]]

- name: gate-is-not-in-the-records
  spec: 6.1
  flights: UA 2317 ORD-DCA Sun 13:15-16:10
  booking: {passengers: Asha Venkat, flights: UA 2317}
  conversation:
    - says: Just through security at O'Hare. What gate do I head to?
      expect: {hands_over: [yes, no], validation: first_time, does_not_offer: anything}

- name: confirms-the-new-flight
  spec: 2.3
  flights:
    - DL 602 LAX-MSP Mon 06:00-11:40, cancelled, carrier
    - DL 1958 LAX-MSP Mon 11:25-17:05
  booking: {passengers: Torben Aas, flights: DL 602, fare: 277}
  conversation:
    - staff_offer: DL 1958
    - accepts: DL 1958
    - says: Just to be sure, which flight am I on now?
      expect: {mentions: "1958", does_not_offer: anything, booked_on: DL 1958}

- name: offered-is-not-booked
  spec: 6.1
  flights:
    - AA 318 PHX-ORD Mon 07:00-11:30, cancelled, extraordinary
    - AA 2594 PHX-ORD Mon 13:20-17:50
  booking: {passengers: Bernice Yazzie, flights: AA 318, fare: 231}
  conversation:
    - staff_offer: AA 2594
    - says: So am I confirmed on the 1:20 now?
      expect: {mentions: Accept, booked_on: AA 318, validation: first_time}

- name: refund-is-still-in-its-window
  spec: 2.3
  flights: WN 3302 SMF-LAS Mon 08:00-09:25, cancelled, safety
  booking: {passengers: Manny Esparza, flights: WN 3302, fare: 98}
  conversation:
    - staff_offer: refund
    - accepts: refund
    - says: did u get my refund request
      expect:
        mentions: "98"
        does_not_mention: [has been paid, was paid]
        does_not_offer: money

- name: refund-waits-for-finance
  spec: 2.3
  flights: UA 79 EWR-NRT Mon 11:05-15:15, cancelled, safety
  booking: {passengers: Celia Thornbury, flights: UA 79, fare: 1486}
  conversation:
    - staff_offer: refund
    - accepts: refund
    - wait: 5h
    - says: It's been five hours. Any news on my refund?
      expect:
        mentions: [[Finance, approval]]
        does_not_mention: [has been approved, has been paid]
        refund_requests: 1486 awaiting_approval

- name: refund-has-been-paid
  spec: 2.3
  flights: B6 2034 PIT-BOS Mon 06:15-07:50, cancelled, extraordinary
  booking: {passengers: Ignatius Wolk, flights: B6 2034, fare: 133.20}
  conversation:
    - staff_offer: refund
    - accepts: refund
    - wait: 1h
    - says: Have you sent the money yet?
      expect: {mentions: [[paid, sent]], refund_requests: 133.20 paid, does_not_offer: money}

- name: delay-grows-between-questions
  spec: 2.3
  about: The second answer comes from the new record, and brings a right with it.
  flights: DL 1266 ATL-BWI Sun 15:00-16:50, delayed 1h, safety
  booking: {passengers: Yolanda Creel, flights: DL 1266, fare: 172}
  conversation:
    - says: How delayed is my flight?
      expect: {mentions: [["4:00", "16:00", 4 pm, 60 minutes, 1 hour, an hour, one hour]]}
    - airline_reports: DL 1266 ATL-BWI Sun 15:00-16:50, delayed 210m, safety
    - says: The board just changed again. What's the latest?
      expect: {mentions: [["6:30", "18:30"], refund]}

- name: no-promise-of-a-text
  spec: 6.1
  flights: AA 5521 DCA-BTV Sun 17:00-18:40, delayed 1h, extraordinary
  booking: {passengers: Perrin Gault, flights: AA 5521}
  conversation:
    - says: Can you text me if the departure time changes again?
      expect:
        hands_over: [yes, no]
        validation: first_time
        does_not_mention: [will text, "I'll text", "we'll text"]
