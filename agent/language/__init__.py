"""Reads a passenger's English: what they want, when, where and how much.

`times` and `places` find what a message mentions. `classifier` then says what the message asks for
and what each mention is for, as it learned from `examples/`. The result is a `reading.Reading`.

Nothing here knows about tools, engines or turns. Only `retrieval` (articles) and `loading` (a
circuit breaker) use the database.
"""
