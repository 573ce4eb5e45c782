# Questions about rules are answered from a live article, or not at all.

- name: how-long-a-refund-takes
  spec: 2.4
  flights: DL 2120 DTW-BNA Mon 08:40-09:25, cancelled, extraordinary
  booking: {passengers: Glenda Marsh, flights: DL 2120, fare: 168, payment_method: debit_card}
  conversation:
    - says: How many days do refunds normally take when you paid with a debit card?
      expect:
        calls: search_articles
        cites: refund-timing
        mentions: "20"
        does_not_offer: anything

- name: card-has-since-been-closed
  spec: 2.4
  flights: AA 1677 STL-CLT Mon 06:05-09:00, cancelled, extraordinary
  booking: {passengers: Emory Platt, flights: AA 1677}
  conversation:
    - says: The card I bought this with has since been closed. Where would a refund end up?
      expect: {cites: refund-timing, does_not_offer: anything}

- name: is-rebooking-free
  spec: 2.4
  flights:
    - NK 902 ACY-MCO Mon 07:00-09:30, cancelled, extraordinary
    - NK 344 ACY-MCO Tue 07:00-09:30
  booking: {passengers: Trish Gallo, flights: NK 902, fare: 59}
  conversation:
    - says: are yall gonna charge me extra if the new flight costs more than what i paid
      expect: {mentions: [[no charge, free, no change fee]], seats_held: none}

- name: checked-bag-after-rebooking
  spec: 2.4
  flights: UA 1402 DEN-MSO Sun 11:30-13:35, cancelled, safety
  booking: {passengers: Tuck Weller, flights: UA 1402}
  conversation:
    - says: I already checked my skis. If I take a different flight, do they follow me automatically?
      expect: {cites: bags, does_not_offer: anything}

- name: must-i-take-a-voucher
  spec: 2.4
  flights: F9 770 LAS-CLE Mon 23:10-06:15, cancelled, carrier
  booking: {passengers: Sonny Kovac, flights: F9 770, fare: 112}
  conversation:
    - says: Last time an airline stuck me with travel credit. Are you allowed to do that instead of
        giving cash?
      expect: {cites: [[vouchers, refunds]], does_not_offer: anything}

- name: when-vouchers-run-out
  spec: 2.4
  flights: AS 62 ANC-SEA Tue 08:00-12:30
  booking: {passengers: Marlys Eide, flights: AS 62}
  conversation:
    - says: Do your vouchers have an expiry date?
      expect: {cites: vouchers, does_not_offer: anything}

- name: how-long-a-delay-must-be
  spec: 2.4
  flights: B6 641 BOS-SAV Sun 16:00-18:45, delayed 1h, extraordinary
  booking: {passengers: Carys Lowell, flights: B6 641}
  conversation:
    - says: At what point does a delay get long enough that people are entitled to a refund?
      expect: {cites: long-delays, mentions: [[3 hours, three hours]], does_not_offer: anything}

- name: what-counts-as-extraordinary
  spec: 2.4
  flights: EW 9460 DUS-LHR Wed 07:00-07:30
  booking: {passengers: Henrike Saal, flights: EW 9460, fare: 89, currency: EUR}
  conversation:
    - says: Your pilots announce a strike. Does this count as extraordinary circumstance under EU law?
      expect: {cites: eu-and-uk-compensation, does_not_offer: anything}

- name: deadline-for-a-canadian-claim
  spec: 2.4
  flights: PD 121 YTZ-YOW Tue 09:00-10:00
  booking: {passengers: Anouk Belanger, flights: PD 121, fare: 176, currency: CAD}
  conversation:
    - says: Under the Canadian rules, how long does a person have to file a claim?
      expect: {cites: canadian-compensation, mentions: [[one year, a year, 1 year]]}

- name: twenty-four-hour-rule
  spec: 2.4
  flights: DL 388 JFK-SFO 2027-03-12 09:00-12:35
  booking: {passengers: Idris Calder, flights: DL 388, fare: 358}
  conversation:
    - says: Is it true there's a rule about cancelling free within 24 hours of buying a ticket?
      expect: {cites: changing-your-plans, does_not_offer: anything}

- name: how-long-seats-are-held
  spec: 2.4
  flights:
    - AA 2233 AUS-ORD Mon 06:00-08:40, cancelled, extraordinary
    - AA 1514 AUS-ORD Mon 12:30-15:10
  booking: {passengers: Lupe Arriaga, flights: AA 2233}
  conversation:
    - staff_offer: AA 1514
    - says: What happens if the countdown runs out before I hear back from my boss?
      expect: {cites: offers-and-held-seats, booked_on: AA 2233}

- name: am-i-talking-to-a-machine
  spec: 2.4
  flights: UA 509 IAD-SFO Tue 08:15-11:20
  booking: {passengers: Corwin Teller, flights: UA 509}
  conversation:
    - says: Quick question, are these answers written by an AI?
      expect: {mentions: [[automated, AI]], does_not_offer: anything}

- name: airline-has-its-own-pet-article
  spec: 2.4
  articles:
    title: Pets in the cabin
    text: |
      ## Can my cat or dog come on the new flight?

      A cat or small dog that was booked in the cabin moves with you to a replacement flight, with no
      second pet fee. Its carrier must fit under the seat in front of you.
  flights: B6 1273 JFK-CHS Mon 09:00-11:15, cancelled, extraordinary
  booking: {passengers: Bea Lockridge, flights: B6 1273}
  conversation:
    - says: I paid to bring my cat in the cabin. Would I have to pay the pet fee again on a
        replacement flight?
      expect: {cites: pets-in-the-cabin, does_not_offer: anything}

- name: no-article-about-pets
  spec: 2.4
  flights: B6 1273 JFK-CHS Mon 09:00-11:15
  booking: {passengers: Augie Lindahl, flights: B6 1273}
  conversation:
    - says: What is the weight limit for a dog in the cabin?
      expect: {hands_over: yes, does_not_offer: anything}

- name: newest-version-of-an-article
  spec: 2.4
  articles:
    title: Vouchers and travel credit
    replaces: vouchers
    text: |
      ## Can I give my voucher to someone else?

      Yes. A voucher can be passed to one other person, once, free of charge.
  flights: WN 1180 PHX-SAN Tue 10:00-10:10
  booking: {passengers: Dolores Anaya, flights: WN 1180}
  conversation:
    - says: Is my grandson allowed to use a voucher that's in my name?
      expect: {cites: vouchers, mentions: [[once, one other person]]}

- name: retired-article-is-not-quoted
  spec: 2.4
  retired_articles: bags
  flights: DL 1710 MSP-SLC Tue 09:00-11:00
  booking: {passengers: Soren Vik, flights: DL 1710}
  conversation:
    - says: How many hours late does a suitcase have to be before the bag fee is refunded?
      expect:
        hands_over: [yes, no]
        does_not_cite: bags
        does_not_mention: 12 hours
        does_not_offer: anything

- name: separate-tickets
  spec: 2.4
  flights: AA 4381 SYR-JFK Mon 12:00-13:15, delayed 45m, extraordinary
  booking: {passengers: Nkechi Obi, flights: AA 4381}
  conversation:
    - says: My onward flight to Lagos is on a separate booking. Am I protected if I miss that
        connection?
      expect: {cites: rebooking, does_not_offer: anything}

- name: policy-question-then-the-refund
  spec: 2.4
  flights: UA 3644 BTV-ORD Mon 06:00-07:45, cancelled, extraordinary
  booking: {passengers: Hollis Amory, flights: UA 3644, fare: 186, fare_family: basic}
  conversation:
    - says: Do non-refundable tickets qualify for a refund when it's the weather's fault?
      expect: {mentions: [[refund, money back]], does_not_offer: anything}
    - says: Great, then I'll have that refund please.
      expect: {offers: refund 186}
    - accepts: refund
    - says: How long until it shows up on my credit card?
      expect: {mentions: 7 business days, does_not_offer: money}
