"""Money owed to passengers: requests, Finance's decisions, payouts and the accounts.

From Accept to payout: `requests` creates a request for an accepted offer, and `rules` says whether
it needs Finance. After Finance's decision or the veto window, `door` clears a payout. `payouts`
then sends it through one of the `gateways`, `results` records the answer, and `journal` posts it.
"""
