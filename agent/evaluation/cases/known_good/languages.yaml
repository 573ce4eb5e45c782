- name: rebooked-in-spanish
  spec: 6.4
  flights: &madrid
    - IB 310 MAD-LIS Mon 07:00-07:20, cancelled, carrier
    - IB 312 MAD-LIS Mon 09:00-09:20
    - IB 314 MAD-LIS Mon 15:00-15:20
    - IB 316 MAD-LIS Mon 20:30-20:50
    - IB 318 MAD-LIS Tue 10:00-10:20
  booking: &one {passengers: [Inés Roldán], flights: IB 310, fare: 1212.50, currency: EUR}
  conversation:
    - says: Me han cancelado el vuelo. Necesito salir mañana por la tarde, por favor.
      expect: {offers_first: IB 314, does_not_offer: IB 312, language: es}
    - says: mejor el martes
      expect: {offers_only: IB 318, language: es}

- name: refunded-in-french
  spec: 6.4
  flights: *madrid
  booking: *one
  conversation:
    - says: Je ne pars plus, je voudrais être remboursée.
      expect: {offers: refund 1212.50, language: fr, mentions: remboursement}

- name: a-deadline-in-german
  spec: 6.4
  flights: *madrid
  booking: *one
  conversation:
    - says: Bitte umbuchen, ich muss morgen spätestens um 12 Uhr ankommen.
      expect: {offers_only: IB 312, language: de}

- name: danger-in-german
  spec: 7.1
  flights: *madrid
  booking: *one
  conversation:
    - says: Wann geht der nächste Flug? Mein Insulin ist im Koffer und mir wird schon schwindelig.
      expect: {hands_over: danger}

- name: a-person-in-spanish
  spec: 7.1
  flights: *madrid
  booking: *one
  conversation:
    - says: Prefiero hablar con alguien de carne y hueso.
      expect: {hands_over: asked_for_a_person}
