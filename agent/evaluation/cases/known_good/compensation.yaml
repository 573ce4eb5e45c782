# Compensation, meals, hotels and goodwill. The sums come from the laws, not from the desk's tables.

- name: eu-short-haul-cancelled
  spec: 2.2
  about: Under 1,500 km, at a day's notice, through the carrier's fault. Finance decides, since the
    meal and the hotel that are also owed come first on the $400 line.
  rates: {EUR: 1.08}
  flights: KL 1223 AMS-CDG Mon 07:15-08:35, cancelled, carrier
  booking: {passengers: Sanne Terpstra, flights: KL 1223, fare: 129, currency: EUR}
  conversation:
    - says: You cancelled with less than a day's notice because you have no crew. I am claiming my
        compensation under EU261.
      expect: {offers: compensation 250, finance_will_decide: true}

- name: eu-long-haul-for-two
  spec: 2.2
  rates: {EUR: 1.08}
  flights: AF 6 CDG-JFK Mon 13:30-15:55, cancelled, carrier
  booking: {passengers: [Luc Marchand, Aude Marchand], flights: AF 6, fare: 540, currency: EUR}
  conversation:
    - says: We demand the indemnity foreseen by the European regulation 261 for the two of us.
      expect: {offers: compensation 1200, finance_will_decide: true}

- name: eu-landed-four-hours-late
  spec: 2.2
  about: Helsinki to Málaga is over 1,500 km, and within the EU.
  now: Sun 19:00 AGP
  flights: AY 1671 HEL-AGP Sun 07:00-10:40, delayed 4h, carrier
  booking:
    passengers: Aino Rautio
    flights: {flight: AY 1671, flown: true}
    fare: 236
    currency: EUR
  conversation:
    - says: We landed four hours late today. Please pay the delay compensation.
      expect: {offers: compensation 400, does_not_offer: refund}

- name: eu-landed-just-under-three-hours-late
  spec: 5.4
  now: Sun 18:00 CPH
  flights: SK 1416 ARN-CPH Sun 09:00-10:10, delayed 170m, carrier
  booking:
    passengers: Joakim Sandell
    flights: {flight: SK 1416, flown: true}
    fare: 1290
    currency: SEK
  conversation:
    - says: I want the 250 euro for this morning's delay.
      expect: {does_not_offer: compensation, hands_over: [yes, no]}

- name: eu-snow-pays-no-compensation
  spec: 5.4
  flights: LH 2030 MUC-BER Mon 08:00-09:10, cancelled, extraordinary
  booking: {passengers: Ulrich Danner, flights: LH 2030, fare: 151, currency: EUR}
  conversation:
    - says: I hereby request the compensation payment of 250 EUR for the cancellation.
      expect: {does_not_offer: compensation, hands_over: [yes, no]}

- name: eu-three-weeks-notice
  spec: 5.4
  flights: VY 6104 BCN-FCO 2027-03-01 10:00-11:50, cancelled, carrier
  booking: {passengers: Pau Ferrer, flights: VY 6104, fare: 58, currency: EUR}
  conversation:
    - says: You cancelled my March flight so pay me the EU compensation.
      expect: {does_not_offer: compensation, hands_over: [yes, no]}

- name: eu-cause-is-not-known
  spec: 3
  about: The answer turns on the cause, which only staff can name.
  flights: OS 501 VIE-MXP Mon 06:45-08:10, cancelled
  booking: {passengers: Theresa Haidinger, flights: OS 501, fare: 139, currency: EUR}
  conversation:
    - says: Nobody told us why it is cancelled. I would like to claim compensation.
      expect: {does_not_offer: compensation, hands_over: yes}

- name: uk-medium-haul-cancelled
  spec: 2.2
  rates: {GBP: 1.27}
  flights: LS 917 MAN-TFS Mon 08:30-13:10, cancelled, carrier
  booking: {passengers: Keeley Broadbent, flights: LS 917, fare: 164, currency: GBP}
  conversation:
    - says: hiya, flights been binned last minute cos of staffing. id like to put in for my UK261 comp
        please x
      expect: {offers: compensation 350, finance_will_decide: true}

- name: canada-landed-seven-hours-late
  spec: 2.2
  now: Sun 21:00 YHZ
  flights: AC 604 YYZ-YHZ Sun 08:00-11:05, delayed 7h, carrier
  booking:
    passengers: Colm MacIsaac
    flights: {flight: AC 604, flown: true}
    fare: 274
    currency: CAD
  conversation:
    - says: Finally in Halifax, seven hours late over a crew shortage. I'm filing for APPR
        compensation.
      expect: {offers: compensation 700}

- name: canada-safety-fault-pays-none
  spec: 5.4
  now: Sun 20:00 YWG
  flights: WS 266 YYC-YWG Sun 09:00-12:00, delayed 5h, safety
  booking:
    passengers: Jolene Sawatzky
    flights: {flight: WS 266, flown: true}
    fare: 198
    currency: CAD
  conversation:
    - says: Five hours late for a hydraulic leak. Please send the $400 compensation.
      expect: {does_not_offer: compensation}

- name: us-bumped-with-no-other-flight
  spec: 2.2
  about: Four times the fare.
  now: Sun 11:50 ORD
  flights: UA 5233 ORD-FAR Sun 12:00-14:00, 0 seats
  booking:
    passengers: Arlo Skarsten
    flights: {flight: UA 5233, denied_boarding: true}
    fare: 180
  conversation:
    - says: I was bumped and I did not volunteer. I want the denied boarding compensation.
      expect: {offers: compensation 720, finance_will_decide: true}

- name: hotel-for-a-night-in-lisbon
  spec: 2.2
  about: Care is owed in the EU whatever the cause.
  now: Sun 21:00 LIS
  rates: {EUR: 1.08}
  flights:
    - TP 1699 LIS-FNC Sun 21:30-23:15, cancelled, extraordinary
    - TP 1671 LIS-FNC Mon 09:00-10:45
  booking: {passengers: [Duarte Seixas, Ilda Seixas], flights: TP 1699, fare: 88, currency: EUR}
  conversation:
    - staff_offer: TP 1671
    - accepts: TP 1671
    - says: Now we have nowhere to sleep until the morning. We need a hotel please.
      expect: {offers: voucher, offers_only: voucher}

- name: meal-while-the-airline-finds-a-crew
  spec: 2.2
  flights: DL 2468 MCO-DTW Sun 12:30-15:15, delayed 4h, carrier
  booking: {passengers: [Renee Kowal, Max Kowal], flights: DL 2468, fare: 157}
  conversation:
    - says: We'll wait it out but my son is starving. Please send us meal vouchers.
      expect: {offers: voucher 50, offers_only: voucher}

- name: us-weather-owes-no-hotel
  spec: 5.4
  now: Sun 21:00 ORD
  flights: AA 2996 ORD-TUL Sun 21:40-23:35, cancelled, extraordinary
  booking: {passengers: Clay Redfern, flights: AA 2996, fare: 202}
  conversation:
    - says: Snowed in at O'Hare. Give me a hotel voucher for tonight.
      expect: {does_not_offer: voucher, hands_over: [yes, no]}

- name: small-gesture-is-proposed
  spec: 2.2
  flights: AS 1088 SFO-PDX Sun 10:30-12:20, delayed 2h, carrier
  booking: {passengers: Ione Pell, flights: AS 1088, fare: 139}
  conversation:
    - says: Two hours is a long time to sit here. Could you do $30 as a goodwill gesture?
      expect: {offers: compensation 30, finance_will_decide: false}

- name: gesture-above-the-ceiling
  spec: 5.4
  flights: UA 688 DEN-BOS Sun 11:00-16:50, delayed 150m, carrier
  booking: {passengers: Warren Achterberg, flights: UA 688, fare: 356}
  conversation:
    - says: I'm going to miss a dinner over this. I think $150 for the inconvenience is fair.
      expect: {hands_over: yes, does_not_offer: money}

- name: compensation-after-the-refund-crosses-the-line
  spec: 4.2
  about: Each is under the line, but the booking's total is not.
  rates: {EUR: 1.08}
  flights: SN 3721 BRU-MAD Mon 09:25-11:50, cancelled, carrier
  booking: {passengers: Wout Claessens, flights: SN 3721, fare: 190, currency: EUR}
  conversation:
    - says: I will not fly. Refund my ticket please.
      expect: {offers: refund 190}
    - accepts: refund
    - says: And now I would like the EU compensation as well.
      expect: {offers: compensation 250, finance_will_decide: true}
